"""Builds the samples, plain and translated, runs them, and reads what they print."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD", "build"))
TIMES = re.compile(r"^ms per step: median (\S+), least (\S+), most (\S+)\n", re.MULTILINE)
TIME_LIMIT_SECONDS = 120


class Failure(Exception):
    """A build or a run went wrong; the message says how."""


@dataclass(frozen=True)
class Run:
    """A run whose own check passed. Times are milliseconds a step, over its timed rounds."""

    output: str
    notes: str
    median: float
    least: float
    most: float
    report: dict[str, Any]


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


def plain(sample: str) -> Path:
    return BUILD / "samples" / "plain" / sample


def translated(sample: str) -> Path:
    return BUILD / "samples" / "translated" / sample


def build(programs: Iterable[Path]) -> None:
    command = [os.environ.get("MAKE", "make"), "-s", "--no-print-directory", f"-j{os.cpu_count()}",
               f"BUILD={BUILD}", *sorted({str(program) for program in programs})]
    # An outer make's job slots are not ours to use, but its variables are.
    flags = re.sub(r"--jobserver-\S+", "", os.environ.get("MAKEFLAGS", ""))
    if subprocess.run(command, cwd=ROOT, env={**os.environ, "MAKEFLAGS": flags}, check=False).returncode:
        raise Failure("the build failed")


def run(program: Path, arguments: Sequence[int] = (), **settings: str) -> Run:
    """Runs a sample beside its binary, with `settings` added to the environment."""
    path = ROOT / program
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = execute([str(path), *map(str, arguments)], path.parent,
                       {**os.environ, "MGPU_REPORT": str(report), **settings})
        times = TIMES.search(done.stderr)
        if done.returncode or not times:
            raise Failure(f"{program} {describe(settings)} exited with {done.returncode}\n"
                          f"{done.stdout}{done.stderr}".rstrip())
        median, least, most = map(float, times.groups())
        return Run(done.stdout, TIMES.sub("", done.stderr), median, least, most,
                   json.loads(report.read_text()) if report.exists() else {})


def execute(command: list[str], folder: Path,
            environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True,
                              errors="replace", timeout=TIME_LIMIT_SECONDS, check=False)
    except subprocess.TimeoutExpired as expired:
        raise Failure(f"{command[0]} ran for over {TIME_LIMIT_SECONDS} s") from expired


def describe(settings: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())
