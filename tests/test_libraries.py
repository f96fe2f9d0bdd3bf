"""Calls of CUDA's libraries: their table, their split plans, and when they turn splitting off.

On CPU devices a stand-in computes for them. With a GPU, the same programs also
run against the libraries themselves.
"""

import json
import re
from pathlib import Path

import pytest
import sabotage
import support
import test_api

PROGRAMS = support.ROOT / "tests" / "programs" / "libraries"
SAMPLES = support.ROOT / "samples" / "libraries"
ROWS = support.BUILD / "gen" / "runtime" / "api"
HEADERS = {"cublas": "cublas_v2.h", "cufft": "cufftXt.h", "curand": "curand.h", "cublasLt": "cublasLt.h",
           "cusparse": "cusparse.h", "cusolver": "cusolverDn.h cusolverSp.h", "cudnn": "cudnn.h"}
REAL = tuple(f"-l{library}" for library in HEADERS)
INLINE = {"cublasMigrateComputeType", *(f"cublasLt{name}Init" for name in (
    "MatrixLayout", "MatmulDesc", "MatrixTransformDesc", "MatmulPreference", "EmulationDesc"))}
GPU_SETS = ["0", "0,0,0", "lanes:4"]


def rows_of(library):
    """What the runtime does for each function of a library, by name."""
    return dict(re.findall(r"WRAPPED\((\w+), (\w+)", (ROWS / f"{library}.def").read_text()))


def require(folder, header):
    Path(folder, "probe.cpp").write_text("".join(f"#include <{name}>\n" for name in header.split()))
    done = support.run(["nvcc", "-E", "probe.cpp"], cwd=folder, status=None)
    if done.returncode:
        pytest.skip(f"the toolkit has no {header}")
    return done.stdout


@support.once
def stand_in(folder):
    """The flags that link with it. It has cuBLAS's file name, and every function of all the libraries."""
    for header in HEADERS.values():
        require(folder, header)
    rest = [(name, 0 if action == "MODE" else 15)
            for library in HEADERS for name, action in rows_of(library).items()]
    (folder / "rest.c").write_text("".join(
        f"__attribute__((weak)) int {name}(void) {{ return {status}; }}\n" for name, status in rest))
    support.run(["nvcc", "-std=c++17", *test_api.SHARED, "-cudart", "none", "-nodlink", "-Xlinker",
                 "-soname=libcublas.so", *PROGRAMS.glob("stand_in*.cpp"), "rest.c", "-o", "libcublas.so"], cwd=folder)
    return f"-L{folder}", "-lcublas", "-Xlinker", f"-rpath={folder}"


@support.once
def compiled(folder, source, *flags):
    product = Path(folder, f"{source.stem}.o")
    support.run([support.TOOL, "nvcc", "-std=c++17", *flags, "-c", source, "-o", product])
    return product


@support.once
def linked(folder, product, *flags):
    program = Path(folder, product.stem)
    support.run([support.TOOL, "nvcc", product, *flags, "-o", program])
    return program


def run_on(folder, devices, source, *arguments, env=None):
    flags = stand_in() if devices.startswith("cpu") else REAL
    alias = Path(folder, source.stem)  # so that each test has a report of its own
    alias.unlink(missing_ok=True)
    alias.symlink_to(linked(compiled(source), *flags))
    return support.run_on(devices, alias, *arguments, env=env)


def library_rows(report):
    return {row["name"]: row for row in report["kernels"] if re.match("cu(blas|fft|rand|sparse|solver|dnn)", row["name"])}


def check(folder, devices, name, scenario, env=None):
    output, report = run_on(folder, devices, PROGRAMS / f"{name}.cu", scenario, env=env)
    if scenario == "refused":  # the real cuBLAS says so too
        output = re.sub(r"^ \*\* On entry to .*\n", "", output, flags=re.M)
    assert output == "passed\n", f"on {devices} {env or ''}:\n{output[:2000]}"
    return report


@pytest.mark.parametrize("library", HEADERS)
def test_table_has_every_function_of_the_header(folder, library):
    text = re.sub(r"^#.*", "", require(folder, HEADERS[library]), flags=re.M)
    declared = set(re.findall(rf"\b(_*{library}[A-Z]\w*)\s*\((?!\s*\*)", text)) - INLINE
    rows = rows_of(library)
    assert declared == set(rows), declared ^ set(rows)
    assert not [name for name in rows if rows[name] == "UNKNOWN"]


def test_the_libraries_have_every_function_that_is_wrapped(folder):
    require(folder, "cusparse.h cusolverDn.h cudnn.h")
    for name in ("lt", "sparse", "fft"):
        support.run([support.TOOL, "nvcc", compiled(PROGRAMS / f"{name}.cu"), *REAL, "-o", "program"], cwd=folder)
        assert (folder / "program").exists()


def test_functions_that_the_runtime_calls_are_wrapped(folder):
    for header in HEADERS.values():
        require(folder, header)
    sources = "".join(path.read_text() for path in support.ROOT.glob("runtime/libraries/*.c"))
    called = set(re.findall(r'"(cu(?:blas|fft|rand|sparse)[A-Z]\w+)"', sources)) - {"cufftExec"}
    wrapped = set(re.findall(r"^WRAPPED\((\w+)", "".join(path.read_text() for path in ROWS.glob("cu*.def")), re.M))
    assert len(called) > 10 and not called - wrapped, called - wrapped


@pytest.mark.parametrize("which, functions", [
    ("blas products", {"Sgemm", "Dgemm", "Cgemm", "Zgemm", "GemmEx_64", "GemmStridedBatchedEx"}),
    ("blas vectors", {"Sgemv", "Zgemv", "Saxpy", "Dscal", "Ccopy", "Cdotc", "Dnrm2", "Scasum"}),
    ("blas submatrices", {"Sgemm", "Saxpy"}),
    ("blas transfers", set()),
    ("blas streams", {"Sscal", "Sasum"}),
    ("blas graph", {"Saxpy"}),
    ("blas reset", {"Sgemm"}),
    ("lt products", {"LtMatmul"}),
    ("sparse products", {"SpMV", "SpMM"}),
    ("fft batches", {"ExecC2C", "ExecZ2Z", "ExecR2C", "ExecC2R", "ExecD2Z", "ExecZ2D"}),
    ("fft padded_batches", {"ExecC2C", "ExecZ2Z"}),
    ("fft slabs", {"ExecC2C", "ExecZ2Z"}),
    ("fft work_area_and_graph", {"ExecZ2Z"}),
])
def test_every_call_splits(folder, which, functions):
    runs = [("cpu:4", {}), ("cpu:3", {"MGPU_SCHEDULE": "1", "MGPU_PEER": "0"})]
    for devices, env in runs + [(devices, {}) for devices in GPU_SETS[1:] if support.has_gpu()]:
        rows = library_rows(check(folder, devices, *which.split(), env))
        assert functions <= {re.sub("cublas|cufft|cusparse", "", name) for name in rows}, rows
        assert not [row for row in rows.values() if row["split"] != row["launches"]], (devices, rows)
    for devices in ["cpu:2", *GPU_SETS] if support.has_gpu() else ["cpu:2"]:
        check(folder, devices, *which.split(), {"MGPU_SPLIT": "auto"})


@pytest.mark.parametrize("which, reasons", [
    ("blas gathered", {"cublasSger": "never split", "cublasIsamax": "never split",
                       "cublasSgemmBatched": "never split", "cublasSasum": "spacings",
                       "cublasSaxpy": "spacings"}),
    ("blas refused", {"cublasSgemm": "spacings", "cublasScopy": "overlap"}),
    ("fft gathered", {"cufftExecC2C": "one transform", "cufftExecR2C": "layout", "cufftExecZ2D": "layout"}),
    ("fft padded", {"cufftExecC2C": "one transform"}),
    ("sparse gathered", dict.fromkeys(["cusparseSparseToDense", "cusolverDnSlaswp", "cudnnAddTensor"], "never split")),
    ("fft random_numbers", {"curandGenerateNormal": "never split"}),
])
def test_other_calls_gather_and_say_why(folder, which, reasons):
    runs = [("cpu:4", {}), ("cpu:3", {"MGPU_SCHEDULE": "2"})]
    for devices, env in runs + [(devices, {}) for devices in GPU_SETS[1:] if support.has_gpu()]:
        rows = library_rows(check(folder, devices, *which.split(), env))
        assert not any(row["split"] for row in rows.values()), rows
        assert all(reason in rows[name]["why_not"] for name, reason in reasons.items()), rows


def test_philox_is_split_by_offset(folder):
    for devices in ["cpu:3", *GPU_SETS[1:]] if support.has_gpu() else ["cpu:3"]:
        rows = library_rows(check(folder, devices, "fft", "philox"))
        assert (rows["curandGenerateUniform"]["split"], rows["curandGenerateNormal"]["split"]) == (4, 1), rows


def test_a_sparse_product_moves_only_the_entries_that_its_rows_name(folder):
    few, more = (run_on(folder, "cpu:4", SAMPLES / "sparse_solver.cu", 16, solves)[1]["bytes"]["between_devices"] for solves in (1, 2))
    assert more - few == 24 * 6 * 16 * 16 * 8


def test_each_handle_keeps_its_math_mode(folder):
    assert library_rows(check(folder, "cpu:4", "blas", "math_mode"))["cublasSgemm"]["split"] == 3


def test_a_call_gives_the_same_bits_split_or_not(folder):
    for devices in ["cpu:4", *GPU_SETS[1:]] if support.has_gpu() else ["cpu:4"]:
        flags = stand_in() if devices.startswith("cpu") else REAL
        program = linked(compiled(PROGRAMS / "blas.cu"), sabotage.RUNTIME, *flags)
        output, report = support.run_on(devices, program, "same_bits", env={"MGPU_SPLIT": "auto", "SABOTAGE_WAYS": "1"})
        assert output == "passed\n", output
        assert all(0 < row["split"] < row["launches"] for row in library_rows(report).values()), report["kernels"]


# Beyond spreading the arrays, fifty products send A around once, and a transform is one exchange.
@pytest.mark.parametrize("name, most_bytes", [("blas", 6 * 64 * 64 * 4), ("fft", 10 * 64 * 64 * 8 * 3 // 4)])
def test_split_follows_the_data(folder, name, most_bytes):
    assert 0 < check(folder, "cpu:4", name, "repeated")["bytes"]["between_devices"] <= most_bytes


@pytest.mark.parametrize("name, arguments", [("matrix_iteration", (48, 2)), ("sparse_solver", (11, 2)), ("spectral", (40, 3, 1)), ("spectral", (36, 3, 2))])
def test_sample(folder, name, arguments):
    for one, several in [("cpu:1", "cpu:4")] + [("0", other) for other in GPU_SETS[1:] if support.has_gpu()]:
        expected, _ = run_on(folder, one, SAMPLES / f"{name}.cu", *arguments)
        output, report = run_on(folder, several, SAMPLES / f"{name}.cu", *arguments)
        assert output == expected and output.endswith("\ncorrect\n"), (several, output, expected)
        assert all(row["split"] == row["launches"] for row in report["kernels"]), report["kernels"]


def test_training_moves_only_weights_and_their_slopes(folder):
    expected, _ = run_on(folder, "cpu:1", SAMPLES / "training.cu", 64, 3)
    output, report = run_on(folder, "cpu:4", SAMPLES / "training.cu", 64, 3)
    assert output == expected and output.endswith("\ncorrect\n"), (output, expected)
    weights = 4 * (128 * 64 + 2 * 256 * 64 + 256 + 64)
    assert report["bytes"]["between_devices"] <= 4 * 9 * weights, report["kernels"]
    by_hand = linked(compiled(SAMPLES.parent / "handwritten" / "training.cu", "-DNO_LANES"), *stand_in())
    assert support.run_on("cpu:1", by_hand, 64, 3, env={"TEAM_DEVICES": "0,0,0"})[0] == expected


def assert_thrust_splits(report):
    """The last step of a reduction is a single block."""
    rows = [row for row in report["kernels"] if "SingleTile" not in row["name"]]
    unsplit = [(row["name"][:90], row["why_not"]) for row in rows if row["split"] != row["launches"]]
    assert any("DeviceReduceKernel" in row["name"] for row in rows) and not unsplit, unsplit


def test_thrust():
    """For sm_90, where transform uses bulk copies, unless there is a GPU to build for."""
    program = linked(compiled(PROGRAMS / "thrust.cu", "-arch=native" if support.has_gpu() else "-arch=sm_90"))
    for devices in ["cpu:4", *GPU_SETS[1:]] if support.has_gpu() else ["cpu:4"]:
        assert support.run_on(devices, program, "others")[0] == "passed\n"
        output, report = support.run_on(devices, program, "splitting")
        assert output == "passed\n", output
        assert_thrust_splits(report)


def test_large_reduction_splits(folder):
    values = 6000001  # several tiles for each block
    output, report = support.run_on("cpu:4", support.build(SAMPLES / "thrust_sum.cu", folder), values, 1)
    assert output.endswith("\ncorrect\n")
    assert_thrust_splits(report)
    assert [row["axis"] for row in report["kernels"] if "DeviceReduceKernel" in row["name"]] == ["trips"]
    assert report["bytes"]["between_devices"] < values / 10


@pytest.mark.parametrize("scene", ["cuRAND", "launch", "update"])
def test_a_graph_that_needs_cuda_is_handed_over(scene):
    if not support.has_gpu():
        pytest.skip("no GPU")
    program = linked(compiled(test_api.FOREIGN / "graphs_for_cuda.cu"), *REAL)
    for devices in GPU_SETS:
        done = support.run([program, scene], env={"MGPU_DEVICES": devices, "MGPU_SPLIT": "always"})
        assert done.stdout == "passed\n" and (scene in done.stderr) == (devices != "0"), (devices, done)


@support.once
def stand_in_gpus(folder):
    return test_api.stand_in_gpus(folder)


def run_on_stand_in_gpus(folder, function, *flags):
    """Runs a program that refers to a function, but does not call it."""
    Path(folder, "user.c").write_text(f"int {function}(void); int use(void) {{ return {function}(); }}")
    support.run(["cc", "-fPIC", "-c", "user.c"], cwd=folder)
    program = linked(compiled(test_api.FOREIGN / "direct.cu"), Path(folder, "user.o"), "-cudart", "shared",
                     "-Xlinker", "--no-as-needed", *flags)
    env = {**stand_in_gpus(), "MGPU_REPORT": str(folder / "report.json")}
    return support.run([program], env=env, status=None)


def empty_library(folder, name, text, *flags):
    Path(folder, "library.c").write_text(text)
    support.run(["cc", "-shared", "-fPIC", "-w", "library.c", *flags, "-o", f"lib{name}.so"], cwd=folder)
    return f"-L{folder}", f"-l{name}", "-Xlinker", f"-rpath={folder}"


@pytest.mark.parametrize("symbol, library", [
    ("cublasSgemm", "cublas"),  # the legacy interface
    ("cublasXtSgemm", "cublas"),
("cublasOfTheFuture", "cublas"),
    ("cufftXtSetGPUs", "cufft"),
    ("cufftXtSetCallback", "cufft"),
    ("curandCreatePoissonDistribution", "curand"),
    ("cusolverMgCreate", "cusolver"),
("ncclAllReduce", "nccl"),
])
def test_import_turns_splitting_off(folder, symbol, library):
    flags = empty_library(folder, library, f"int {symbol}(void) {{ return 0; }}")
    done = run_on_stand_in_gpus(folder, symbol, *flags)
    assert done.stdout == "3 devices\n" + test_api.launches(0, 1)
    assert done.stderr.count("\n") == 1 and f"splitting is off: the program uses {symbol} " in done.stderr
    assert symbol in json.loads(Path(folder, "report.json").read_text())["kernels"][0]["why_not"]


def test_call_from_an_object_without_wrappers_turns_splitting_off(folder):
    helper = empty_library(folder, "helper", "int cublasSscal_v2(); int help() { return cublasSscal_v2(); }")
    done = run_on_stand_in_gpus(folder, "help", *helper, *stand_in())
    assert "splitting is off: the program uses cublasSscal_v2 (in " in done.stderr and "libhelper" in done.stderr


@pytest.mark.parametrize("function", ["cublasSscal_v2", "cublasGetVersion_v2"])
def test_wrapped_and_unused_libraries_turn_nothing_off(folder, function):
    unused = empty_library(folder, "nccl", "int ncclGetVersion(void) { return 0; }")
    done = run_on_stand_in_gpus(folder, function, *stand_in(), *unused)
    assert "splitting is off" not in done.stderr and not done.stdout.startswith("3 devices"), done


def test_runtime_builds_without_a_header(folder):
    made = [f"{folder}/obj/runtime/{name}" for name in ("libraries/members/cufft.o", "api/library_imports.c.o")]
    support.run(["make", f"BUILD={folder}", "cufft_HEADER=missing.h", *made], cwd=support.ROOT)
    assert "cufft" not in support.run(["nm", made[0]]).stdout


def test_program_without_a_library_links_none(folder):
    program = linked(compiled(test_api.FOREIGN / "direct.cu"))
    symbols = support.run(["nm", program]).stdout + support.run(["readelf", "-d", program]).stdout
    assert not re.findall(r"(?:U |T __wrap_|\[lib)cu(?:blas|fft|rand)\w*", symbols)


def test_cpu_devices_refuse_a_real_library(folder):
    names = "".join(f"int {name}(void) {{ return 0; }}\n" for name in rows_of("cublas"))
    require(folder, HEADERS["cublas"])
    program = linked(compiled(PROGRAMS / "blas.cu"), *empty_library(folder, "cublas", names))
    done = support.run([program, "products"], env={"MGPU_DEVICES": "cpu:2"}, status=1)
    assert (done.stdout, done.stderr) == ("no handle\n", "cu2mgpu: CPU devices do not support cuBLAS\n")
