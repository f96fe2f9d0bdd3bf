"""The benchmark's groups. Each function measures one sample, and prints its figures."""

import statistics
from dataclasses import dataclass
from typing import Callable, Collection, Sequence

import processes
import runner
import work
from figures import agreeing, at_least, at_most, by_hand, checked, on, show, show_splits
from results import Results
from runner import Run, hand_written, plain, translated

GIB = 2**30
PROBE = "probes/host_cost"
REPEATS = 5  # processes on each side, where the host sets the pace
WITH_AND_WITHOUT_PEER: list[tuple[str, dict[str, str]]] = [("", {}), (", no peer", {"MGPU_PEER": "0"})]


def show_baselines(results: Results, sample: str, problem: work.Work) -> Run:
    """Returns the run on one device. Lanes cannot be expected to beat the GPU they are cut from."""
    print(sample, *problem, flush=True)
    whole, one = results.get(plain(sample), problem), checked(results, 1, sample, problem)
    ceiling = f"{one.time.median / whole.time.median:.2f}x as fast: the ceiling for lanes"
    show(results.name(1), str(one.time))
    show("plain nvcc, a whole GPU", f"{whole.time}{ceiling if results.on_lanes else ''}")
    return one


def show_gain(results: Results, label: str, run: Run, one: Run, target: float) -> None:
    gain = one.time.median / run.time.median
    show(label, f"{run.time}{gain:.2f}x as fast{at_least(gain, target) if results.on_lanes else ''}")
    show("  as a whole process", f"{run.seconds:10.2f} s, against {one.seconds:.2f} s on one")
    show_splits(run)


def targets(results: Results, sample: str) -> None:
    for problem, target in work.TARGETS[sample]:
        one = show_baselines(results, sample, problem)
        every = checked(results, results.count, sample, problem)
        show_gain(results, results.name(results.count), every, one, target)


def libraries(results: Results, sample: str) -> None:
    for problem, *wanted in work.LIBRARIES[sample]:
        one = show_baselines(results, sample, problem)
        for (suffix, settings), target in zip(WITH_AND_WITHOUT_PEER, wanted):
            if target:
                every = checked(results, results.count, sample, problem, **settings)
                show_gain(results, results.name(results.count) + suffix, every, one, target)


def irregular(results: Results, sample: str) -> None:
    (size, steps), needed = work.IRREGULAR[sample]
    one = show_baselines(results, sample, (size, steps))
    whole, every = results.get(plain(sample), (size, steps)), checked(results, results.count, sample, (size, steps))
    show_gain(results, results.name(results.count), every, one, 1)
    if not needed or not results.on_lanes:
        return
    share = whole.time.median / every.time.median
    show("  of a whole GPU's speed", f"{share:10.2f}{at_least(share, work.OF_WHOLE_GPU)}")
    each_step = checked(results, results.count, sample, (size, steps), TRACED=str(steps // 3)).bytes_a_step
    show("  between devices, a step", f"{each_step:,.0f} bytes, {each_step / needed:.2f}x those needed"
         + at_most(each_step / needed, work.OF_NEEDED_BYTES))


def marks(results: Results, probe: str) -> None:
    """Without peer access, the kernel runs as it was compiled, and its replicas are compared."""
    print(probe, *work.SCATTER, "on", results.name(results.count), flush=True)
    marked, compared = (checked(results, results.count, probe, work.SCATTER, MGPU_SPLIT="always", **settings)
                        for _, settings in WITH_AND_WITHOUT_PEER)
    ratio = marked.report["kernels"][0]["seconds"] / compared.report["kernels"][0]["seconds"]
    show("plain nvcc, a whole GPU", str(results.get(plain(probe), work.SCATTER).time))
    show("a step with its merge", str(marked.time))
    show("the kernel that marks", f"{ratio:.2f}x the time of the one that does not{at_most(ratio, work.COST_OF_MARKS)}")


def single(results: Results, sample: str) -> None:
    problem = work.SINGLE[sample]
    print(sample, *problem, flush=True)
    original = results.get(plain(sample), problem)
    one = agreeing(results.get(translated(sample), problem, MGPU_DEVICES="0"), original)
    ratio = one.time.median / original.time.median
    show("plain nvcc", str(original.time))
    show("translated", f"{one.time}{ratio:.3f}x the time{at_most(ratio, 1.02)}")


def capacity(results: Results, sample: str) -> None:
    """Caps each device at 4 GiB if there are eight, and in proportion otherwise."""
    problem, cap = work.CAPACITY, f"{32 * 1024 // results.count}M"
    data = 2 * 4 * problem[0]**2
    print(sample, *problem, f"on {data / GIB:.1f} GiB of data, MGPU_MEMORY={cap}", flush=True)
    memory = min(gpu.memory for gpu in results.gpus)
    if memory > data + GIB:
        run = checked(results, results.count, sample, problem, MGPU_MEMORY=cap)
        show("plain nvcc, a whole GPU", str(results.get(plain(sample), problem).time))
    elif memory * len(results.gpus) > 32 * GIB:
        print("  The original does not fit on one GPU, so only the sample's own check applies.")
        run = on(results, results.count, sample, problem, MGPU_MEMORY=cap)
    else:
        print("  Skipped: this machine has too little GPU memory.")
        return
    peaks = run.report["peak_device_bytes"]
    fullest = max(peaks) * results.count / data
    show(results.name(results.count),
         f"{run.time}the fullest holds {fullest:.3f}x its share{at_most(fullest, 1.1)}")
    print("    peak GiB on each device:", *(f"{peak / GIB:.2f}" for peak in peaks))
    show_splits(run)


def applications(results: Results, sample: str) -> None:
    problem = work.APPLICATIONS[sample]
    whole = results.get(plain(sample), problem)
    print(sample, *problem, flush=True)
    show("plain nvcc, a whole GPU", f"{whole.time}{whole.seconds:.2f} s in all")
    for links in ["", work.SLOW_LINKS] if results.on_lanes else [""]:
        devices = results.devices(results.count) + links
        hand = agreeing(results.get(plain(hand_written(sample)), problem, TEAM_DEVICES=devices), whole)
        show(f"by hand, {devices}", f"{hand.time}{hand.seconds:.2f} s in all")
        for mode in "always", "auto":
            ours = agreeing(results.get(translated(sample), problem, MGPU_DEVICES=devices, MGPU_SPLIT=mode), whole)
            ratio = hand.time.median / ours.time.median
            show(f"  translated, {mode}", f"{ours.time}{ours.seconds:.2f} s in all; a step is {ratio:.3f}x as fast"
                 + at_least(ratio, work.OF_HAND_WRITTEN))


def handwritten(results: Results, sample: str) -> None:
    problem = work.HANDWRITTEN[sample]
    print(sample, *problem, "on", results.name(results.count), flush=True)
    for (suffix, settings), target in zip(WITH_AND_WITHOUT_PEER, (0.97, 0.9)):
        hand = by_hand(results, sample, peer=not settings)
        show(f"hand-written{suffix}", str(hand.time))
        ours = checked(results, results.count, sample, problem, **settings)
        ratio = hand.time.median / ours.time.median
        show(f"translated{suffix}", f"{ours.time}{ratio:.3f}x as fast{at_least(ratio, target)}")
    if sample in work.WHOLE_PROCESS:
        processes.against_hand_written(results, sample)


def sweep_times(results: Results, sample: str) -> list[list[float]]:
    """For each size: on one device, on all, and on all without peers.

    Small steps are bound by the host, and processes differ by more than the target allows. So the
    three take turns, and each has the least of its processes' medians.
    """
    arguments = [number for problem in work.SWEEP[sample] for number in problem]
    sides = [(1, {}), *((results.count, settings) for _, settings in WITH_AND_WITHOUT_PEER)]
    turns = [[results.get(translated(sample), arguments, again, MGPU_DEVICES=results.devices(count),
                          MGPU_REPORT="", **settings) for count, settings in sides]
             for again in range(REPEATS)]
    return [[min(agreeing(run, turns[0][0]).times[index].median for run in side) for side in zip(*turns)]
            for index in range(len(work.SWEEP[sample]))]


def sweep(results: Results, sample: str) -> None:
    print(f"{sample}: {results.name(1)}; then the time of {results.name(results.count)} over that, "
          "with and without peer access", flush=True)
    for (size, steps), (one, *others) in zip(work.SWEEP[sample], sweep_times(results, sample)):
        ratios = [other / one for other in others]
        show(f"{size} {steps}",
             f"{one:10.4f} ms  {ratios[0]:.3f}x {ratios[1]:.3f}x{at_most(max(ratios), 1.05)}")


def copies(results: Results, probe: str) -> None:
    problem, first, second = work.COPIES[probe]
    print(probe, *problem, flush=True)
    runs = {"plain nvcc, a whole GPU": (original := results.get(plain(probe), problem)),
            **{results.name(count): checked(results, count, probe, problem) for count in (1, results.count)}}
    if results.on_lanes and probe in work.COPIES_ON_CONTEXTS:
        runs["4 contexts"] = agreeing(results.get(translated(probe), problem, MGPU_DEVICES="0,0,0,0"), original)
    for label, run in runs.items():
        show(label, f"{run.times[0].median:10.2f} ms {first}, {run.times[1].median:.2f} ms {second}")


def large(results: Results, sample: str, counts: Sequence[int] = ()) -> None:
    problem = work.LARGE[sample]
    one = show_baselines(results, sample, problem)
    every = [(results.count, suffix, settings) for suffix, settings in WITH_AND_WITHOUT_PEER]
    for count, suffix, settings in [*((count, "", {}) for count in counts), *every]:
        run = checked(results, count, sample, problem, **settings)
        ratio = run.time.median / one.time.median
        show(results.name(count) + suffix,
             f"{run.time}{1 / ratio:.2f}x as fast{'' if ratio <= 1.05 else ' (SLOWER than one)'}")


def scaling(results: Results, sample: str) -> None:
    large(results, sample, [count for count in (2, 4, 8) if count < results.count])


def bytes_a_step(results: Results, sample: str) -> float:
    """Every step is split, and the first move of the data is in both runs."""
    size, steps = work.LARGE[sample]
    few, more = (on(results, results.count, sample, (size, count), MGPU_SPLIT="always").report["bytes"]["between_devices"]
                 for count in (steps, 2 * steps))
    if more <= few:
        raise runner.Failure(f"{sample} moved nothing between devices")
    return float((more - few) / steps)


def traffic(results: Results, sample: str) -> None:
    count, (tiny, halo) = results.count, work.TRAFFIC[sample]
    print(sample, work.LARGE[sample][0], "on", results.name(count), flush=True)
    each_step = bytes_a_step(results, sample)
    ratio = each_step / (2 * (count - 1) * halo) if halo else 0
    show("between devices, a step", f"{each_step:,.0f} bytes"
         + (f", {ratio:.3f}x the halo rows{at_most(ratio, 1.1)}" if halo else ""))
    floor = on(results, count, sample, (tiny, 3000), MGPU_SPLIT="always", MGPU_REPORT="").time
    show(f"a split step of size {tiny}", f"{floor}{at_most(floor.median, work.FLOOR_MS) if sample == 'jacobi' else ''}")


def printed(run: Run) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, run.stdout.splitlines())}


def launch_times(results: Results, devices: str) -> tuple[float, float]:
    """Plain and translated. Processes vary by more than the difference, so take the least."""
    pairs = [(results.get(plain(PROBE), ["repeat"], again),
              results.get(translated(PROBE), ["repeat"], again, MGPU_DEVICES=devices, MGPU_REPORT=""))
             for again in range(REPEATS)]
    original, ours = (min(printed(run)["launch_us"] for run in runs) for runs in zip(*pairs))
    return original, ours


def planning_times(results: Results) -> tuple[float, float]:
    """A repeated split, and one with new arguments."""
    runs = [printed(results.get(translated(PROBE), ["plan"], again, MGPU_SPLIT="always", MGPU_REPORT="",
                                MGPU_DEVICES=results.devices(results.count))) for again in range(REPEATS)]
    return min(run["same_arguments_us"] for run in runs), min(run["new_arguments_us"] for run in runs)


def growth(results: Results, probe: str) -> None:
    print(f"ten times the operations on {results.name(results.count)}", flush=True)
    for kind in ("uploads", "downloads", "fills", "launches", "streams", "allocations", "nodes"):
        cost = printed(on(results, results.count, probe, [kind, "1000"]))
        show(kind, f"{cost['cost_10x'] / cost['cost_1x']:.1f}x the time, {cost['cost_10x'] / 1e4:.1f} us each")


def host(results: Results, probe: str) -> None:
    print(f"host time on {results.name(results.count)}", flush=True)
    sets = {"a launch left on one device": results.devices(results.count)}
    if results.on_lanes:  # A lane must be made current for each launch. A first GPU is already.
        sets["the same with 8 contexts"] = ",".join("0" * results.count)
    for label, devices in sets.items():
        original, ours = launch_times(results, devices)
        show(label, f"{ours - original:.2f} us more than plain nvcc's {original:.2f}{at_most(ours - original, 1)}")

    same, new = planning_times(results)
    show("planning new arguments",
         f"{new - same:.1f} us more than a repeated split's {same:.1f}{at_most(new - same, 20)}")

    grown = printed(on(results, results.count, probe, ["grow"]))
    for what in ("launches", "allocations"):
        show(f"10x the {what}", f"{grown[f'{what}_10x_us'] / grown[f'{what}_1x_us']:.1f}x the time; "
             f"memory grew by {grown[f'{what}_1x_kib']:.0f} KiB, then by {grown[f'{what}_10x_kib']:.0f}")


def start_up(results: Results, probe: str) -> None:
    times = printed(results.get(plain(probe), []))
    print("a launch and its wait, while another thread makes three contexts on the same GPU", flush=True)
    for when in "before", "during":
        show(when, f"{times[f'{when}_mean_us']:10.1f} us, at most {times[f'{when}_longest_us']:.0f}, "
                   f"for {times[f'{when}_total_us'] / 1e6:.2f} s")


def interpreter() -> None:
    print("No GPU: five runs of jacobi", *work.INTERPRETER, "on one CPU device", flush=True)
    runner.build([translated("jacobi")])
    reports = [runner.run(translated("jacobi"), work.INTERPRETER, MGPU_DEVICES="cpu:1").report["cpu"]
               for _ in range(5)]
    rates = [report["instructions"] / report["seconds"] / 1e6 for report in reports]
    median = statistics.median(rates)
    print(f"  {median:.0f} million thread-instructions a second "
          f"[{min(rates):.0f}, {max(rates):.0f}]{at_least(median, 200)}")


@dataclass(frozen=True)
class Group:
    measure: Callable[[Results, str], None]
    samples: Collection[str]
    title: str


GROUPS = {
    "applications": Group(applications, work.APPLICATIONS, "whole applications against hand-written code"),
    "targets": Group(targets, work.TARGETS, "all devices against one"),
    "single": Group(single, work.SINGLE, "the translation against the original, on one GPU"),
    "handwritten": Group(handwritten, work.HANDWRITTEN, "the translation against hand-written code"),
    "libraries": Group(libraries, work.LIBRARIES, "cuBLAS, cuFFT and Thrust: all devices against one"),
    "irregular": Group(irregular, work.IRREGULAR, "addresses from data: all devices against a whole GPU"),
    "marks": Group(marks, ["probes/scatter"], "what marking its stores costs a kernel"),
    "capacity": Group(capacity, ["jacobi"], "more data than one device holds"),
    "host": Group(host, [PROBE], "what launches and allocations cost the host"),
    "start": Group(start_up, ["probes/context_start"], "whether starting a device holds up the program"),
    "growth": Group(growth, ["probes/growth"], "how the host's time grows with many small operations"),
    "copies": Group(copies, work.COPIES, "copies to and from the host, and their overlap with kernels"),
    "traffic": Group(traffic, work.TRAFFIC, "bytes moved, and the least that a split step takes"),
    "processes": Group(processes.never_slower, work.PROCESSES, "whole processes, which must not be slowed"),
    "small": Group(processes.small_problems, work.SWEEP, "the same for small problems"),
    "predictions": Group(processes.predictions, work.PROCESSES, "`cu2mgpu predict` against the measured times"),
    "sweep": Group(sweep, work.SWEEP, "small problems, which must not be slowed"),
    "large": Group(large, work.LARGE, "large problems, with and without peer access"),
    "scaling": Group(scaling, work.LARGE, "large problems on 1, 2, 4 and 8 devices"),
}
SAMPLES = [*work.APPLICATIONS, *work.LARGE, *work.LIBRARIES, *work.IRREGULAR]
