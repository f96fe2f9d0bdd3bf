"""The wrapped CUDA runtime: its table, programs that check themselves, and when splitting is off.

`TEST_UPDATE=1 make test TESTS=api.docs` brings the support table in docs/api.md up to date.
"""

import json
import os
import re
import textwrap
from pathlib import Path

import pytest
import support

PROGRAMS = support.ROOT / "tests" / "programs"
FOREIGN = PROGRAMS / "foreign"
DOCS = support.ROOT / "docs" / "api.md"
TABLE = support.ROOT / "runtime" / "api" / "functions.def"
ARCHIVE = support.BUILD / "lib" / "libmgpu.a"
GPU_SETS = ["0", "0,0,0", "lanes:4"]
SHARED = ["-shared", "-Xcompiler", "-fPIC"]


def preprocess(folder, text):
    source = Path(folder, "text.c")
    source.write_text("#include <cuda_runtime_api.h>\n" + text)
    return support.run(["nvcc", "-E", f"-I{support.ROOT}", source]).stdout


def rows_for_this_toolkit(folder):
    text = preprocess(folder, f'#define FUNCTION(n, c, t) @ #n #c #t\n#include "{TABLE}"\n')
    return re.findall(r'@ "(\w+)" "(\w+)" "(\w+)"', text)


def symbols_of(name, twin):
    return {name} if twin == "NONE" else {name, f"{name}_{twin.lower()}"}


def test_table_has_every_function_of_the_header(folder):
    rows = rows_for_this_toolkit(folder)
    known = set().union(*(symbols_of(name, twin) for name, _, twin in rows))
    assert len(rows) == len({name for name, _, _ in rows})
    for prefix in ["", "#define CUDA_API_PER_THREAD_DEFAULT_STREAM\n"]:
        Path(folder, "header.c").write_text(prefix + "#include <cuda_runtime_api.h>\n")
        header = support.run(["nvcc", "-E", "header.c"], cwd=folder).stdout
        declared = set(re.findall(r"\bextern\b[^;{]*?\b(cuda[A-Z]\w*)\s*\(", header))
        assert len(declared) > 250
        assert not declared - known, f"missing from {TABLE.name}: {sorted(declared - known)}"


def test_functions_of_every_release_have_aliases():
    names = set(re.findall(r"^FUNCTION\(cuda(\w+?)(?:_v\d)?,", TABLE.read_text(), re.M))
    aliases = re.findall(r"^#define mgpu(\w+) cuda\1$", (support.BUILD / "include/mgpu_calls.h").read_text(), re.M)
    assert {"ThreadExit", "GetDeviceProperties"} <= names == set(aliases)


def test_archive_defines_the_wrappers_and_nothing_else(folder):
    wanted = {f"__wrap_{symbol}" for name, kind, twin in rows_for_this_toolkit(folder)
              if kind != "HARMLESS" for symbol in symbols_of(name, twin)}
    listing = support.run(["nm", "--extern-only", "--defined-only", ARCHIVE]).stdout
    defined = set(re.findall(r"^\w+ \w (\w+)$", listing, re.M))
    assert not wanted - defined, sorted(wanted - defined)
    others = {name for name in defined if not name.startswith(("__wrap_", "mgpu_", "cu2mgpu_", "cudaThread", "__gmon_start__"))}
    assert not others, sorted(others)


def support_table():
    titles = {"HANDLED": "Handled", "HARMLESS": "Harmless", "GATHERS": "Gathers first",
              "TURNS_OFF": "Turns splitting off"}
    rows = re.findall(r"^FUNCTION\((\w+?)(?:_v\d)?, (\w+),", TABLE.read_text(), re.M)
    text = ""
    for kind, title in titles.items():
        names = sorted({name for name, its_kind in rows if its_kind == kind})
        listing = textwrap.fill(", ".join(f"`{name}`" for name in names), 100)
        text += f"\n### {title} ({len(names)})\n\n{listing}\n"
    return text


def current_docs():
    before, mark, _ = DOCS.read_text().partition("<!-- The rest is made from the table. -->\n")
    assert mark
    return before + mark + support_table()


def test_docs_have_the_current_table():
    if os.environ.get("TEST_UPDATE"):
        DOCS.write_text(current_docs())
    assert DOCS.read_text() == current_docs(), "run TEST_UPDATE=1 make test TESTS=api.docs"


def check(devices, program, split, *arguments, env=None):
    output, report = support.run_on(devices, program, *arguments, env=env)
    assert output == "passed\n", f"on {devices} {env or ''}:\n{output}"
    for name in split if report["devices"] > 1 else []:
        rows = [row for row in report["kernels"] if row["name"].startswith(name + "(")]
        assert rows and all(row["split"] for row in rows), f"on {devices}: {rows}"
    return report


@pytest.mark.parametrize("name, split", [
    ("errors", []),
    ("copies", ["add"]),
    ("streams", ["add", "reverse"]),
    ("memory", ["add", "reverse"]),
    ("textures", ["from_rows", "from_line", "from_volume", "from_layers", "between_texels"]),
    ("capture", ["add", "reverse"]),
    ("graphs", ["add", "reverse"]),
    ("launches", ["add", "bounded"]),
    ("threads", ["add", "reverse"]),
    ("managed", ["reverse"]),
])
def test_program(folder, name, split):
    flags = ["--default-stream", "per-thread"] if name == "threads" else []
    program = support.build(PROGRAMS / f"api_{name}.cu", folder, *flags)
    for devices in ["cpu:1", "cpu:4"]:
        check(devices, program, split)
    for seed in range(3):
        check("cpu:3", program, split, env={"MGPU_SCHEDULE": str(seed)})
    # Not every GPU machine allows managed memory.
    for devices in GPU_SETS if support.has_gpu() and name != "managed" else []:
        check(devices, program, split)


def test_removed_calls_and_bad_settings(folder):
    source = Path(folder, "old.cu")
    source.write_text("""#include <cstdio>
        int main() {
          size_t size = 0;
          int failed = cudaThreadSetLimit(cudaLimitStackSize, 4096) | cudaThreadSynchronize() |
                       cudaThreadGetLimit(&size, cudaLimitStackSize) | cudaThreadExit();
          printf("%d %zu\\n", failed, size);
        }""")
    program = support.build(source, folder)
    assert support.run_on("cpu:2", program)[0] == "0 4096\n"
    for name, value in [("MGPU_DEVICES", "cpu:0"), ("MGPU_DEVICES", "63"), ("MGPU_SPLIT", "yes")]:
        done = support.run([program], env={name: value}, status=1)
        assert done.stdout == "" and done.stderr.count("\n") == 1 and name in done.stderr


def test_thrust_and_separate_compilation_turn_nothing_off(folder):
    source = Path(folder, "sum.cu")
    source.write_text("""#include <cstdio>
        #include <thrust/device_vector.h>
        #include <thrust/reduce.h>
        int main() {
          thrust::device_vector<int> values(5000, 3);
          printf("%d\\n", thrust::reduce(values.begin(), values.end()));
        }""")
    program = support.build(source, folder, "-rdc=true")
    linked = set(re.findall(r"__wrap_(\w+)", support.run(["nm", program]).stdout))
    assert not linked & {name for name, kind, _ in rows_for_this_toolkit(folder) if kind == "TURNS_OFF"}
    done = support.run([program], env={"MGPU_DEVICES": "cpu:2"})
    assert (done.stdout, done.stderr) == ("15000\n", "")


def library(folder, *prefix, name="libtriple.so"):
    path = Path(folder, name)
    support.run([*prefix, "nvcc", *SHARED, FOREIGN / "library.cu", "-o", path])
    return path


def test_shared_object_behind_the_prefix_shares_the_runtime(folder):
    path = library(folder, support.TOOL)
    linked, loaded = support.build(FOREIGN / "linked.cu", folder, path), support.build(FOREIGN / "loaded.cu", folder)
    for devices in ["cpu:4", *GPU_SETS] if support.has_gpu() else ["cpu:4"]:
        check(devices, linked, ["add", "triple"])
        check(devices, loaded, ["add_texel", "triple"], path)


def test_foreign_shared_object_sees_current_data(folder):
    if not support.has_gpu():
        pytest.skip("no GPU")
    path = library(folder)
    for devices in GPU_SETS:
        assert check(devices, support.build(FOREIGN / "linked.cu", folder, path), [])["devices"] == 1
        check(devices, support.build(FOREIGN / "loaded.cu", folder), ["add"], path)


def test_kernels_split_around_opengl(folder):
    if not support.has_gpu() or not Path("/usr/include/EGL/egl.h").exists():
        pytest.skip("no GPU, or no EGL")
    program = support.build(support.ROOT / "tests/programs/graphics.cu", folder, "-lEGL", "-lOpenGL")
    if support.run([program], status=None).returncode == 77:
        pytest.skip("OpenGL does not start")
    for devices in GPU_SETS:
        output, report = support.run_on(devices, program)
        assert output == "0 wrong, cudaSuccess\n"
        assert [row["split"] for row in report["kernels"]] == [3 * (report["devices"] > 1), 0]


def test_driver_launch_sees_current_data(folder):
    if not support.has_gpu():
        pytest.skip("no GPU")
    program = support.build(FOREIGN / "driver_launch.cu", folder)
    for devices in GPU_SETS:
        check(devices, program, ["reverse"])


def stand_in_gpus(folder):
    """The environment in which a program with a shared CUDA runtime finds three GPUs."""
    names = preprocess(folder, '#include "runtime/device/cuda/cuda.h"\n'
                       "#define SHOW(name) @ name\nCUDA_DRIVER_FUNCTIONS(SHOW) @ cuCtxCreate_v2\n")
    rest = Path(folder, "rest.c")
    rest.write_text("".join(f"__attribute__((weak)) int {name}(void) {{ return 0; }}\n"
                            for name in re.findall(r"@ (\w+)", names)))
    driver = Path(folder, "libcuda.so.1")
    support.run(["nvcc", *SHARED, "-cudart", "none", "-nodlink", "-Xlinker", "-soname=libcuda.so.1",
                 FOREIGN / "stand_in.c", rest, "-o", driver])
    return {"LD_PRELOAD": str(driver), "LD_LIBRARY_PATH": f"{support.TOOLKIT}/lib64:{support.TOOLKIT}/lib",
            "MGPU_REPORT": str(folder / "report.json")}


def launches(thread_gpu, main_gpu):
    return (f"launch of 7 on GPU {thread_gpu} with part 0\n"
            f"launch of 8 on GPU {main_gpu} with part 0\n")


def test_one_chosen_gpu_gets_every_call(folder):
    program = support.build(FOREIGN / "direct.cu", folder, "-cudart", "shared")
    done = support.run([program], env={**stand_in_gpus(folder), "MGPU_DEVICES": "2"})
    assert (done.stdout, done.stderr) == ("1 devices\n" + launches(2, 2), "")
    report = json.loads(Path(folder, "report.json").read_text())
    assert report["devices"] == 1
    assert [(row["launches"], row["split"]) for row in report["kernels"]] == [(2, 0)]


def test_no_handle_is_given_for_a_rewritten_kernel(folder):
    program = support.build(FOREIGN / "handles.cu", folder, "-cudart", "shared")
    env = stand_in_gpus(folder)
    refused = "rewritten: cudaErrorNotSupported, no handle\n"
    for devices, plain in [("0", "cudaSuccess, a handle"), ("cpu:2", "cudaErrorNotSupported, no handle")]:
        done = support.run([program], env={**env, "MGPU_DEVICES": devices})
        assert done.stdout == 2 * refused + f"left alone: {plain}\n", done
        assert len(re.findall(r"(cudaGetKernel|cudaGetFuncBySymbol) .* mark, .*--keep-signatures", done.stderr)) == 2


@pytest.mark.parametrize("cause, call", [
    ("cudaIpcOpenMemHandle", "LATER=cudaIpcOpenMemHandle(&pointer, handle, 1)"),
    ("cuInit", "LATER=cuInit(0)"),
    ("the driver API", 'FIRST=dlopen("libcuda.so.1", RTLD_NOW)'),
    ("libtriple.so", "LATER=triple_in_library(0, 0, 0)"),
    ("ncclGetUniqueId", "LATER=ncclGetUniqueId(0)"),
])
def test_splitting_is_off_from_the_start(folder, cause, call):
    env = stand_in_gpus(folder)
    Path(folder, "call.h").write_text("#define " + call.replace("=", " ", 1))
    Path(folder, "static.c").write_text("int ncclGetUniqueId(void *handle) { return !handle; }")
    inputs = {"cuInit": ["-Xlinker", env["LD_PRELOAD"]], "ncclGetUniqueId": [folder / "static.c"]}
    extra = [library(folder)] if cause == "libtriple.so" else inputs.get(cause, [])
    program = support.build(FOREIGN / "direct.cu", folder, "-cudart", "shared", "-include", folder / "call.h", *extra)
    opens = cause == "cudaIpcOpenMemHandle"
    done = support.run([program, *["call it"] * opens], env=env)
    assert done.stdout == "3 devices\n" + launches(0, 1) + "opened 42 with flags 1\n" * opens
    assert done.stderr.count("\n") == 1 and "splitting is off" in done.stderr and cause in done.stderr
    assert cause in json.loads(Path(folder, "report.json").read_text())["kernels"][0]["why_not"]
    if opens:
        done = support.run([program, "call it"], env={**env, "MGPU_DEVICES": "cpu:2"})
        assert "opened" not in done.stdout and f"do not support {cause}" in done.stderr
