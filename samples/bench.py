"""Times the samples, plain and translated, and checks that their results are the same.

With several GPUs it compares all of them with one. With one GPU it compares eight lanes with one
lane. With none it measures the CPU devices. MGPU_SPLIT and MGPU_PEER are passed on. The exit
status is non-zero if a run fails or a result differs; a missed target is only marked.
"""

import argparse
import os
import statistics
import sys
from dataclasses import dataclass
from typing import Optional

import runner
from runner import Failure, Gpu, Run

GIB = 2**30
ONE_LANE = "lanes:1/8"


@dataclass(frozen=True)
class Work:
    size: int
    steps: int
    target: Optional[float] = None  # The speed-up wanted of eight lanes over one.


WORK = {
    "nbody": Work(131072, 18, 6.5),
    "jacobi": Work(16384, 120, 4.5),
    "histogram": Work(2**29, 60, 4.5),
    "kmeans": Work(2**24, 60, 4.5),
    "conjugate_gradients": Work(256, 60, 3.5),
    "vector_add": Work(2**26, 120),
    "matrix_product": Work(4096, 12),
    "heat": Work(400, 120),
    "mandelbrot": Work(8192, 24),
    "breadth_first": Work(2**22, 12),
    "state_vector": Work(25, 12),
}
MOST_OVERHEAD = 1.02

# Jacobi on two plates of 14 GiB each.
CAPACITY = "capacity"
CAPACITY_WORK = Work(61312, 12)
CAPACITY_BYTES = 2 * 4 * CAPACITY_WORK.size**2
MOST_OVER_SHARE = 1.1

INTERPRETER_WORK = Work(1024, 12)
LEAST_INSTRUCTIONS_A_SECOND = 200e6

DEFAULT_ROWS = [*(name for name, work in WORK.items() if work.target), CAPACITY]


@dataclass(frozen=True)
class Devices:
    every: str  # The value of MGPU_DEVICES that gives all of them.
    count: int
    bytes_on_a_gpu: int

    @property
    def are_lanes(self) -> bool:
        return self.every.startswith("lanes")


def choose_devices(gpus: list[Gpu]) -> Devices:
    memory = min(gpu.memory for gpu in gpus)
    if len(gpus) == 1:
        return Devices("lanes:8", 8, memory)
    return Devices(",".join(map(str, range(len(gpus)))), len(gpus), memory)


def verdict(met: bool, target: str) -> str:
    return f" (target {target}: {'met' if met else 'MISSED'})"


def show(label: str, run: Run, remark: str = "") -> None:
    spread = f"[{run.least:.3f}, {run.most:.3f}]"
    print(f"  {label:16}{run.median:10.3f} ms  {spread:22}{remark}".rstrip(), flush=True)


def show_splits(run: Run) -> None:
    for kernel in run.report["kernels"]:
        reason = f": {kernel['why_not']}" if kernel["why_not"] else ""
        print(f"    {kernel['name'].partition('(')[0]} split {kernel['split']} of "
              f"{kernel['launches']} launches{reason}")
    print(f"    {run.report['bytes']['between_devices']:,} bytes moved between devices", flush=True)


def run_original(sample: str, work: Work) -> Run:
    original = runner.run(runner.plain(sample), (work.size, work.steps))
    show("plain nvcc", original)
    return original


def run_translated(sample: str, work: Work, original: Run, **settings: str) -> Run:
    run = runner.run(runner.translated(sample), (work.size, work.steps), **settings)
    if run.output != original.output:
        raise Failure(f"with {runner.describe(settings)} the result differs from plain nvcc's")
    return run


def measure_speed(sample: str, devices: Devices) -> None:
    work = WORK[sample]
    print(f"\n{sample} {work.size} {work.steps}", flush=True)
    original = run_original(sample, work)

    one = run_translated(sample, work, original, MGPU_DEVICES="0")
    overhead = one.median / original.median
    show("one GPU", one, f"{overhead:.3f}x plain nvcc's time"
         + verdict(overhead <= MOST_OVERHEAD, f"{MOST_OVERHEAD}"))
    if devices.are_lanes:
        one = run_translated(sample, work, original, MGPU_DEVICES=ONE_LANE)
        show(ONE_LANE, one)

    every = run_translated(sample, work, original, MGPU_DEVICES=devices.every)
    gain = one.median / every.median
    remark = f"{gain:.2f}x the speed of one {'lane' if devices.are_lanes else 'GPU'}"
    if devices.are_lanes and work.target:
        remark += verdict(gain >= work.target, f"{work.target}")
    show(devices.every, every, remark)
    show_splits(every)


def measure_capacity(devices: Devices) -> None:
    """Caps each device at 4 GiB if there are eight, and in proportion otherwise."""
    work, cap = CAPACITY_WORK, f"{32 * 1024 // devices.count}M"
    print(f"\n{CAPACITY}: jacobi {work.size} {work.steps}, {CAPACITY_BYTES / GIB:.1f} GiB of data, "
          f"MGPU_MEMORY={cap}", flush=True)
    settings = {"MGPU_DEVICES": devices.every, "MGPU_MEMORY": cap}
    if devices.bytes_on_a_gpu > CAPACITY_BYTES + GIB:
        run = run_translated("jacobi", work, run_original("jacobi", work), **settings)
    elif not devices.are_lanes and devices.bytes_on_a_gpu * devices.count > 32 * GIB:
        print("  The original does not fit on one GPU, so only the sample's own check applies.")
        run = runner.run(runner.translated("jacobi"), (work.size, work.steps), **settings)
    else:
        print("  Skipped: this machine has too little GPU memory.")
        return
    peaks = run.report["peak_device_bytes"]
    over_share = max(peaks) * devices.count / CAPACITY_BYTES
    show(devices.every, run, f"fullest device {over_share:.3f}x its share"
         + verdict(over_share <= MOST_OVER_SHARE, f"{MOST_OVER_SHARE}"))
    print("    peak GiB on each device:", *(f"{peak / GIB:.2f}" for peak in peaks))
    show_splits(run)


def measure_interpreter() -> None:
    work = INTERPRETER_WORK
    print(f"No GPU: measuring one CPU device on jacobi {work.size} {work.steps}, five times.", flush=True)
    runner.build([runner.translated("jacobi")])
    runs = [runner.run(runner.translated("jacobi"), (work.size, work.steps), MGPU_DEVICES="cpu:1")
            for _ in range(5)]
    rates = [run.report["cpu"]["instructions"] / run.report["cpu"]["seconds"] for run in runs]
    median = statistics.median(rates)
    print(f"  {median / 1e6:.0f} million thread-instructions a second "
          f"[{min(rates) / 1e6:.0f}, {max(rates) / 1e6:.0f}]"
          + verdict(median >= LEAST_INSTRUCTIONS_A_SECOND, f"{LEAST_INSTRUCTIONS_A_SECOND / 1e6:.0f}"))


def measure_row(row: str, devices: Devices) -> bool:
    """Returns whether it worked, so that one failure does not hide the other rows."""
    try:
        if row == CAPACITY:
            measure_capacity(devices)
        else:
            measure_speed(row, devices)
    except Failure as failure:
        print(f"  FAILED: {failure}", flush=True)
        return False
    return True


def measure_gpus(rows: list[str], gpus: list[Gpu]) -> None:
    devices = choose_devices(gpus)
    samples = {"jacobi" if row == CAPACITY else row for row in rows}
    runner.build([*map(runner.plain, samples), *map(runner.translated, samples)])
    print(f"{', '.join(gpu.name for gpu in gpus)}; MGPU_SPLIT={os.environ.get('MGPU_SPLIT', 'auto')}"
          + ("; no peer access" if os.environ.get("MGPU_PEER") == "0" else ""))
    if devices.are_lanes:
        print("Lanes are equal sets of this one GPU's multiprocessors, and share its memory.")
    print("Time a step: median [least, most] of five rounds, after a warm-up round.")
    failed = [row for row in rows if not measure_row(row, devices)]
    if failed:
        raise Failure(f"{', '.join(failed)} failed")
    print("\nEvery run passed its own check, and no checksum differed from plain nvcc's.")


def chosen_rows() -> list[str]:
    known = [*WORK, CAPACITY]
    parser = argparse.ArgumentParser(usage='make bench [BENCH="ROW ..."]', description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=DEFAULT_ROWS,
                        help=f"{', '.join(known)}, or all (default: {', '.join(DEFAULT_ROWS)})")
    rows: list[str] = parser.parse_args().rows
    for row in rows:
        if row not in (*known, "all"):
            parser.error(f"there is no row '{row}'; the rows are {', '.join(known)}, and all")
    return known if "all" in rows else rows


def main() -> int:
    rows, gpus = chosen_rows(), runner.gpus()
    try:
        if gpus:
            measure_gpus(rows, gpus)
        else:
            measure_interpreter()
    except Failure as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
