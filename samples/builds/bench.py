#!/usr/bin/env python3
"""Measures what cu2mgpu adds to a build, in CPU time: bench.py PATH-OF-CU2MGPU."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent / "source"
ROUNDS = 5
BUILDS = {
    "compile": ["-O2", "-c", f"{SOURCE}/smooth.cu"],
    "compile, two -gencode": ["-O2", "-c", f"{SOURCE}/smooth.cu", "-gencode=arch=compute_80,code=sm_80",
                              "-gencode=arch=compute_90,code=sm_90"],
    "compile and link": ["-O2", f"{SOURCE}/smooth.cu", f"{SOURCE}/main.cpp"],
}


def cost(command: list[str], folder: str) -> tuple[float, float]:
    """The seconds of CPU that a command and its children take, and its peak memory in MB."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def time_builds(tool: str, folder: str) -> None:
    print(f"{'':24}{'nvcc':>8}{'prefix':>10}{'ratio':>8}")
    for name, flags in BUILDS.items():
        pairs = [(cost(["nvcc", *flags], folder)[0], cost([tool, "nvcc", *flags], folder)[0])
                 for _ in range(ROUNDS)]
        plain, ours = map(statistics.median, zip(*pairs))
        print(f"{name:24}{plain:6.2f} s{ours:8.2f} s{ours / plain:8.3f}")


def time_translation(tool: str, folder: str) -> None:
    piece = "".join((SOURCE / name).read_text() for name in ("average.cuh", "smooth.cu", "main.cpp"))
    piece = "".join(line for line in piece.splitlines(True) if not line.startswith("#"))
    for megabytes in (5, 50):
        with open(f"{folder}/large.cu", "w", encoding="ascii") as large:
            for n in range(megabytes * 10**6 // len(piece)):
                large.write(piece.replace("average", f"average{n}"))
        seconds, memory = min(cost([tool, "large.cu"], folder) for _ in range(ROUNDS))
        print(f"translating {megabytes:2} MB: {megabytes / seconds:.0f} MB/s, {memory:.0f} MB of memory")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        time_builds(os.path.abspath(sys.argv[1]), scratch)
        time_translation(os.path.abspath(sys.argv[1]), scratch)
