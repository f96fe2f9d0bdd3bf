"""Groups that time whole processes, with start-up and learning, under default settings."""

from typing import Sequence

import work
from figures import agreeing, at_least, at_most, show
from results import Results
from runner import hand_written, plain, translated

REPEATS = 3  # A process's start varies by more than the targets allow, so the least counts.


def least_seconds(results: Results, program: str, arguments: Sequence[object], repeats: int, **settings: str) -> float:
    return min(results.get(program, arguments, again, MGPU_REPORT="", **settings).seconds for again in range(repeats))


def against_hand_written(results: Results, sample: str) -> None:
    (problem, target), devices = work.WHOLE_PROCESS[sample], results.devices(results.count)
    hand = least_seconds(results, plain(hand_written(sample)), problem, REPEATS, TEAM_DEVICES=devices)
    ours = least_seconds(results, translated(sample), problem, REPEATS, MGPU_DEVICES=devices)
    show(f"{problem[1]} steps, whole process",
         f"{ours:10.3f} s, against {hand:.3f} s by hand: {hand / ours:.3f}x as fast{at_least(hand / ours, target)}")


def machines(results: Results) -> dict[str, tuple[dict[str, str], str]]:
    """The settings of each, and the devices that it must keep up with."""
    one, every = results.devices(1), results.devices(results.count)
    found = {results.name(results.count): ({"MGPU_DEVICES": every}, one),
             "no peer": ({"MGPU_DEVICES": every, "MGPU_PEER": "0"}, one)}
    if results.on_lanes:
        found[every + work.SLOW_LINKS] = {"MGPU_DEVICES": every + work.SLOW_LINKS}, one
        found["4 contexts"] = {"MGPU_DEVICES": "0,0,0,0"}, "0"
    return found


def compare(results: Results, sample: str, arguments: Sequence[object], name: str) -> None:
    """Both sides are run again only while it seems to be slower."""
    settings, baseline = machines(results)[name]
    program = translated(sample)
    agreeing(results.get(program, arguments, MGPU_REPORT="", **settings),
             results.get(program, arguments, MGPU_REPORT="", MGPU_DEVICES=baseline))
    for repeats in range(1, REPEATS + 1):
        one = least_seconds(results, program, arguments, repeats, MGPU_DEVICES=baseline)
        ours = least_seconds(results, program, arguments, repeats, **settings)
        limit = max(1 + work.SLOWER_BY, 1 + work.SLOWER_BY_SECONDS / one)
        if ours <= limit * one:
            break
    show(name, f"{ours:10.3f} s, against {one:.3f} s: {ours / one:.3f}x the time{at_most(ours / one, round(limit, 3))}")


def never_slower(results: Results, sample: str) -> None:
    print(sample, *work.PROCESSES[sample], flush=True)
    for name in machines(results):
        compare(results, sample, work.PROCESSES[sample], name)


def small_problems(results: Results, sample: str) -> None:
    """One process runs all the sizes of the sweep."""
    arguments = [number for problem in work.SWEEP[sample] for number in problem]
    print(sample, *arguments, flush=True)
    for name in machines(results):
        compare(results, sample, arguments, name)


def predictions(results: Results, sample: str) -> None:
    problem, every = work.PROCESSES[sample], results.devices(results.count)
    links = {work.RATE_OF_LANES: every, work.SLOW_LINKS[1:]: every + work.SLOW_LINKS}
    if not results.on_lanes:
        links = {"nvlink": every, "pcie4": every}
    print(sample, *problem, flush=True)
    predicted = results.get(translated(sample), problem, MGPU_DEVICES=every,
                            PREDICT=f"--gpus {results.count} --links {','.join(links)}").report["machines"]
    for machine, devices in zip(predicted, links.values()):
        measured = least_seconds(results, translated(sample), problem, 1, MGPU_DEVICES=devices)
        error = abs(machine["seconds"] / measured - 1)
        show(f"{devices} as {machine['link']}",
             f"{machine['seconds']:10.3f} s PREDICTED, {measured:.3f} s measured: off by {error:.3f}"
             + (at_most(error, work.PREDICTION_ERROR) if results.on_lanes else ""))
