"""Runs the tests under the sanitizers whose flags are in TEST_SANITIZE, if any are.

Every program that a test builds gets those flags, whichever build system compiles it, and a
sanitizer's report fails the test, whatever exit status the test expects.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

FLAGS = os.environ.get("TEST_SANITIZE", "")
REPORT = re.compile(r"^.*(Sanitizer:|: runtime error: )", re.M)
HERE = Path(__file__).resolve().parent

OPTIONS = {
    # CUDA maps memory in the gap that ASan would protect, and some tests preload a stand-in driver.
    "ASAN_OPTIONS": "protect_shadow_gap=0:verify_asan_link_order=0",
    "LSAN_OPTIONS": f"suppressions='{HERE}/leaks.supp':print_suppressions=0",
    "TSAN_OPTIONS": f"suppressions='{HERE}/races.supp'",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}

# MPI is built without frame pointers, so only the slow unwinder finds it on a stack. With its hooks
# on memory, the UCX under MPICH crashes any program that is built with TSan.
FOR_MPI = {"LSAN_OPTIONS": OPTIONS["LSAN_OPTIONS"] + ":fast_unwind_on_malloc=0", "UCX_MEM_EVENTS": "no"} if FLAGS else {}


def prepare(folder):
    """Sets this process's environment. nvcc, make and CMake all find their host compiler in PATH."""
    if not FLAGS:
        return
    for name in filter(shutil.which, ["gcc", "g++", "c++"]):
        shim = Path(folder, name)
        shim.write_text(f'#!/bin/sh\nexec {shlex.quote(shutil.which(name))} {FLAGS} "$@"\n')
        shim.chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    for name, options in OPTIONS.items():
        os.environ[name] = f"{options}:{os.environ.get(name, '')}"


def report_in(text):
    """The start of the first report in a program's output, or nothing."""
    found = FLAGS and REPORT.search(text)
    return text[found.start():][:6000] if found else ""
