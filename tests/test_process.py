"""The runtime as a guest in a process: with no GPU, under limits, and among libraries that come and go."""

import shutil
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
    for devices in DEVICE_SETS:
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
