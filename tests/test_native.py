"""Native devices give what the interpreter gives, and keep their compiled kernels."""

import os
import subprocess

import promises
import pytest
import support
import test_cases
import test_interpreter
import test_random_kernels
from random_kernels import loops
from support import ROOT, build, run, run_on
from test_prefix import PROGRAM

INTERPRETED = {
    "language": {"direct_calls": "it uses alloca", "pointers": "it uses alloca"},
    "threads": {
        "barriers": "it has a barrier for part of a block",
        "copies": "it uses asynchronous barriers",
        "shuffle_across_branches": "a warp's threads may meet from the two sides of a branch",
        "tensor_product": "it uses tensor cores",
    },
}


@pytest.fixture(params=["cc", "clang"])
def env(request, folder):
    """Each compiler, with an empty cache."""
    support.need(request.param)
    return {"MGPU_CC": request.param, "MGPU_CACHE": str(folder)}


def interpreted(report):
    return {row["name"].split("(")[0]: row["why_interpreted"] for row in report["kernels"] if row["why_interpreted"]}


def test_instructions_give_the_bits_that_a_gpu_gave(folder):
    program = build(test_interpreter.PROGRAMS / "instructions.cu", folder, *test_interpreter.FLAGS, "-arch=compute_90")
    output, report = run_on("native", program)
    assert output.splitlines() == (test_interpreter.PROGRAMS / "instructions.expected").read_text().splitlines()
    assert not interpreted(report)


@pytest.mark.parametrize("row", ["mathematics -arch=compute_90", "threads -arch=compute_90", "language -arch=sm_90a -lineinfo"])
def test_a_program_finds_its_results_right(folder, row):
    name, *flags = row.split()
    output, report = run_on("native", build(test_interpreter.PROGRAMS / f"{name}.cu", folder, *test_interpreter.FLAGS, *flags))
    assert output == "ok\n"
    assert interpreted(report) == INTERPRETED.get(name, {})


def test_printf_and_assert(folder):
    program = build(test_interpreter.PROGRAMS / "output.cu", folder)
    native, reference = (run([program], env={"MGPU_DEVICES": devices}) for devices in ("native", "cpu:1"))
    assert (native.stdout, native.stderr) == (reference.stdout, reference.stderr)


def test_values_that_only_look_regular(folder, env):
    program = build(ROOT / "tests/programs/native_shapes.cu", folder)
    output, report = run_on("native", program, env=env)
    assert output == run_on("cpu:1", program)[0] and list(interpreted(report)) == ["swaps"]
    assert report["bytes"]["between_devices"] == 0


def test_recursion_and_calls_through_pointers(folder, env):
    program = build(ROOT / "tests/programs/native_calls.cu", folder)
    output, report = run_on("native", program, env=env)
    assert output == run_on("cpu:1", program)[0] and not interpreted(report)
    for kernel, complaint in (("overflows", "stack overflow"), ("calls_nothing", "no function of its type")):
        done = run([program, kernel], env={**env, "MGPU_DEVICES": "native"})
        assert done.stdout == "cudaErrorIllegalAddress\n" and complaint in done.stderr


def test_threads_that_wait_for_one_another(folder, env):
    program = build(ROOT / "tests/programs/native_waits.cu", folder, "-arch=compute_90")
    output, report = run_on("native", program, env=env)
    assert (output, list(interpreted(report))) == ("ended\n", ["all_that_remain_meet"])


def test_the_interpreter_ends_the_same_waits(folder):
    assert run_on("cpu:1", build(ROOT / "tests/programs/native_waits.cu", folder, "-arch=compute_90"))[0] == "ended\n"


@pytest.mark.parametrize("seed", range(1, test_random_kernels.PROGRAMS + 1))
def test_random_kernels_agree_with_the_host_and_the_interpreter(folder, seed):
    program = test_random_kernels.build_program(folder, seed, only=range(8))
    output, report = run_on(f"native:{1 + seed % 2}", program, 0)
    assert output == run_on("cpu:1", program, 0)[0] and output.endswith("launches agree with the host\n")
    assert len(interpreted(report)) < len(report["kernels"]) / 2


def test_random_loops_agree_with_the_interpreter(folder):
    (folder / "loops.cu").write_text(loops.generate(1, 6))
    program = build(folder / "loops.cu", folder, "-std=c++17", "-w")
    assert run_on("native:3", program)[0] == run_on("cpu:1", program)[0]


@pytest.mark.parametrize("name", ["core/looks_safe", "core/matmul", "api/pitched_and_textures", "observed/virtual_scene"])
def test_a_case(folder, name):
    source = test_cases.CASES / f"{name}.cu"
    output, report = run_on("native:4", test_cases.build_case(source, folder))
    assert output == source.with_suffix(".expected").read_text()
    promises.check(promises.read(source.read_text()), report, {})
    assert not interpreted(report)


def test_the_cache(folder):
    """Many processes compile once. Later ones need no compiler, and without either they interpret."""
    (folder / "app.cu").write_text(PROGRAM)
    (folder / "counted").write_text('#!/bin/sh\ncase "$*" in *-o*) echo >> compiles;; esac\nexec cc "$@"')
    (folder / "counted").chmod(0o755)
    program = build(folder / "app.cu", folder)
    env = {"MGPU_DEVICES": "native", "MGPU_CC": "./counted", "MGPU_CACHE": str(folder / "it's $(a) cache")}
    together = [subprocess.Popen([program], cwd=folder, env=os.environ | env, stdout=subprocess.PIPE) for _ in range(6)]
    assert {each.communicate()[0] for each in together} == {b"15 0\n"}
    assert (folder / "compiles").read_text() == "\n"

    (folder / "it's $(a) cache").rename(folder / "elsewhere")
    output, report = run_on("native", program, env={"MGPU_CC": "missing", "MGPU_CACHE": "elsewhere"})
    assert (output, interpreted(report)) == ("15 0\n", {})
    for cache, cause in (("empty", "compiler is missing"), ("app.cu/file", "set MGPU_CACHE")):
        done = run([program], cwd=folder, env={**env, "MGPU_CC": "missing", "MGPU_CACHE": cache, "MGPU_REPORT": "1"})
        assert done.stdout == "15 0\n" and done.stderr.count(cause) == 2 and "interpreted: " in done.stderr


def test_each_rank_lends_its_cores(folder):
    support.need("mpirun.openmpi")
    program = build(ROOT / "samples/jacobi.cu", folder)
    output = run_on("native", program)[0]
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", "3"]
    env = {"MGPU_DEVICES": "native", "MGPU_CLUSTER": "mpi", "MGPU_SPLIT": "always", "MGPU_REPORT": "1"}
    done = run([*launcher, program], env=env)
    assert done.stdout == output and "3 devices" in done.stderr and "interpreted" not in done.stderr
