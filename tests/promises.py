"""What a test program's comments promise of its report, and the settings that it is run under.

  // split: NAME...   every launch of these kernels is split
  // moved: BYTES     at most this much goes between devices
  // env: A=B...      it needs these settings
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
    """Devices and an environment for each run. A program that is short of memory needs four."""
    counts = [4] if promised["env"] or promised["devices"] else [4, 1, 3, 8]
    cpus = [(f"cpu:{count}", {}) for count in counts]
    cpus += [("cpu:4", {"MGPU_SPLIT": "auto"}), ("cpu:4", {"MGPU_PEER": "0", "MGPU_SCHEDULE": "1000"})]
    cpus += [("cpu:4", {"MGPU_SCHEDULE": str(seed)}) for seed in SCHEDULES]
    gpus = [(devices, peer) for devices in gpu_sets() for peer in ({}, {"MGPU_PEER": "0"})]
    if not promised["env"]:
        cpus += [("cpu:4", {"MGPU_SCHEDULE": str(seed), "SABOTAGE_LAYOUT": str(seed)}) for seed in SCHEDULES]
        gpus += [("0,0,0,0", {"SABOTAGE_LAYOUT": "1"})]
    needed = dict(pair.split("=") for pair in promised["env"])
    for devices, env in cpus + (gpus if support.has_gpu() and promised["needs"] != ["cpu"] else []):
        yield devices, {**env, **needed}


def check(promised, report, env):
    """The promises are about four devices that share each grid evenly."""
    if report["devices"] != 4 or "MGPU_SPLIT" in env or "SABOTAGE_LAYOUT" in env:
        return
    for kernel in promised["split"]:
        rows = [row for row in report["kernels"] if re.search(rf"\b{kernel}\b", row["name"])]
        assert rows and all(row["split"] == row["launches"] for row in rows), f"{kernel} did not split: {rows}"
    for limit in promised["moved"]:
        moved = report["bytes"]["between_devices"]
        assert moved <= int(limit), f"{moved} bytes moved, over {limit}"
