"""`make bench BENCH=native`: native devices beside C with OpenMP and OpenCL on PoCL, and how they scale."""

import os
import re
import shutil
import statistics
import tempfile
from typing import Sequence

import runner
from figures import at_least
from runner import Failure, Run

PROBLEMS = ["stencil", "product", "nbody", "reduction", "histogram", "mandelbrot"]
SCALED = {"nbody": [65536, 3], "jacobi": [16384, 10]}
TURNS = 3  # of each program, so that a slow spell of the machine falls on all alike


def least_median(runs: Sequence[Run]) -> float:
    return min(run.time.median for run in runs)


def compare(problem: str, ways: list[str], cache: str) -> tuple[float, float]:
    """Returns the speeds of native and of the last way, as shares of the C's."""
    turns = [[runner.run(f"native/{way}", [problem], MGPU_DEVICES="native", MGPU_CACHE=cache, MGPU_REPORT="")
              for way in ways] for _ in range(TURNS)]
    answers = [float(run.stdout) for run in turns[0]]
    if max(answers) - min(answers) > 1e-3 * max(answers):
        raise Failure(f"the answers to {problem} differ: {answers}")
    times = [least_median(runs) for runs in zip(*turns)]
    first_steps = [re.findall(r"first step: (\S+)", turn[0].stderr)[0] for turn in turns]
    compile_seconds = float(first_steps[0]) - float(first_steps[1])
    print(f"{problem:11}" + "".join(f"{time:9.2f} ms" for time in times)
          + f"{compile_seconds:9.2f} s{times[1] / times[0]:9.2f}x{at_least(times[1] / times[0], 0.5)}", flush=True)
    return times[1] / times[0], times[1] / times[-1]


def beside_others(ways: list[str], cache: str) -> None:
    print(f"{'':11}{'native':>12}{'C, OpenMP':>12}{'PoCL' * ('opencl' in ways):>12}".rstrip() + "    compile  of the C")
    ours, theirs = map(statistics.geometric_mean, zip(*(compare(problem, ways, cache) for problem in PROBLEMS)))
    print(f"Geometric mean, as a share of the C's speed: native {ours:.2f}"
          + f", PoCL {theirs:.2f}{at_least(ours / theirs, 1)}" * ("opencl" in ways))


def on_cores(sample: str, cores: list[int], cache: str, ranks: bool = False) -> Run:
    before = f"taskset -c {','.join(map(str, cores))}"
    settings = {"MGPU_DEVICES": "native", "MGPU_CACHE": cache, "MGPU_REPORT": ""}
    if ranks:
        before += f" mpirun --allow-run-as-root --oversubscribe --bind-to none -np {len(cores)}"
        settings["MGPU_CLUSTER"] = "mpi"
    return runner.run(runner.translated(sample), SCALED[sample], BEFORE=before, **settings)


def scaling(cores: list[int], cache: str) -> None:
    many, some = cores[:16], cores[:8]
    one, every = (on_cores("nbody", each, cache).time.median for each in (cores[:1], many))
    print(f"nbody on {len(many)} cores: {one / every:.1f}x one core{at_least(one / every, 0.75 * len(many))}", flush=True)
    for sample in SCALED if shutil.which("mpirun") and len(some) > 1 else ():
        turns = [[on_cores(sample, some, cache, as_ranks) for as_ranks in (False, True)] for _ in range(TURNS)]
        if len({run.stdout for turn in turns for run in turn}) > 1:
            raise Failure(f"{sample} gives another result on MPI ranks")
        threads, ranks = map(least_median, zip(*turns))
        share = threads / ranks
        print(f"{sample} on {len(some)} ranks of one core: {ranks:.1f} ms, "
              f"{share:.2f}x as many threads{at_least(share, 0.85)}", flush=True)


def benchmark() -> None:
    ways, cores = ["cuda", "openmp", "opencl"], sorted(os.sched_getaffinity(0))
    runner.build([*(f"native/{way}" for way in ways), *map(runner.translated, SCALED)])
    print(f"On {len(cores)} cores. Time a step: the best of {TURNS} runs' medians.\n")
    with tempfile.TemporaryDirectory() as cache:
        beside_others(ways, cache)
        scaling(cores, cache)
