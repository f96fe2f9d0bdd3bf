"""The PTX reader and the interpreter, on what nvcc makes of the programs in tests/interpreter."""

import pytest
from support import BUILD, ROOT, build, has_gpu, run, run_on

PROGRAMS = ROOT / "tests" / "interpreter"
FLAGS = ["-std=c++17", "--extended-lambda"]


def output_of(name, folder, *flags, devices="cpu:1"):
    return run_on(devices, build(PROGRAMS / f"{name}.cu", folder, *FLAGS, *flags))[0]


def test_instructions_give_the_bits_that_a_gpu_gave(folder):
    got = output_of("instructions", folder, "-arch=compute_90").splitlines()
    wanted = (PROGRAMS / "instructions.expected").read_text().splitlines()
    assert got == wanted, set(wanted) - set(got)


@pytest.mark.parametrize("row", [
    "mathematics -arch=compute_90", "threads -arch=compute_90", "threads -arch=compute_80 -G",
    "language -arch=sm_90a -lineinfo", "language -arch=sm_80 -G -rdc=true",
    "language -arch=sm_75 --compress-mode=speed"
])
def test_a_program_finds_its_results_right(folder, row):
    name, *flags = row.split()
    assert output_of(name, folder, *flags) == "ok\n"


@pytest.mark.parametrize("name", ["mathematics", "threads", "language"])
def test_a_gpu_agrees(folder, name):
    if not has_gpu():
        pytest.skip("no GPU")
    assert output_of(name, folder, "-arch=native", devices="0") == "ok\n"


def test_printf_and_assert(folder):
    done = run([build(PROGRAMS / "output.cu", folder)], env={"MGPU_DEVICES": "cpu:1"})
    line = "-1|{:5}|ff  |-1099511627776|-2|z|{}|con|    1.50|1.000000e+100|   7|100%\n"
    assert done.stdout == line.format(0, "a") + line.format(1, "b") + line.format(0, "a") + "cudaErrorAssert\n"
    assert "output.cu:11: void print(int" in done.stderr
    assert "block: [0,0,0], thread: [0,0,0] Assertion `threadIdx.x < limit` failed." in done.stderr


@pytest.mark.parametrize("row, count, refusals", [
    ("threads -lineinfo", 10, ["synchronises the grid"]),
    ("language -G", 1, ["through a pointer", "through a pointer"])
])
def test_ptxas_assembles_variants(folder, row, count, refusals):
    name, *flags = row.split()
    run(["nvcc", *FLAGS, "-arch=sm_90", *flags, "-ptx", PROGRAMS / f"{name}.cu", "-o", folder / "original"])
    reasons = run([BUILD / "tests" / "variants", folder / "original", folder]).stdout.splitlines()
    assert len(reasons) == len(refusals) and all(map(str.__contains__, reasons, refusals)), reasons
    variants = list(folder.glob("*.ptx"))
    assert len(variants) == count, variants
    for variant in variants:
        run(["ptxas", "-arch=sm_90", variant, "-o", folder / "variant.cubin"])
