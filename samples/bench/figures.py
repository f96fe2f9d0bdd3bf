"""What the benchmark's groups share: checked runs, and the way to show a figure beside its target."""

from typing import Sequence

import work
from results import Results
from runner import Failure, Run, hand_written, plain, translated


def at_least(value: float, target: float) -> str:
    return f" (at least {target:g}: {'met' if value >= target else 'MISSED'})"


def at_most(value: float, target: float) -> str:
    return f" (at most {target:g}: {'met' if value <= target else 'MISSED'})"


def show(label: str, text: str) -> None:
    print(f"  {label:28}{text}".rstrip(), flush=True)


def show_splits(run: Run) -> None:
    for kernel in run.report["kernels"]:
        reason = f": {kernel['why_not']}" if kernel["why_not"] else ""
        print(f"    {kernel['name'].partition('(')[0]} split {kernel['split']} of "
              f"{kernel['launches']} launches{reason}")


def agreeing(run: Run, reference: Run) -> Run:
    if run.stdout != reference.stdout:
        raise Failure(f"the results differ:\n{run.stdout}against\n{reference.stdout}".rstrip())
    return run


def on(results: Results, count: int, sample: str, arguments: Sequence[object], **settings: str) -> Run:
    return results.get(translated(sample), arguments, MGPU_DEVICES=results.devices(count), **settings)


def checked(results: Results, count: int, sample: str, problem: work.Work, **settings: str) -> Run:
    """A translated run whose result has the same bits as plain nvcc's."""
    return agreeing(on(results, count, sample, problem, **settings), results.get(plain(sample), problem))


def by_hand(results: Results, sample: str, peer: bool = True) -> Run:
    problem = work.HANDWRITTEN[sample]
    run = results.get(plain(hand_written(sample)), problem,
                      TEAM_DEVICES=results.devices(results.count), TEAM_PEER=str(int(peer)))
    return agreeing(run, results.get(plain(sample), problem))
