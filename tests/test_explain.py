"""cu2mgpu explain."""

import re

import pytest
from support import ROOT, TOOL, build, run, run_on
from test_translator import write

SOURCE = ROOT / "tests/programs/explained.cu"


def test_each_reason(folder):
    printed = run([TOOL, "explain", SOURCE.name, "-arch=sm_90"], cwd=SOURCE.parent).stdout
    missed = []
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        for mark, words in re.findall(r"// ([!?]) (.*)", line):
            place, said = f"^explained.cu:{number}", f".*{re.escape(words)}.*\n"
            shown = rf" *{number} \| {re.escape(line)}\n"
            if not re.search(f"{place}: warning: {said}{shown}" if mark == "!" else f"{place}: note: {said}", printed, re.M):
                missed.append(line)
    assert not missed, "\n".join([*missed, printed])
    assert re.search(r"result of an atomic\n.*\nexplained.cu:\d+: note: \w", printed), "no advice"
    assert f"\n7 of {SOURCE.read_text().count('__global__')} kernels can be split" in printed

    _, report = run_on("cpu:2", build(SOURCE, folder, "-arch=sm_90"))
    assert len(report["kernels"]) == 2
    for row in report["kernels"]:
        assert f"{row['name']} stays on one device: {row['why_not']}\n" in printed


def test_follows_headers_and_flags(folder):
    write(folder, {"my inç/k.cuh": "\ntemplate <class T> __global__ void k(T *p) { p[blockIdx.x] = N; __threadfence(); }",
                   "a.cu": "#include <k.cuh>\nvoid f(int *p) { k<<<1, 1>>>(p); }",
                   "b.cu": "__device__ int far();\n__global__ void near(int *p) { *p = far(); }\n"
                           "__global__ void parent(int *p) { near<<<1, 1>>>(p); }"})
    printed = run([TOOL, "explain", "a.cu", "b.cu", "-Imy inç", "-DN=1", "-dc", "-gencode=arch=compute_80,code=sm_80",
                   "-gencode=arch=compute_90,code=sm_90"], cwd=folder).stdout
    assert printed.startswith("my inç/k.cuh:2: warning: void k<int>(int*) stays on one device"), printed
    assert "b.cu:2: note: near(int*) calls code in another file" in printed
    assert "b.cu:3: warning: parent(int*) stays on one device: it launches a child kernel" in printed, printed
    assert sorted(path.name for path in folder.iterdir()) == ["a.cu", "b.cu", "my inç"]


def test_a_source_with_no_kernel(folder):
    write(folder, {"a.cu": "template <class T> __global__ void k(T *) {}"})
    assert run([TOOL, "explain", "a.cu", "--keep-signatures"], cwd=folder).stdout.startswith("No kernel")


@pytest.mark.parametrize("words, status, message", [
    ("", 2, "needs a source file"), ("absent.cu", 1, "absent.cu: No such file"), ("bad.cu", 1, "on purpose"),
    ("bad.cu -dlto", 1, "leaves no PTX")
])
def test_refuses(folder, words, status, message):
    write(folder, {"bad.cu": "#error on purpose"})
    done = run([TOOL, "explain", *words.split()], cwd=folder, status=status)
    assert message in done.stderr and not done.stdout
