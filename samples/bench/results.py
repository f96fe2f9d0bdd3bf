"""Every run of a benchmark, by its command line. A run is made once, and can be saved and loaded."""

import json
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Sequence

import runner
from runner import Failure, Gpu, Run


class NotMeasured(Exception):
    """A run is not among the saved results, or the time allowed is over."""


@dataclass
class Results:
    gpus: list[Gpu]
    runs: dict[str, Run] = field(default_factory=dict)
    deadline: float = math.inf  # No run starts after this reading of time.monotonic().

    def get(self, program: str, arguments: Sequence[object], again: int = 0, /, **settings: str) -> Run:
        """Each value of `again` is a run of its own."""
        key = runner.command_line(program, arguments, settings) + (f" #{again}" if again else "")
        if key not in self.runs:
            if time.monotonic() > self.deadline:
                raise NotMeasured(key)
            self.runs[key] = runner.run(program, arguments, **settings)
        return self.runs[key]

    @property
    def on_lanes(self) -> bool:
        return len(self.gpus) == 1

    @property
    def count(self) -> int:
        return 8 if self.on_lanes else len(self.gpus)

    def devices(self, count: int) -> str:
        """The value of MGPU_DEVICES that gives `count` of the devices."""
        if self.on_lanes:
            return "lanes:8" if count == 8 else f"lanes:{count}/8"
        return ",".join(map(str, range(count)))

    def name(self, count: int) -> str:
        return f"{count} {'lane' if self.on_lanes else 'GPU'}{'s' if count > 1 else ''}"

    @property
    def machine(self) -> str:
        if self.on_lanes:
            return f"lanes of one {self.gpus[0].name}, which share its memory"
        return ", ".join(gpu.name for gpu in self.gpus)


def save(results: Results, path: Path) -> None:
    saved = {"gpus": [asdict(gpu) for gpu in results.gpus],
             "runs": {key: asdict(run) for key, run in results.runs.items()}}
    try:
        path.write_text(json.dumps(saved, indent=1) + "\n")
    except OSError as error:
        raise Failure(f"cannot save the results: {error}") from error


def load(paths: Sequence[Path]) -> Results:
    """Later files win. Nothing further will be run."""
    results = Results([], deadline=-math.inf)
    for path in paths:
        try:
            saved = json.loads(path.read_text())
            gpus = [Gpu(**gpu) for gpu in saved["gpus"]]
            results.runs.update({key: Run(**run) for key, run in saved["runs"].items()})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise Failure(f"cannot read results from {path}: {error}") from error
        if results.gpus not in ([], gpus):
            raise Failure(f"{path} was measured on other GPUs than {paths[0]}")
        results.gpus = gpus
    return results
