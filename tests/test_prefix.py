"""cu2mgpu before nvcc and other compilers: the commands that it runs, and what comes of them."""

import os
import re
import signal
import subprocess
import time

import pytest
from support import BUILD, TOOL, run, run_on
from test_translator import write

KERNEL = "__global__ void k(int *p) { p[blockIdx.x] += blockIdx.x + gridDim.x; }\n"
MAIN = """
extern "C" int printf(const char *, ...);
int main() {
  int *p, last;
  cudaMalloc(&p, 32);
  cudaMemset(p, 0, 32);
  %s;
  cudaMemcpy(&last, p + 7, 4, cudaMemcpyDeviceToHost);
  printf("%%d %%d\\n", last, cudaGetLastError());
}
"""
PROGRAM = KERNEL + MAIN % "k<<<8, 1>>>(p)"


def commands_of(folder, line, env=None):
    """Runs the prefix before a stand-in compiler, and returns the arguments of each of its runs."""
    name = line.split()[0]
    write(folder, {"a.cu": KERNEL, "b.cu": "", "c.cpp": KERNEL, "old.c": "int f() { return cudaThreadExit(); }",
                   "outer": "-DX --options-file inner", "inner": '"a.cu"', "libs": "-l cudart",
                   f"bin/{name}": '#!/bin/sh\necho "$@"'})
    (folder / "bin" / name).chmod(0o755)
    settings = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TMPDIR": str(folder), **(env or {})}
    printed = run([TOOL, *line.split()], cwd=folder, env=settings).stdout
    assert not list(folder.glob("cu2mgpu-*")), "the temporary folder is still there"
    printed = re.sub(r"(-Xlinker )?@\S+ .*libmgpu\.a .*(=\S+/exports)", "RUNTIME", printed).replace(str(BUILD.resolve()), "BUILD")
    printed = re.sub(r"-DCU2MGPU_TRANSLATION_\w+", "TRANSLATED", printed)
    return re.sub(r"\S*/cu2mgpu-\w{6}/", "T/", printed).splitlines()


@pytest.mark.parametrize("line, wanted", [
    ("nvcc -c a.cu", ["-c a.cu TRANSLATED"]),
    ("nvcc -dc a.cu b.cu x.cpp -odir d", ["-dc -odir d a.cu TRANSLATED", "-dc -odir d b.cu", "-dc x.cpp -odir d"]),
    ("nvcc a.cu x.o -o=app -lm", ["-lm -c a.cu -o T/0/a.o TRANSLATED", "T/0/a.o x.o -o=app -lm RUNTIME"]),
    ("nvcc c.cpp -x cu", ["-x cu -c c.cpp -o T/0/c.o TRANSLATED", "T/0/c.o RUNTIME"]),
    ("nvcc -lib a.cu -o l.a", ["-c a.cu -o T/0/a.o TRANSLATED", "-lib T/0/a.o -o l.a"]),
    ("nvcc -c -lineinfo -Xptxas -v -diag-suppress 1407 -D=Q --new-flag -MT b.cu a.cu -oa.obj",
     ["-c -lineinfo -Xptxas -v -diag-suppress 1407 -D=Q --new-flag -MT b.cu a.cu -oa.obj TRANSLATED"]),
    ("nvcc -c a.cu -Xcompiler -Wall,-Ifirst", ["-c -Xcompiler -Wall,-Ifirst a.cu TRANSLATED"]),
    ("nvcc -c -optf outer", ["-c -optf outer"]),
    ("nvcc -ptx a.cu", ["-ptx a.cu"]),
    ("nvcc -M a.cu", ["-M a.cu"]),
    ("nvcc -dlink x.o", ["-dlink x.o"]),
    ("nvcc --version", ["--version"]),
    ("nvcc -v CMakeCUDACompilerId.cu", ["-v CMakeCUDACompilerId.cu"]),
    ("g++ x.o -o app", ["x.o -o app"]),
    ("g++ -c c.cpp -lcudart", ["-c c.cpp -lcudart"]),
    ("gcc -Ix -c old.c", ["-IBUILD/include/cu2mgpu -Ix -c old.c"]),
    ("gfortran x.o -lcudart", ["x.o -lcudart RUNTIME -Xlinker -lcudart"]),
    ("clang++ x.o /cuda/libcudart_static.a", ["x.o /cuda/libcudart_static.a RUNTIME -Xlinker /cuda/libcudart_static.a"]),
    ("clang++-19 -c a.cu", ["-c a.cu --cuda-include-ptx=all"]),
    ("clang++ -c -x c++ a.cu", ["-c -x c++ a.cu"]),
    ("g++ x.o @libs", ["x.o RUNTIME"]),
    ("g++ x.o -lmgpu -lcudart", ["x.o -lmgpu -lcudart"]),
    ("g++ x.o -lcublas -lz -lcudart -o libcufft_user.so",
     ["x.o -lcublas -lz -lcudart -o libcufft_user.so RUNTIME -Xlinker -lcublas -Xlinker -lcudart"]),
    ("make LIBS=-lcudart", ["LIBS=-lcudart"]),
    ("ccache nvcc -c a.cu", ["nvcc -c a.cu TRANSLATED"]),
])
def test_commands(folder, line, wanted):
    got = commands_of(folder, line)
    assert got == wanted, got


def test_reads_flags_from_the_environment(folder):
    assert commands_of(folder, "nvcc a.cu", {"NVCC_APPEND_FLAGS": "-ptx"}) == ["a.cu"]


def test_cleans_up_when_interrupted(folder):
    write(folder, {"a.cu": KERNEL, "nvcc": "#!/bin/sh\ntouch started\nexec sleep 600"})
    (folder / "nvcc").chmod(0o755)
    with subprocess.Popen([TOOL, "./nvcc", "-c", "a.cu"], cwd=folder, env={**os.environ, "TMPDIR": str(folder)}) as child:
        while child.poll() is None and not (folder / "started").exists():
            time.sleep(0.05)
        child.terminate()
        assert child.wait(60) == -signal.SIGTERM
    assert not list(folder.glob("cu2mgpu-*"))


def check_program(program, output="15 0\n"):
    printed, report = run_on("cpu:4", program)
    assert printed == output, printed
    assert report["kernels"] and all(row["split"] == row["launches"] for row in report["kernels"]), report


def is_rewritten(path):
    return bool(re.search(rb"_Z\w+9mgpu_part", path.read_bytes()))


def test_names_and_lines_stay_the_users(folder):
    """Also: spaces and commas in paths, nested options files, -G, and the dependency file."""
    where = 'const char *%s = __FILE__; int %s_line = __LINE__;\n'
    write(folder, {
        "my src/app.cu": '#include "../near.h"\n#include <far.cuh>\n' + where % ("own", "own") + MAIN % (
            'k<<<8,\n1>>>(p); printf("%s:%d %s:%d %s:%d %d ", own, own_line, near, near_line, far, far_line, __LINE__)'),
        "near.h": where % ("near", "near"), "my inc/far.cuh": KERNEL + where % ("far", "far"),
        "outer": "--options-file inner", "inner": '-I"my inc" -G -g'})
    run([TOOL, "nvcc", "-optf", "outer", "-MMD", "-MP", "-c", "my src/app.cu", "-o", "a,pp.o"], cwd=folder)
    (folder / "a,pp.o").rename(folder / "app.o")
    run([TOOL, "nvcc", "app.o", "-o", "app"], cwd=folder)
    assert is_rewritten(folder / "app.o")
    check_program(folder / "app", "my src/app.cu:3 my src/../near.h:1 my inc/far.cuh:2 11 15 0\n")

    rules = (folder / "a,pp.d").read_text()
    assert "cu2mgpu-" not in rules.replace(str(folder), "").replace(str(BUILD), ""), rules
    assert rules.startswith("a,pp.o : my\\ src/app.cu") and "app.cu:" not in rules
    assert "\nmy\\ src/../near.h:" in rules and "\nmy\\ inc/far.cuh:" in rules
    lines = run(["objdump", "--dwarf=decodedline", "--wide", "app.o"], cwd=folder).stdout
    assert re.search(r"^app\.cu +8 ", lines, re.M) and "far.mgpu" not in lines


def test_errors_are_those_of_the_original(folder):
    write(folder, {"app.cu": '#include "k.cuh"', "k.cuh": "\n__global__ void k(int *p) { p[blockIdx.x] = nope; }"})
    ours, plain = (run([*prefix, "nvcc", "-c", "app.cu"], cwd=folder, status=None) for prefix in ([TOOL], []))
    assert "k.cuh(2): error" in ours.stderr
    assert (ours.returncode, ours.stderr) == (plain.returncode, plain.stderr)


def test_compiles_the_original_as_a_last_resort(folder):
    write(folder, {"app.cu": "#define PASTE(a, b) a##b\n" + PROGRAM.replace(" k", " kernel")
                             + "void (*pointer)(int *) = PASTE(ker, nel);"})
    warning = run([TOOL, "nvcc", "app.cu", "-o", "app"], cwd=folder).stderr
    assert warning.startswith("cu2mgpu: warning: compiled app.cu untranslated") and warning.count("\n") == 1
    check_program(folder / "app")
    assert not run([TOOL, "--keep-signatures", "nvcc", "-c", "app.cu"], cwd=folder).stderr


def test_grid_of_an_unseen_header_is_not_shadowed(folder):
    write(folder, {"system/own.h": "namespace own { __constant__ dim3 gridDim; }",
                   "app.cu": "#include <own.h>\nnamespace own {" + KERNEL + "}"})
    assert "untranslated" in run([TOOL, "nvcc", "-isystem", "system", "-c", "app.cu"], cwd=folder).stderr
    assert not is_rewritten(folder / "app.o")


@pytest.mark.parametrize("closure", ["[=] { return UNSEEN; }", "[&] { return UNSEEN; }", "LAMBDA { return blockIdx.x + gridDim.x; }"])
def test_no_lambda_captures_the_grid(folder, closure):
    """The lambda is made by a launch of one block, and must answer for the block that calls it."""
    write(folder, {"system/hidden.h": "#define UNSEEN (blockIdx.x + gridDim.x)\n#define LAMBDA [=]", "app.cu": """
        #include <hidden.h>
        template <class F> __device__ void keep_or_call(F f, int *p, char *kept) {
          if (gridDim.x == 1) memcpy(kept, &f, sizeof f);
          else p[blockIdx.x] = (*(F *)kept)();
        }
        __global__ void k(int *p, char *kept) { keep_or_call(%s, p, kept); }
        """ % closure + MAIN % "char *kept; cudaMalloc(&kept, 64); k<<<1, 1>>>(p, kept); k<<<8, 1>>>(p, kept)"})
    assert "untranslated" in run([TOOL, "nvcc", "-isystem", "system", "app.cu", "-o", "app"], cwd=folder).stderr
    assert run_on("cpu:4", folder / "app")[0] == "15 0\n"


@pytest.mark.parametrize("words", ["app.cu -o app.cu", "-c app.cu -o ./app.cu"])
def test_never_writes_over_a_source(folder, words):
    write(folder, {"app.cu": PROGRAM})
    assert "over the source" in run([TOOL, "nvcc", *words.split()], cwd=folder, status=1).stderr
    assert (folder / "app.cu").read_text() == PROGRAM


def test_a_kept_translation_still_builds(folder):
    """This text is what version 0.1.0 wrote. Users keep such files, so it must never be updated."""
    write(folder, {"app.cu": """#include <mgpu.h>
        #include <mgpu_calls.h>
        #line 1 "kept.cu"
        #define unused 0
        extern "C" int printf(const char *, ...);
        __global__ void k(int *p, mgpu_part mgpu_ = {}) { MGPU_OFFSET_BLOCKS(mgpu_); p[blockIdx.x] = blockIdx.x + gridDim.x; }
        int main() {
          int *p, last;
          cudaDeviceProp device;
          mgpuGetDeviceProperties(&device, 0);
          mgpuMalloc(&p, 32);
          MGPU_FOR_EACH_DEVICE(k<<<8, 1>>>(p));
          mgpuThreadSynchronize();
          mgpuMemcpy(&last, p + 7, 4, cudaMemcpyDeviceToHost);
          printf("%d %d\\n", last, mgpuGetLastError());
        }"""})
    flags = run([TOOL, "--cflags", "--libs"]).stdout.split()
    run(["nvcc", "app.cu", *flags, "-o", "app"], cwd=folder)
    check_program(folder / "app")


def test_links_with_a_caller_that_has_the_old_signature(folder):
    write(folder, {"kernels.cu": KERNEL + "__global__ void none() {}\n"
                                 'extern "C" __global__ void c(int *p) { p[blockIdx.x] *= gridDim.x; }',
                   "caller.cu": '__global__ void k(int *), none(); extern "C" __global__ void c(int *);' + MAIN % (
                       "void *arguments[] = {&p}; k<<<8, 1>>>(p); none<<<8, 1>>>(); c<<<8, 1>>>(p);"
                       "cudaLaunchKernel(k, 8, 1, arguments)")})
    run([TOOL, "nvcc", "-c", "kernels.cu"], cwd=folder)
    run(["nvcc", "-c", "caller.cu"], cwd=folder)
    run([TOOL, "nvcc", "caller.o", "kernels.o", "-o", "app"], cwd=folder)
    assert is_rewritten(folder / "kernels.o")
    check_program(folder / "app", "135 0\n")


def test_every_way_to_read_the_grid_agrees(folder):
    write(folder, {"system/index.h": "#define UNSEEN (blockIdx.x + gridDim.x)", "app.cu": """
        #include <index.h>
        __device__ int by_default(int i = blockIdx.x + gridDim.x) { return i; }
        struct Member { int i = blockIdx.x + gridDim.x; };
        #define ADD(value) p[blockIdx.x] += (value)
        __global__ void global(int *p) { ADD(::blockIdx.x + ::gridDim.x); }
        __global__ void defaulted(int *p) { ADD(by_default()); }
        __global__ void member(int *p) { ADD(Member().i); }
        __global__ void unseen(int *p) { ADD(UNSEEN); }
        __global__ void captureless(int *p) { ADD([] { return blockIdx.x + gridDim.x; }()); }
        __global__ void parameter(int *p, dim3 gridDim) { ADD(blockIdx.x + gridDim.x); }
        __global__ void inner(int *p) { int i = blockIdx.x; { dim3 blockIdx(8); p[i] += i + blockIdx.x; } }
        __global__ void overload(int *p, int);
        #ifdef NEVER
        __global__ void overload(int *p, float) { ADD(1000);
        #else
        __global__ void overload(int *p, float) { ADD(blockIdx.x);
        #endif
          ADD(gridDim.x);
        }
        __global__ void overload(int *p, int) { ADD(1000); }
        """ + MAIN % ("".join(f"{name}<<<8, 1>>>(p);" for name in "global defaulted member unseen captureless inner".split())
                      + "parameter<<<8, 1>>>(p, 8); overload<<<8, 1>>>(p, 1.f)")})
    assert not run([TOOL, "nvcc", "-isystem", "system", "app.cu", "-o", "app"], cwd=folder).stderr
    assert is_rewritten(folder / "app")
    check_program(folder / "app", f"{8 * 15} 0\n")


def test_supplies_the_removed_calls(folder):
    write(folder, {"app.cu": 'extern "C" int leave(void);\n' + KERNEL + MAIN % "k<<<8, 1>>>(p); cudaThreadSynchronize()"
                             + "int (*keep)(void) = leave;",
                   "leave.c": "#include <cuda_runtime_api.h>\nint leave(void) { return cudaThreadExit(); }"})
    run([TOOL, "nvcc", "-Xcompiler", "-Werror=implicit-function-declaration", "app.cu", "leave.c", "-o", "app"],
        cwd=folder)
    check_program(folder / "app")


@pytest.mark.parametrize("flags, targets, rewrites", [
    ("-gencode arch=compute_90,code=sm_90", ["90"], True),
    ("-arch=compute_80 -code=sm_80,sm_86", ["80"], True),
    ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]", ["80", "90"], True),
    ("-gencode arch=compute_80,code=compute_80 -gencode arch=compute_90a,code=sm_90a", ["80", "90a"], True),
    ("-gencode arch=compute_80,code=compute_80 -gencode arch=compute_90,code=sm_90", ["80"], False),
    ("-gencode arch=compute_90,code=lto_90 -rdc=true", [], False),
])
def test_embeds_ptx(folder, flags, targets, rewrites):
    write(folder, {"a.cu": KERNEL})
    run([TOOL, "nvcc", "-c", "--no-compress", "a.cu", *flags.split()], cwd=folder)
    assert sorted(re.findall(r"\.target sm_(\w+)", (folder / "a.o").read_text("latin-1"))) == targets
    assert is_rewritten(folder / "a.o") == rewrites


def test_offsets_change_nothing_else_in_the_ptx(folder):
    write(folder, {"a.cu": """__global__ void k(float *p, int n) {
                                for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
                                  p[i] = p[i] * p[i + n] + 1 / p[i + 2 * n];
                              }"""})
    run([TOOL, "a.cu", "-o", "b.cu"], cwd=folder)
    flags = run([TOOL, "--cflags"]).stdout.split()
    plain, ours = (run(["nvcc", *flags, "-ptx", name, "-o", "-"], cwd=folder).stdout for name in ("a.cu", "b.cu"))
    assert ".reg .b32 mgpu_part_v1;" in ours
    assert re.findall(r"(\w+), %(n?ctaid\.\w)", ours) == [("mgpu_grid_v1", "ctaid.x"), ("mgpu_grid_v1", "nctaid.x")]
    floating = re.compile(r"^\s*(\S+\.f32)\s", re.M)
    assert floating.findall(ours) == floating.findall(plain)


def test_device_code_launches_a_kernel_of_another_file(folder):
    write(folder, {"k.h": "__global__ void k(int *p);", "child.cu": '#include "k.h"\n' + KERNEL,
                   "parent.cu": '#include "k.h"\n__global__ void parent(int *p) { k<<<8, 1>>>(p); }\nint main() {}'})
    assert not run([TOOL, "nvcc", "-rdc=true", "parent.cu", "child.cu"], cwd=folder).stderr
