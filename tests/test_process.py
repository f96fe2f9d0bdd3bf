"""The runtime as a guest in a process: with no GPU, under limits, and among libraries that come and go."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import support
import test_api

DEVICE_SETS = ["cpu:4", *(["0,0,0", "lanes:4"] if support.has_gpu() else [])]


def built(folder, text, *flags):
    source = Path(folder, "program.cu")
    source.write_text("#include <cstdio>\n#include <cstdlib>\n" + text)
    return support.build(source, folder, *flags)


def test_without_a_gpu_it_behaves_as_the_original(folder):
    program = built(folder, """__global__ void nothing() {}
        int main() {
          int count = -1, status = cudaGetDeviceCount(&count);
          nothing<<<2, 1>>>();
          printf("%d %d %d\\n", status, count, cudaGetLastError());
        }""")
    support.run(["nvcc", "program.cu", "-o", "original"], cwd=folder)
    ours, original = (support.run([each], env={"CUDA_VISIBLE_DEVICES": ""}) for each in (program, folder / "original"))
    assert (ours.stdout, ours.stderr) == (original.stdout, "")
    assert not ours.stdout.startswith("0 ")


def test_a_limit_on_addresses_leaves_the_host_most_of_them(folder):
    if support.sanitizers.FLAGS:
        pytest.skip("sanitizers need more addresses than any limit leaves")
    program = built(folder, """#include <sys/mman.h>
        int main(int, char **argv) {
          void *device;
          if (cudaMalloc(&device, 512 << 20)) return puts("no device memory");
          void *host = mmap(nullptr, atol(argv[1]) << 29, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          puts(host != MAP_FAILED ? "right" : "no host memory");
        }""")
    for gib in (12, 18, 34, 130, 258, 530):
        command = ["sh", "-c", f'ulimit -v {gib << 20} && exec "$0" {gib}', program]
        assert support.run(command, env={"MGPU_DEVICES": "cpu:4"}).stdout == "right\n", gib


@pytest.mark.parametrize("host", ["without the runtime", "with the runtime"])
def test_a_plug_in_that_is_rebuilt_runs_its_new_code(folder, host):
    for version in (1, 2):
        support.run([support.TOOL, "nvcc", *test_api.SHARED, f"-DVERSION={version}", test_api.FOREIGN / "plug_in.cu",
                     "-o", folder / f"version{version}"])
    compiler = [support.TOOL, "nvcc"] if host == "with the runtime" else ["g++", "-pthread", "-x", "c++"]
    support.run([*compiler, test_api.FOREIGN / "reloader.cu", "-o", folder / "host"])
    for devices in DEVICE_SETS + ["0"] * support.has_gpu():
        builds = [shutil.copy(folder / f"version{version}", folder / f"build{i}") for i, version in enumerate((1, 2, 1))]
        done = support.run([folder / "host", *builds], cwd=folder, env={"MGPU_DEVICES": devices, "MGPU_SPLIT": "always"})
        assert (done.stdout, done.stderr) == ("1\n2\n1\n", ""), devices


def test_a_library_is_noticed_at_once_whoever_loads_it(folder):
    Path(folder, "loader.c").write_text("#include <dlfcn.h>\nvoid *load(const char *name) { return dlopen(name, RTLD_NOW); }")
    support.run(["cc", "-shared", "-fPIC", "loader.c", "-o", "libloader.so"], cwd=folder)
    program = built(folder, """extern "C" void *load(const char *name);
        int main(int, char **argv) {
          cudaFree(nullptr);
          fputs(load(argv[1]) ? "loaded\\n" : "not loaded\\n", stderr);
        }""", folder / "libloader.so")
    foreign, translated = test_api.library(folder), test_api.library(folder, support.TOOL, name="libours.so")
    for devices in DEVICE_SETS:
        notice, last = support.run([program, foreign], env={"MGPU_DEVICES": devices}).stderr.splitlines()
        assert foreign.name in notice and last == "loaded"
        assert support.run([program, translated], env={"MGPU_DEVICES": devices}).stderr == "loaded\n"


PAIR = """
import _ctypes, ctypes, os
def load(name):
    library = ctypes.CDLL(name)
    library.make.restype = ctypes.c_void_p
    return library
user = load("./user.so")
for build in ("first.so", "second.so"):
    os.rename(build, "maker.so")
    maker = load("./maker.so")
    print(user.use(ctypes.c_void_p(maker.make())))
    _ctypes.dlclose(maker._handle)
"""


def test_libraries_share_a_runtime_and_one_can_be_rebuilt(folder):
    Path(folder, "pair.cu").write_text("""
        static __global__ void add(int *p) { p[blockIdx.x] += VERSION; }
        extern "C" int *make() {
          int *p;
          cudaMalloc(&p, 32), cudaMemset(p, 0, 32);
          add<<<8, 1>>>(p);
          return p;
        }
        extern "C" int use(int *p) {
          int last = -1;
          add<<<8, 1>>>(p);
          cudaMemcpy(&last, p + 7, 4, cudaMemcpyDeviceToHost);
          return last;
        }""")
    for version in (10, 1, 2):
        support.run([support.TOOL, "nvcc", *test_api.SHARED, f"-DVERSION={version}", "pair.cu", "-o", str(version)], cwd=folder)
    if support.sanitizers.FLAGS:
        pytest.skip("Python has no sanitizer")
    for devices in DEVICE_SETS + ["0"] * support.has_gpu():
        for version, name in (("10", "user.so"), ("1", "first.so"), ("2", "second.so")):
            shutil.copy(folder / version, folder / name)
        env = {"MGPU_DEVICES": devices, "MGPU_SPLIT": "always", "MGPU_REPORT": "report.json"}
        done = support.run([sys.executable, "-c", PAIR], cwd=folder, env=env)
        assert (done.stdout, done.stderr) == ("11\n12\n", ""), devices
        rows = json.loads(Path(folder, "report.json").read_text())["kernels"]
        assert sum(row["split"] for row in rows) == 4 * (devices != "0")


def test_a_forked_child_leaves_quietly_and_signals_reach_the_program(folder):
    if support.sanitizers.FLAGS:
        pytest.skip("the sanitizers' own locks do not survive a fork")
    program = built(folder, """#include <csignal>
        #include <sys/wait.h>
        #include <unistd.h>
        __global__ void slow(unsigned *out, int steps) {
          unsigned x = threadIdx.x;
          for (int i = 0; i < steps; i++) x = x * x + i;
          out[blockIdx.x * blockDim.x + threadIdx.x] = x;
        }
        int main() {
          unsigned *out;
          int failures = cudaMalloc(&out, 1024), status;
          for (int i = 0; i < 100; i++) {
            slow<<<8, 32>>>(out, i ? 10 : 100000);
            if (!fork()) alarm(20), exit(0);
            failures += wait(&status) < 0 || status || cudaDeviceSynchronize();
          }
          sigset_t set; // a thread that had left this open would die of it
          sigemptyset(&set), sigaddset(&set, SIGUSR1), pthread_sigmask(SIG_BLOCK, &set, nullptr);
          kill(getpid(), SIGUSR1), usleep(10000), sigwait(&set, &status);
          printf("%d\\n", failures);
        }""")
    done = support.run([program], cwd=folder, env={"MGPU_DEVICES": "cpu:4", "MGPU_SPLIT": "always", "MGPU_REPORT": "1",
                                                   "MGPU_TRACE": "trace.json"})
    assert done.stdout == "0\n" and done.stderr.count("slow(") == 1
    assert sum(event["ph"] == "X" for event in json.loads(Path(folder, "trace.json").read_text())) >= 400


def test_a_streams_device_can_be_asked_of_the_driver(folder):
    """As Kokkos does. This driver has no function that works."""
    Path(folder, "driver.c").write_text("".join(
        f"int {name}(void) {{ return 34; }}\n" for name in ("cuStreamGetCtx", "cuCtxPushCurrent_v2", "cuCtxGetDevice")))
    support.run(["cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so"], cwd=folder)
    program = built(folder, """#include <cuda.h>
        int main() {
          cudaStream_t stream;
          CUcontext context;
          int device = -1;
          bool failed = cudaStreamCreate(&stream) || cuStreamGetCtx(stream, &context) || cuCtxPushCurrent(context) ||
                        cuCtxGetDevice(&device) || cudaSetDevice(device);
          printf("%d %d\\n", failed, device);
        }""", "-Xlinker", folder / "libcuda.so")
    done = support.run([program], env={"MGPU_DEVICES": "cpu:4"})
    assert (done.stdout, done.stderr) == ("0 0\n", "")
