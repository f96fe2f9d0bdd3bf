"""Builds the samples, plain and translated, runs them, and reads what they print."""

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", "build"))
TIMES = re.compile(r"^ms per step: median (\S+), least (\S+), most (\S+)\n", re.MULTILINE)
TIME_LIMIT_SECONDS = 60


class Failure(Exception):
    """A build or a run went wrong; the message says how."""


@dataclass(frozen=True)
class Time:
    """Milliseconds a step, over a run's timed rounds."""

    median: float
    least: float
    most: float

    def __str__(self) -> str:
        return f"{self.median:10.4f} ms [{self.least:.4f}, {self.most:.4f}]".ljust(36)


@dataclass(frozen=True)
class Run:
    """A process that passed its own checks. Plain builds have an empty report."""

    stdout: str
    stderr: str
    report: dict[str, Any]
    seconds: float = 0  # of the whole process
    bytes_a_step: float = 0  # between devices; only from a traced run

    @property
    def times(self) -> list[Time]:
        return [Time(*map(float, found)) for found in TIMES.findall(self.stderr)]

    @property
    def time(self) -> Time:
        return self.times[0]


@dataclass(frozen=True)
class Gpu:
    name: str
    memory: int


def gpus() -> list[Gpu]:
    """Lists the GPUs that a CUDA program started from here would see."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "":
        return []
    try:
        done = subprocess.run(query + ([f"--id={visible}"] if visible else []),
                              capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return []
    rows = (line.rpartition(", ") for line in done.stdout.splitlines())
    return [Gpu(name, int(mebibytes) << 20 if mebibytes.isdigit() else 0) for name, _, mebibytes in rows]


def plain(sample: str) -> str:
    return f"plain/{sample}"


def hand_written(sample: str) -> str:
    return f"handwritten/{Path(sample).name}"


def translated(sample: str) -> str:
    return f"translated/{sample}"


def build(programs: Iterable[str]) -> None:
    command = [os.environ.get("MAKE", "make"), "-s", "--no-print-directory", f"-j{os.cpu_count()}",
               f"BUILD={BUILD}", *sorted({f"{BUILD}/samples/{program}" for program in programs})]
    # An outer make's job slots are not ours to use, but its variables are.
    flags = re.sub(r"--jobserver-\S+", "", os.environ.get("MAKEFLAGS", ""))
    if subprocess.run(command, cwd=ROOT, env={**os.environ, "MAKEFLAGS": flags}, check=False).returncode:
        raise Failure("the build failed")


def command_line(program: str, arguments: Sequence[object], settings: Mapping[str, str]) -> str:
    return " ".join([*(f"{name}={value}" for name, value in sorted(settings.items())), program,
                     *map(str, arguments)])


def traffic_a_step(trace: Path, step_ms: float, steps: int) -> float:
    """The bytes between devices in the last so many steps. A merge counts with all that it covers."""
    spans = [event for event in json.loads(trace.read_text()) if event["ph"] == "X"]
    end = max(span["ts"] for span in spans if span["name"] not in ("download", "copy"))
    return float(sum(span["args"]["bytes"] for span in spans if span["name"] in ("mirror", "merge")
                     and span["ts"] > end - 1000 * step_ms * steps)) / steps


def run(program: str, arguments: Sequence[object] = (), **settings: str) -> Run:
    """Runs a program beside its binary. Of cu2mgpu's variables it sees only `settings` and
    MGPU_REPORT, which an empty value turns off. The setting PREDICT puts `cu2mgpu predict` with
    those options before it, and the report is then the prediction. BEFORE is any other command to
    put there. TRACED is how many of its last steps to count the bytes of."""
    path = ROOT / BUILD / "samples" / program
    shown = command_line(program, arguments, settings)
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("MGPU_", "TEAM_"))}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = settings.pop("PREDICT", "").split()
        prefix: list[str | Path] = [ROOT / BUILD / "bin" / "cu2mgpu", "predict", *options, "--json", report, "--"]
        launcher = settings.pop("BEFORE", "").split()
        traced, trace = int(settings.pop("TRACED", 0)), Path(folder, "trace.json")
        wanted = {"MGPU_REPORT": "" if options else str(report), "MGPU_TRACE": str(trace) if traced else "", **settings}
        start = time.monotonic()
        try:
            done = subprocess.run([*(prefix if options else launcher), path, *map(str, arguments)], cwd=path.parent,
                                  env=inherited | {name: value for name, value in wanted.items() if value},
                                  capture_output=True, text=True, errors="replace",
                                  timeout=TIME_LIMIT_SECONDS, check=False)
        except subprocess.TimeoutExpired as expired:
            raise Failure(f"{shown} ran for over {TIME_LIMIT_SECONDS} s") from expired
        if done.returncode:
            raise Failure(f"{shown} exited with {done.returncode}\n{done.stdout}{done.stderr}".rstrip())
        made = Run(done.stdout, done.stderr, json.loads(report.read_text()) if report.exists() else {},
                   time.monotonic() - start)
        return replace(made, bytes_a_step=traffic_a_step(trace, made.time.median, traced)) if traced else made
