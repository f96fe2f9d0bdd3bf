"""Times the samples, plain, translated and hand-written, and checks that their results agree.

With several GPUs it uses them all. With one it uses eight lanes of it. With none it measures the
CPU devices. The exit status is non-zero if a run fails or a result differs; a missed target is
only marked.
"""

import argparse
import math
import sys
import time
from pathlib import Path

import chart
import groups
import native
import results as saved
import runner
from groups import GROUPS, SAMPLES
from results import NotMeasured, Results
from runner import BUILD, ROOT, Failure

Plan = dict[str, list[str]]  # The samples to measure, by group.


def parse() -> argparse.Namespace:
    listing = "".join(f"\n  {name:13}{group.title}" for name, group in GROUPS.items())
    listing += f"\n  {'native':13}by itself: native devices against C with OpenMP, and PoCL"
    parser = argparse.ArgumentParser(
        usage='make bench [BENCH="[GROUP...] [SAMPLE...] [OPTION...]"]', description=__doc__,
        epilog=f"groups:{listing}\n\nsamples: {', '.join(SAMPLES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="GROUP, SAMPLE", help="measure only these")
    parser.add_argument("--save", type=Path, metavar="JSON", default=ROOT / BUILD / "bench.json",
                        help="where every run's raw output goes")
    parser.add_argument("--load", type=Path, metavar="JSON", action="append",
                        help="run nothing, and print saved results; may be repeated")
    parser.add_argument("--chart", type=Path, metavar="SVG", default=ROOT / BUILD / "bench.svg")
    parser.add_argument("--seconds", type=float, default=math.inf,
                        help="start no run later than this after the build")
    options = parser.parse_intermixed_args()
    if options.names == ["native"]:
        return options
    for name in options.names:
        if name not in GROUPS and name not in SAMPLES:
            parser.error(f"'{name}' is neither a group nor a sample: --help lists them")
    options.plan = make_plan(options.names)
    if not options.plan:
        parser.error("those groups have none of those samples")
    return options


def make_plan(names: list[str]) -> Plan:
    wanted = [name for name in names if name in SAMPLES]
    # `scaling` includes all of `large`.
    chosen = [name for name in names if name in GROUPS] or [name for name in GROUPS if name != "large"]
    plan = {name: [sample for sample in GROUPS[name].samples if not wanted or sample in wanted]
            for name in chosen}
    return {name: samples for name, samples in plan.items() if samples}


def build(plan: Plan) -> None:
    samples = {sample for samples in plan.values() for sample in samples}
    by_hand = [runner.hand_written(sample) for group in ("applications", "handwritten") for sample in plan.get(group, [])]
    runner.build([*map(runner.translated, samples), *map(runner.plain, [*samples, *by_hand])])


def measure(results: Results, plan: Plan) -> int:
    """Returns the number of failures, so that one does not hide the other figures."""
    print(f"On {results.machine}. Time a step: median [least, most] of five rounds.")
    failures = 0
    for name, samples in plan.items():
        print(f"\n== {name}: {GROUPS[name].title}\n")
        for sample in samples:
            try:
                GROUPS[name].measure(results, sample)
            except NotMeasured:
                print("  (not measured)")
            except Failure as failure:
                print(f"  FAILED: {failure}", flush=True)
                failures += 1
    return failures


def benchmark(options: argparse.Namespace) -> None:
    if options.names == ["native"]:
        native.benchmark()
        return
    if options.load:
        results = saved.load(options.load)
    elif gpus := runner.gpus():
        build(options.plan)
        results = Results(gpus, deadline=time.monotonic() + options.seconds)
    else:
        groups.interpreter()
        return
    try:
        failures = measure(results, options.plan)
    finally:
        if not options.load:
            saved.save(results, options.save)
    if failures:
        raise Failure(f"{failures} of the measurements failed")
    results.deadline = -math.inf
    options.chart.write_text(chart.draw(results))
    print(f"\nEvery run passed its own check, and no checksums differed. Chart: {options.chart}")


def main() -> int:
    try:
        benchmark(parse())
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
