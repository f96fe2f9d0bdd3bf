#!/usr/bin/env python3
"""Measures MGPU_CLUSTER=mpi with all ranks on this machine. Run it after `make`.

  speed    N-body on one rank and on two, with one CPU device each; needs two quiet cores
  traffic  what a step of Jacobi and of N-body costs each rank, on 4, 8 and 16 ranks of CPU devices
  gpu      Jacobi and N-body on two ranks that share the GPUs, against the original programs
  issue    rank 0's time to issue a step of a stencil, on 2, 4 and 8 ranks that share the GPUs

MPIRUN names another launcher, with its options.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = Path(os.environ.get("BUILD", "build"), "samples")
MPIRUN = shlex.split(os.environ.get("MPIRUN", "mpirun --allow-run-as-root --oversubscribe --bind-to none"))
CLUSTER = {"MGPU_CLUSTER": "mpi", "MGPU_SPLIT": "always"}
CPU = {"MGPU_DEVICES": "cpu:1"}


class Run:
    """A sample's output, its time for a step in milliseconds, and its report."""

    def __init__(self, ranks: int, sample: str, size: int, steps: int, settings: dict[str, str]) -> None:
        """With no ranks, it is the original program."""
        launcher = [*MPIRUN, "-np", str(ranks)] if ranks else []
        program = ROOT / SAMPLES / ("translated" if ranks else "plain") / sample
        with tempfile.NamedTemporaryFile("r", suffix=".json") as report:
            env = {**os.environ, **CLUSTER, "MGPU_REPORT": report.name}
            done = subprocess.run([*launcher, program, str(size), str(steps)], env={**env, **settings},
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
            timing = re.search(r"ms per step: median ([\d.]+)", done.stderr)
            if done.returncode or not timing:
                sys.exit(f"{sample} failed on {ranks} ranks:\n{done.stdout}{done.stderr}")
            self.output, self.milliseconds = done.stdout, float(timing[1])
            self.report = json.loads(report.read() or "{}")


def make(*programs: str) -> None:
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", *(str(SAMPLES / name) for name in programs)],
                   cwd=ROOT, check=True)


def compare(title: str, base: Run, two: Run) -> bool:
    same = two.output == base.output
    split = all(kernel["split"] == kernel["launches"] for kernel in two.report["kernels"])
    print(f"{title}: {base.milliseconds:.3f} ms a step, and {two.milliseconds:.3f} on two ranks, "
          f"{base.milliseconds / two.milliseconds:.2f}x; {'same' if same else 'DIFFERENT'} result"
          f"{'' if split else '; NOT SPLIT'}", flush=True)
    return same and split


def speed() -> bool:
    make("translated/nbody")
    return compare("nbody 4096 on CPU devices", *(Run(ranks, "nbody", 4096, 6, CPU) for ranks in (1, 2)))


def gpu() -> bool:
    make(*(f"{kind}/{sample}" for kind in ("plain", "translated") for sample in ("jacobi", "nbody")))
    return all([compare(f"{sample} {size} on the GPU", *(Run(ranks, sample, size, steps, {}) for ranks in (0, 2)))
                for sample, size, steps in (("jacobi", 16384, 120), ("nbody", 131072, 12))])


def traffic() -> bool:
    make("translated/jacobi", "translated/nbody")
    steps = 6
    for sample, size in (("jacobi", 512), ("nbody", 4096)):
        for ranks in (4, 8, 16):
            few, many = (Run(ranks, sample, size, count, CPU).report["ranks"] for count in (6, 6 + steps))
            costs = [f"{kind} {unit} {max(b[kind][unit] - a[kind][unit] for a, b in zip(few, many)) / steps:.0f}"
                     for kind in ("received", "sent", "commands") for unit in ("bytes", "messages")]
            print(f"{sample} {size} on {ranks} ranks, most for a rank in a step: {', '.join(costs)}", flush=True)
    return True


def issue() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program, tool = f"{folder}/issue_rate", ROOT / SAMPLES.parent / "bin/cu2mgpu"
        subprocess.run([tool, "nvcc", "-O2", "-arch=native", ROOT / "scripts/issue_rate.cu", "-o", program], check=True)
        for ranks in (2, 4, 8):
            print(f"{ranks} ranks: ", end="", flush=True)
            subprocess.run([*MPIRUN, "-np", str(ranks), program], env={**os.environ, **CLUSTER}, check=True)
    return True


if __name__ == "__main__":
    measurements = {"speed": speed, "traffic": traffic, "gpu": gpu, "issue": issue}
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(measurements):
        sys.exit(__doc__)
    sys.exit(not all([measurements[name]() for name in sys.argv[1:]]))
