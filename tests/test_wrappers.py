"""The prefix among other tools: build systems, caches, wrappers and linkers."""

import json
import os
import re
import shutil
import socket

import pytest
from support import BUILD, TOOL, TOOLKIT, need, run, run_on
from test_prefix import KERNEL, MAIN, PROGRAM, check_program, is_rewritten
from test_translator import write

WORK = KERNEL + MAIN.replace("int main()", 'extern "C" void work()') % "k<<<8, 1>>>(p)"
C_MAIN = "void work(void);\nint main(void) { work(); }"
FORTRAN_MAIN = "program app\ninterface\nsubroutine work() bind(c)\nend subroutine\nend interface\ncall work()\nend\n"
CUDART = [f"-L{TOOLKIT}/lib64", "-lcudart_static", "-lstdc++"]
SHARED = ["-shared", "-Xcompiler", "-fPIC"]


def on_path(*folders):
    return {"PATH": ":".join([*map(str, folders), f"{BUILD}/bin", os.environ["PATH"]])}


def script(path, text):
    write(path.parent, {path.name: "#!/bin/sh\n" + text})
    path.chmod(0o755)


@pytest.mark.parametrize("recipe, needed", [
    (f"{TOOLKIT}/bin/nvcc app.cu -o app", "make"),
    ("./project-cc app.cu -o app", "make"),
    ("OMPI_CXX=nvcc MPICH_CXX=nvcc mpicxx app.cu -o app", "mpicxx"),
    (f"nvcc -c app.cu && mpicxx app.o {' '.join(CUDART)} -o app", "mpicxx"),
    ("cu2mgpu nvcc -c app.cu && cu2mgpu make -f /dev/null CC=nvcc app", "make"),
])
def test_a_build_is_followed_however_it_runs_nvcc(folder, recipe, needed):
    need(needed)
    write(folder, {"app.cu": PROGRAM, "Makefile": f"all:\n\t{recipe}\n"})
    script(folder / "project-cc", f'exec {TOOLKIT}/bin/nvcc -O1 "$@"')
    assert not run([TOOL, "make"], cwd=folder, env=on_path()).stderr
    assert is_rewritten(folder / "app")
    check_program(folder / "app")


def test_options_reach_the_compilers_of_a_build(folder):
    write(folder, {"app.cu": PROGRAM})
    run([TOOL, "--keep-signatures", "sh", "-c", "nvcc app.cu -o app"], cwd=folder)
    assert not is_rewritten(folder / "app")
    check_program(folder / "app")


def test_a_build_may_run_a_sanitized_program(folder):
    write(folder, {"test.c": "int main(void) { return 3; }"})
    run([TOOL, "sh", "-c", "gcc -fsanitize=address test.c && ./a.out"], cwd=folder, status=3)


def test_a_plain_build_that_is_up_to_date_is_pointed_out(folder):
    write(folder, {"app.cu": PROGRAM, "Makefile": "app:\n\tnvcc app.cu -o app\n"})
    run(["make"], cwd=folder)
    assert "./app has no runtime" in run([TOOL, "make"], cwd=folder).stderr
    assert not run([TOOL, "make", "-B"], cwd=folder).stderr
    assert not run([TOOL, "make"], cwd=folder).stderr


def test_a_link_without_the_prefix_says_so(folder):
    """Even where nothing was translated."""
    write(folder, {"system/app.h": PROGRAM, "app.cu": "#include <app.h>"})
    run([TOOL, "nvcc", "-isystem", "system", "-c", "app.cu"], cwd=folder)
    assert "put_cu2mgpu_before_the_link_command" in run(["g++", "app.o", *CUDART], cwd=folder, status=1).stderr


def test_an_object_without_ptx_is_pointed_out(folder):
    write(folder, {"app.cu": PROGRAM})
    run(["nvcc", "-gencode", "arch=compute_90,code=sm_90", "-c", "app.cu"], cwd=folder)
    warnings = run([TOOL, "nvcc", "app.o"], cwd=folder).stderr
    assert warnings.startswith("cu2mgpu: warning: app.o has no PTX") and warnings.count("\n") == 1


@pytest.fixture
def cache_settings(folder):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    env = {**on_path(), "CCACHE_DIR": str(folder / "cache"), "SCCACHE_DIR": str(folder / "cache"),
           "SCCACHE_SERVER_PORT": str(port)}
    yield env
    if shutil.which("sccache"):
        run(["sccache", "--stop-server"], env=env, status=None)


def hits(cache, env):
    if cache == "sccache":
        stats = json.loads(run(["sccache", "--show-stats", "--stats-format=json"], env=env).stdout)
        return sum(stats["stats"]["cache_hits"]["counts"].values())
    return sum(map(int, re.findall(r"_cache_hit\t(\d+)", run(["ccache", "--print-stats"], env=env).stdout)))


@pytest.mark.parametrize("line", [
    "cu2mgpu ccache nvcc", "ccache cu2mgpu nvcc", "PATH=$PWD/links:$PATH cu2mgpu nvcc",
    "cu2mgpu env PATH=$PWD/links:$PATH nvcc", "cu2mgpu env ccache nvcc", "cu2mgpu ccache ./project-cc",
    "cu2mgpu sccache nvcc", "cu2mgpu env sccache nvcc", "sccache cu2mgpu nvcc",
])
def test_a_cache_is_hit_and_keeps_plain_objects_apart(folder, cache_settings, line):
    cache = "sccache" if "sccache" in line else "ccache"
    need(cache)
    write(folder, {"app.cu": PROGRAM})
    script(folder / "project-cc", 'exec nvcc "$@"')
    os.utime(folder / "app.cu", (1e9, 1e9))  # ccache passes over a file that is new
    (folder / "links").mkdir()
    for name in ("nvcc", "gcc", "g++"):
        (folder / "links" / name).symlink_to(shutil.which(cache))

    def compiled(command):
        (folder / "app.o").unlink(missing_ok=True)
        run(["sh", "-c", f"{command} -c app.cu -o app.o"], cwd=folder, env=cache_settings, timeout=60)
        return is_rewritten(folder / "app.o"), hits(cache, cache_settings)

    assert compiled(line.replace("cu2mgpu ", "")) == (False, 0)
    assert compiled(line) == (True, 0)
    assert compiled(line) == (True, 1)
    run([TOOL, "nvcc", "app.o", "-o", "app"], cwd=folder)
    check_program(folder / "app")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_each_linker_links_without_a_warning(folder, linker):
    need(f"ld.{linker}")
    write(folder, {"work.cu": WORK, "main.c": C_MAIN})
    run([TOOL, "nvcc", "-c", "-Xcompiler", "-fPIC", "work.cu"], cwd=folder)
    gcc = [TOOL, "gcc", f"-fuse-ld={linker}", "-Wl,--fatal-warnings,--as-needed,--gc-sections,-z,defs"]
    dynamic = [f"-L{TOOLKIT}/lib64", f"-Wl,-rpath,{TOOLKIT}/lib64", "-lcudart", "-lstdc++"]
    run([*gcc, "-shared", "-Wl,-Bsymbolic", "work.o", *CUDART, "-o", "libwork.so"], cwd=folder)
    for inputs in (["work.o", *CUDART], ["work.o", *dynamic], [folder / "libwork.so"],
                   [folder / "libwork.so", *CUDART], ["work.o", f"{TOOLKIT}/lib64/libcudart_static.a", "-lstdc++"]):
        assert not run([*gcc, "main.c", *inputs, "-x", "c", "/dev/null", "-o", "app"], cwd=folder).stderr
        check_program(folder / "app")


COUNTER = """#include <stdio.h>
int __real_cudaMalloc(void **, size_t);
int __wrap_cudaMalloc(void **pointer, size_t bytes) {
  printf("%zu bytes\\n", bytes);
  return __real_cudaMalloc(pointer, bytes);
}"""


@pytest.mark.parametrize("line", [
    "cu2mgpu nvcc work.cu main.c count.c -Xlinker --wrap=cudaMalloc",
    "gcc -c count.c && ar rc libcount.a count.o && cu2mgpu nvcc -c work.cu && "
    f"cu2mgpu gcc main.c work.o -L. -lcount -Wl,-wrap,cudaMalloc {' '.join(CUDART)}",
    f"cu2mgpu nvcc {' '.join(SHARED)} work.cu count.c -Xlinker --wrap=cudaMalloc -o w.so && gcc main.c $PWD/w.so",
])
def test_a_programs_own_wrapper_is_kept(folder, line):
    write(folder, {"work.cu": WORK, "main.c": C_MAIN, "count.c": COUNTER})
    run(["sh", "-c", line], cwd=folder, env=on_path())
    check_program(folder / "a.out", "32 bytes\n15 0\n")


CMAKE_TARGETS = "".join(f"""
    add_library({kind} {kind} work.cu)
    add_executable(c_{kind} main.c)
    add_executable(fortran_{kind} main.f90)
    target_link_libraries(c_{kind} {kind})
    target_link_libraries(fortran_{kind} {kind})
    """ for kind in ("STATIC", "OBJECT", "SHARED")) + """
    set_target_properties(STATIC PROPERTIES POSITION_INDEPENDENT_CODE ON)
    add_library(outer SHARED outer.c)
    target_link_libraries(outer PRIVATE STATIC)
    add_executable(c_outer main.c)
    target_link_libraries(c_outer outer)
    """


@pytest.mark.parametrize("way", ["package", "prefix"])
def test_cmake_with_any_mix_of_targets(folder, way):
    need("cmake", "ninja", "gfortran")
    translated = "find_package(cu2mgpu REQUIRED)\n" + "".join(
        f"cu2mgpu_translate({kind})\n" for kind in ("STATIC", "OBJECT", "SHARED"))
    write(folder, {"work.cu": WORK, "main.c": C_MAIN, "main.f90": FORTRAN_MAIN,
                   "outer.c": "void work(void);\nvoid (*keep)(void) = work;",
                   "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(mix C Fortran CUDA)\n"
                   + re.sub(r"\b(STATIC|OBJECT|SHARED)\b(?! (work|outer)\.c)", r"lib\1",
                            CMAKE_TARGETS + translated * (way == "package"))})
    cmake = [TOOL] * (way == "prefix") + ["cmake"]
    run([*cmake, "-G", "Ninja", "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=90-real"], cwd=folder, env=on_path())
    built = run([*cmake, "--build", "build"], cwd=folder)
    assert "warning" not in built.stdout + built.stderr
    programs = [*folder.glob("build/c_*"), *folder.glob("build/fortran_*")]
    assert len(programs) == 7
    for program in programs:
        check_program(program)


@pytest.mark.parametrize("way", ["native file", "prefix"])
def test_meson(folder, way):
    need("meson", "ninja")
    write(folder, {"work.cu": WORK, "main.c": C_MAIN, "meson.build": """project('mix', 'c', 'cpp', 'cuda')
        executable('static', 'main.c', link_with: static_library('a', 'work.cu'))
        executable('shared', 'main.c', link_with: shared_library('b', 'work.cu'))""",
                   "cu2mgpu.ini": "[binaries]\nc = ['cu2mgpu', 'cc']\ncpp = ['cu2mgpu', 'c++']\ncuda = ['cu2mgpu', 'nvcc']"})
    env = {**on_path(), "CCACHE_DISABLE": "1"}
    run([TOOL] * (way == "prefix") + ["meson", "setup", "build", *["--native-file=cu2mgpu.ini"] * (way == "native file")], cwd=folder, env=env)
    run([TOOL] * (way == "prefix") + ["ninja", "-C", "build"], cwd=folder, env=env)
    check_program(folder / "build/static")
    check_program(folder / "build/shared")


def test_clang_embeds_ptx(folder):
    write(folder, {"app.cu": PROGRAM})
    flags = [f"--cuda-path={TOOLKIT}", "--cuda-gpu-arch=sm_80", "-Wno-unknown-cuda-version",
             "--no-cuda-include-ptx=all", "app.cu", *CUDART, "-o", "app"]
    need("clang++")
    if run(["clang++", *flags], cwd=folder, status=None).returncode:
        pytest.skip("clang++ does not know this toolkit")
    run([TOOL, "clang++", *flags], cwd=folder)
    check_program(folder / "app")


def test_a_source_on_standard_input_is_compiled_whole(folder):
    write(folder, {"app.cu": PROGRAM})
    run(["sh", "-c", "cat app.cu | cu2mgpu nvcc -gencode arch=compute_90,code=sm_90 -x cu - -o app"], cwd=folder, env=on_path())
    assert run_on("cpu:4", folder / "app")[1]["kernels"][0]["split"] == 1


@pytest.mark.parametrize("flags", ["-lineinfo", "-G -g", "-Xcompiler --coverage"])
def test_objects_are_repeatable_and_name_no_copy(folder, flags):
    write(folder, {"k.cuh": "namespace {" + KERNEL + "}", "app.cu": '#include "k.cuh"' + MAIN % "k<<<8, 1>>>(p)"})
    (folder / "temporary").mkdir()
    objects = []
    for _ in range(2):
        run([TOOL, "nvcc", "--frandom-seed=1", "-objtemp", *flags.split(), "-c", "app.cu"], cwd=folder,
            env={"TMPDIR": str(folder / "temporary")})
        objects.append((folder / "app.o").read_bytes())
    assert is_rewritten(folder / "app.o") and (objects[0] == objects[1] or "coverage" in flags)
    assert not [path for path in folder.glob("app.*") if b"/temporary/" in path.read_bytes()]


@pytest.mark.parametrize("flags", ["-Ione -Itwo -isystem one", "-Ione -Xcompiler -iquote,two", "-Xcompiler -Itwo -Ione"])
def test_the_compiler_chooses_the_header(folder, flags):
    write(folder, {"one/k.h": KERNEL.replace("+= ", "+= 100 + "), "two/k.h": KERNEL,
                   "app.cu": '#include "k.h"' + MAIN % "k<<<8, 1>>>(p)"})
    chosen = run(["nvcc", "-M", *flags.split(), "app.cu"], cwd=folder).stdout
    run([TOOL, "nvcc", *flags.split(), "app.cu", "-o", "app"], cwd=folder)
    check_program(folder / "app", "115 0\n" if "one/k.h" in chosen else "15 0\n")
