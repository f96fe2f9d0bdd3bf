"""What the Python tests share: paths, running commands, and building CUDA programs."""

import functools
import json
import os
import subprocess
from concurrent.futures import Future
from pathlib import Path

import sanitizers

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
TOOL = BUILD / "bin" / "cu2mgpu"


class Skip(Exception):
    """Raised by a test that this machine cannot run."""


def cases(*rows):
    """Makes one test of each row, which is the function's argument, or a tuple of them."""

    def mark(function):
        function.rows = [row if isinstance(row, tuple) else (row,) for row in rows]
        return function

    return mark


def once(function):
    """Like functools.cache, but threads share the work, and a failure is kept too."""
    results = {}

    def call(*arguments):
        own = Future()
        if results.setdefault(arguments, own) is own:
            try:
                own.set_result(function(*arguments))
            except Exception as failure:
                own.set_exception(failure)
        return results[arguments].result()

    return call


def run(command, cwd=None, env=None, status=0, timeout=600):
    """Runs a command and asserts its exit status, unless `status` is None."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("MGPU_", "MAKE"))}
    done = subprocess.run([str(word) for word in command], cwd=cwd, env={**clean, **(env or {})},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
                          timeout=timeout, check=False)
    report = sanitizers.report_in(done.stderr)
    assert not report, f"{command} {env or ''}\n{report}"
    assert status in (None, done.returncode), (
        f"{command} {env or ''} exited with {done.returncode}\n{(done.stdout + done.stderr)[-3000:]}")
    return done


@functools.cache
def has_gpu():
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # which nvidia-smi ignores
        return False
    try:
        return "GPU " in run(["nvidia-smi", "-L"], status=None).stdout
    except OSError:
        return False


def build(source, folder, *flags):
    """Builds a program behind the prefix, and returns its path."""
    program = Path(folder, Path(source).stem)
    run([TOOL, "nvcc", "-O2", source, *flags, "-o", program], cwd=Path(source).parent)
    return program


def run_on(devices, program, *arguments, env=None):
    """Runs a program, splitting whatever is safe. Returns its output and its report."""
    report = Path(f"{program}.report.json")
    report.unlink(missing_ok=True)
    settings = {"MGPU_DEVICES": devices, "MGPU_SPLIT": "always", "MGPU_REPORT": str(report), **(env or {})}
    done = run([program, *arguments], cwd=program.parent, env=settings)
    return done.stdout, json.loads(report.read_text())
