"""What the Python tests share: paths, running commands, and building CUDA programs."""

import fcntl
import functools
import hashlib
import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest
import sanitizers

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
TOOL = BUILD / "bin" / "cu2mgpu"
TOOLKIT = Path(shutil.which("nvcc") or "").resolve().parent.parent


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"no {program}")


def once(function):
    """For a function that makes something in the folder that it gets first. All workers share one call."""

    @functools.wraps(function)
    def call(*arguments):
        key = hashlib.sha256(repr((function.__module__, function.__name__, arguments)).encode()).hexdigest()
        folder = Path(os.environ["TEST_PRODUCTS"], key[:16])
        folder.mkdir(exist_ok=True)
        with open(folder.with_suffix(".result"), "a+b") as result:
            fcntl.flock(result, fcntl.LOCK_EX)
            if not result.seek(0, os.SEEK_END):
                pickle.dump(function(folder, *arguments), result)
            result.seek(0)
            return pickle.load(result)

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


def build_in(folder, source, *flags):
    program = Path(folder, Path(source).stem)
    run([TOOL, "nvcc", "-O2", source, *flags, "-o", program], cwd=Path(source).parent)
    return program


build_once = once(build_in)


def build(source, folder, *flags):
    """Builds a program behind the prefix, and returns its path in the folder.

    One that is made of the project's own files is built once for all tests.
    """
    if ROOT not in Path(source).parents or any(str(folder) in str(flag) for flag in flags):
        return build_in(folder, source, *flags)
    return Path(shutil.copy(build_once(source, *flags), folder))


def run_on(devices, program, *arguments, env=None):
    """Runs a program, splitting whatever is safe. Returns its output and its report."""
    report = Path(f"{program}.report.json")
    report.unlink(missing_ok=True)
    settings = {"MGPU_DEVICES": devices, "MGPU_SPLIT": "always", "MGPU_REPORT": str(report), **(env or {})}
    done = run([program, *arguments], cwd=program.parent, env=settings)
    return done.stdout, json.loads(report.read_text())
