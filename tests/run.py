#!/usr/bin/env python3
"""Runs the tests, or those whose names contain one of the arguments.

A test is a TEST in tests/unit/test_*.c, or a function test_* in tests/test_*.py. Such a function
is given an empty folder of its own, and then its row if it is marked with support.cases.
TEST_JOBS says how many run at once; the default is one for each core, up to 16.
"""

import functools
import importlib
import os
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Iterator

import sanitizers
import support

Test = tuple[str, Callable[[Path], object]]


def row_label(row: tuple) -> str:
    return f"[{' '.join(str(row[0]).split())[:60]}]" if row else ""


def python_tests() -> Iterator[Test]:
    for path in sorted(support.ROOT.glob("tests/test_*.py")):
        for name, function in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_") and callable(function):
                for row in getattr(function, "rows", [()]):
                    label = f"{path.stem[5:]}.{name[5:]}" + row_label(row)
                    yield label, lambda folder, function=function, row=row: function(folder, *row)


def unit_tests() -> Iterator[Test]:
    for path in sorted(support.ROOT.glob("tests/unit/test_*.c")):
        program = support.BUILD / "tests" / path.stem
        names = support.run([program, "--list"]).stdout.split() if program.exists() else ["built"]
        for name in names:
            yield f"unit.{path.stem[5:]}.{name}", functools.partial(run_unit, program, name)


def run_unit(program: Path, name: str, _folder: Path) -> None:
    support.run([program, name], cwd=support.ROOT, env={"BUILD": str(support.BUILD)})


def attempt(test: Test) -> str:
    name, body = test
    with tempfile.TemporaryDirectory(prefix="cu2mgpu-test-") as folder:
        try:
            body(Path(folder))
        except support.Skip as reason:
            print(f"skip {name}: {reason}", flush=True)
            return "skipped"
        except Exception:
            print(f"FAIL {name}\n{traceback.format_exc(limit=-3)}", flush=True)
            return "failed"
    print(f"ok   {name}", flush=True)
    return "passed"


def main(words: list[str]) -> int:
    tests = [test for test in [*python_tests(), *unit_tests()]
             if not words or any(word in test[0] for word in words)]
    jobs = int(os.environ.get("TEST_JOBS") or min(len(os.sched_getaffinity(0)), 16))
    with tempfile.TemporaryDirectory(prefix="compilers-") as compilers, ThreadPoolExecutor(jobs) as pool:
        sanitizers.prepare(compilers)
        results = list(pool.map(attempt, tests))
    if "skipped" in results:
        print(f"{results.count('skipped')} skipped")
    print(f"{results.count('passed')} passed, {results.count('failed')} failed")
    return 1 if "failed" in results or "passed" not in results else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
