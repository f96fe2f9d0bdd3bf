"""What a test program's comments promise of its report, and the settings that it is run under.

  // split: NAME...   every launch of these kernels is split
  // whole: NAME...   some launch of each is not
  // moved: BYTES     at most this much goes between devices
  // env: A=B...      it needs these settings
  // races: yes       its result rests on the runtime's checks
"""

import functools
import os
import re
from collections import defaultdict

import support

SCHEDULES = range(1, 1 + int(os.environ.get("TEST_SCHEDULES", "1")))


def read(comments):
    promised = defaultdict(list)
    for key, words in re.findall(r"^// (\w+): (.*)$", comments, re.M):
        promised[key] += words.split()
    return promised


@functools.cache
def gpu_sets():
    """Four devices of each kind that this machine's GPUs can give."""
    if not support.has_gpu():
        return []
    count = len(re.findall(r"^GPU ", support.run(["nvidia-smi", "-L"]).stdout, re.M))
    return sorted({"0,0,0,0", "lanes:4", ",".join(str(device % count) for device in range(4))})


def runs(promised):
    """Devices and an environment for each run. A program that is short of memory needs four.

    A checked launch gives the result of one device, so most runs go without checks.
    """
    counts = promised["devices"] or ([4] if promised["env"] else [4, 1, 3, 8])
    some = f"cpu:{counts[0]}"
    trusting = {} if promised["races"] else {"SABOTAGE_TRUST": "1"}
    cpus = [(some, {})] + [(f"cpu:{count}", trusting) for count in counts[1:]]
    cpus += [(some, {"MGPU_SPLIT": "auto"}), (some, {"MGPU_PEER": "0", "MGPU_SCHEDULE": "1000"})]
    cpus += [(some, {"MGPU_SCHEDULE": str(seed), **trusting}) for seed in SCHEDULES]
    gpus = [(devices, peer) for devices in gpu_sets() for peer in ({}, {"MGPU_PEER": "0", **trusting})]
    if not promised["env"]:
        cpus += [(some, {"MGPU_SCHEDULE": str(seed), "SABOTAGE_LAYOUT": str(seed), **trusting}) for seed in SCHEDULES]
        gpus += [("0,0,0,0", {"SABOTAGE_LAYOUT": "1", **trusting})]
    needed = dict(pair.split("=") for pair in promised["env"])
    chosen = (cpus if promised["needs"] != ["gpu"] else []) + (
        gpus if support.has_gpu() and promised["needs"] != ["cpu"] else [])
    for devices, env in chosen:
        yield devices, {**env, **needed}


def check(promised, report, env):
    """The promises are about four devices that share each grid evenly, and have a heap each."""
    if report["devices"] != 4 or "MGPU_SPLIT" in env or "SABOTAGE_LAYOUT" in env:
        return
    for kernel in promised["whole"] if "SABOTAGE_TRUST" not in env else []:
        rows = [row for row in report["kernels"] if re.search(rf"\b{kernel}\b", row["name"])]
        assert rows and all(row["split"] < row["launches"] for row in rows), f"{kernel} always split: {rows}"
    excused = [row for row in report["kernels"] if "lanes have one heap" in (row["why_not"] or "")]
    for kernel in promised["split"]:
        rows = [row for row in report["kernels"] if re.search(rf"\b{kernel}\b", row["name"])]
        assert rows and all(row["split"] == row["launches"] or row in excused for row in rows), f"{kernel} did not split: {rows}"
    for limit in promised["moved"] if not excused else []:
        moved = report["bytes"]["between_devices"]
        assert moved <= int(limit), f"{moved} bytes moved, over {limit}"
