"""cu2mgpu compare and cu2mgpu doctor."""

import os
import re
import shutil

import pytest
from support import TOOL, has_gpu, run
from test_translator import write

PROGRAM = """
#include <cstdio>
#include <cstdlib>
#include <cstring>
__global__ void fill(int *p) { p[blockIdx.x] = blockIdx.x; }
__global__ void take(int *p) { p[1 + blockIdx.x] = atomicOr(p, 0); }
int main(int, char **words) {
  int *p, last;
  cudaMalloc(&p, 64);
  fill<<<16, 1>>>(p);
  take<<<2, 1>>>(p);
  cudaMemcpy(&last, p + 15, 4, cudaMemcpyDeviceToHost);
  printf("%s %s %d\\n", words[0], words[1], last + EXTRA * !strcmp(getenv("MGPU_DEVICES"), "cpu:3"));
}
"""

# Stands in for nvcc. The "program" is its source, a shell script.
FAKE_NVCC = '#!/bin/sh\nwhile [ "$1" != -o ]; do shift; done\ncp app.sh "$2" && chmod +x "$2"'


@pytest.mark.parametrize("extra, status", [(0, 0), (1, 1)])
def test_real_program(folder, extra, status):
    write(folder, {"app.cu": PROGRAM})
    printed = run([TOOL, "compare", "app.cu", f"-DEXTRA={extra}", "--devices", "cpu:3", "--", "a word"],
                  cwd=folder, status=status).stdout
    rows = re.findall(r"^(cpu:\d) +(\w+) .* (\d) of 2 ", printed, re.M)
    assert rows == [("cpu:1", "same", "0"), ("cpu:2", "same", "1"), ("cpu:3", "DIFFERENT" if extra else "same", "1")]
    assert "take(int*): it uses the result of an atomic" in printed
    shown = r"On cpu:3, .* standard output, at line 1:\n  original: .* a word 15\n  translated: .* a word 16\n"
    assert bool(re.search(shown, printed)) == bool(extra), printed


def compare_scripts(folder, original, translated, *options, status=None, devices="cpu:2", env=None):
    write(folder, {"bin/nvcc": FAKE_NVCC, "in": "given",
                   "app.sh": f'#!/bin/sh\nif [ "$MGPU_DEVICES" = cpu:2 ]; then {translated}; else {original}; fi'})
    (folder / "bin/nvcc").chmod(0o755)
    done = run([TOOL, "compare", "app.sh", *options], cwd=folder, status=status,
               env={"PATH": f"{folder}/bin:{os.environ['PATH']}", "MGPU_DEVICES": devices, "TMPDIR": str(folder),
                    **(env or {})})
    assert not list(folder.glob("cu2mgpu-*"))
    return done


@pytest.mark.parametrize("original, translated, options, is_equal", [
    ("x = 1.0000", "x = 1.0001", "", False),
    ("x = 1.0000", "x = 1.0001", "--tolerance 1e-3", True),
    ("x = 1.0000", "x = 1.01", "--tolerance=1e-3", False),
    ("x =  9.9999, 2e-05s", "x = 10.0001, 2.0001e-05s", "--tolerance 1e-3", True),
    ("x = 1", "x = 0.99999", "--tolerance 1e-3", True),
    ("x = 1e-12", "x = -3e-12", "--tolerance 1e-3", False),
    ("x = 1e-12", "x = -3e-12", "--absolute-tolerance 1e-9", True),
    ("x = 1.5", "x = -1.5", "--tolerance 1e-3", False),
    ("x = -1000.0", "x = 1000.0", "--tolerance 1e-3", False),
    ("count 1000000", "count 1000001", "--tolerance 1e-3", False),
    ("sum 1234567e1", "sum 1234568e1", "--tolerance 1e-3", False),
    ("v1.00001", "v1.00002", "--tolerance 1e-3", False),
    ("x = 1.0", "x = nan", "--tolerance 1e9", False),
    ("x = 1.0", "x = inf", "--tolerance 1e9", False),
    ("x = nan", "x = nan", "--tolerance 1e-3", True),
    (r"took 1 s\nok\n", r"took 2 s\nnote\nok\n", "--ignore ^took --ignore no+te", True),
    (r"took 1 s\nok\n", r"took 2 s\nbad\n", "--ignore ^took", False),
    (r"ok\nmore\n", r"ok\n", "", False),
    (r"ok\n", "ok", "", False),
    (r"\0 1.00001", r"\0 1.00002", "--tolerance 1e-3", False),
])
def test_output(folder, original, translated, options, is_equal):
    compare_scripts(folder, f"printf '{original}'", f"printf '{translated}'", *options.split(), status=int(not is_equal))


@pytest.mark.parametrize("original, translated, options, status, message", [
    ("echo a", "echo a; echo why >&2; exit 3", "", 1, "exit status:\n  original:   0\n  translated: 3, after saying:\nwhy"),
    ("echo a; exit 3", "echo a; exit 3", "", 0, "the original's exit status is 3"),
    ("echo a > f", "echo a > f", "--file f", 0, "same"),
    ("echo a > f", "echo b > f", "--file f", 1, "in f, at line 1:\n  original:   a\n  translated: b"),
    (r"printf 'a\0b' > f", r"printf 'a\0c' > f", "--file f", 1, "at offset 2:\n  original:   0x62\n  translated: 0x63"),
    ("echo a > f; sleep 0.1", "true", "--file f", 1, "f, which was not written"),
    ("true", "true", "--file in", 2, "the original did not write in"),
    ("true", "true", "", 0, "the original prints nothing"),
    ("printf given", "cat", "--stdin in", 0, "same"),
    ("true", "true", "--stdin absent", 2, "--stdin needs a readable file"),
    ("true", "true", "--tolerance -1", 2, "--tolerance needs a number"),
    ("true", "true", "--ignore (", 2, "--ignore needs an extended regular expression"),
    ("true", "true", "--file", 2, "--file needs a value"),
    ("true", "true", "--devices cpu:0", 2, 'MGPU_DEVICES is "cpu:0", but must be'),
    ("true", "echo 'cu2mgpu: MGPU_DEVICES names GPU 9' >&2; exit 1", "", 2, "error: MGPU_DEVICES names GPU 9"),
    ("echo a", "echo a", "", 0, "No launch was split on cpu:2"),
    ("true", "true", "--stdin .", 2, "--stdin needs a readable file"),
    ("true", "true", "--tolerence 1e-3", 2, "nor is --tolerence known to take a value"),
    ("true", "true", "--file f --help", 0, "Usage:"),
    ('echo "$1"', "echo --help", "--keep-signatures -- --help", 0, "same"),
    ("true", "true", "-o app", 2, "leave out -o"),
    ("true", "true", "absent.cu", 2, "absent.cu: No such file"),
])
def test_outcome(folder, original, translated, options, status, message):
    done = compare_scripts(folder, original, translated, *options.split(), status=status)
    assert message in done.stdout + done.stderr, done


@pytest.mark.parametrize("devices, subsets, split", [
    ("0,2,3", "0 0,2 0,2,3", "auto"), ("0,0", "0 0,0", "always"),
    ("lanes:5/8", "lanes:1/8 lanes:2/8 lanes:4/8 lanes:5/8", "always"), ("lanes:2", "lanes:1/2 lanes:2/2", "always")
])
def test_devices(folder, devices, subsets, split):
    printed = compare_scripts(folder, "echo a", "true", devices=devices, status=0).stdout
    assert re.findall(r"^(\S+) +same", printed, re.M) == subsets.split()
    assert f"MGPU_SPLIT={split}" in printed and "plain nvcc" in printed


def test_a_malformed_setting_is_trouble(folder):
    assert "MGPU_MEMORY" in compare_scripts(folder, "exit 1", "exit 1", status=2, env={"MGPU_MEMORY": "lots"}).stderr


@pytest.mark.parametrize("devices, visible, wanted", [("0,1", "4,5,6", "4,5,6"), ("2,1", "4,5,6", "6"), ("2,1", None, "2")])
def test_the_original_runs_on_the_first_gpu_named(folder, devices, visible, wanted):
    script = 'echo "$CUDA_VISIBLE_DEVICES" >> seen'
    env = {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    if not visible and "CUDA_VISIBLE_DEVICES" in os.environ:
        pytest.skip("CUDA_VISIBLE_DEVICES is set")
    compare_scripts(folder, script, "true", devices=devices, env=env, status=0)
    assert (folder / "seen").read_text().splitlines() == [wanted, visible or "", visible or ""]


def test_a_build_that_fails_is_trouble(folder):
    write(folder, {"app.cu": "#error on purpose"})
    assert "on purpose" in run([TOOL, "compare", "app.cu"], cwd=folder, status=2).stderr


def test_doctor(folder):
    printed = run([TOOL, "doctor"], cwd=folder).stdout
    assert re.search(r"^nvcc .*release \d", printed, re.M) and "9 of 9" in printed and printed.endswith("All is well.\n")
    assert ("GB/s from the host" in printed) == has_gpu()


def test_doctor_names_a_problem(folder):
    assert "Problem: nvcc is not on PATH" in run([TOOL, "doctor"], env={"PATH": str(folder)}, status=1).stdout
    write(folder, {"nvcc": f'#!/bin/sh\n[ "$1" = --version ] && exec {shutil.which("nvcc")} "$@"'})
    (folder / "nvcc").chmod(0o755)
    assert "Problem: the self-check failed" in run([TOOL, "doctor"], env={"PATH": str(folder)}, status=1).stdout
