"""The projects of samples/builds, and cu2mgpu as it is installed."""

import os
import re
import shutil

import pytest
from support import BUILD, ROOT, TOOL, need, run, run_on
from test_prefix import is_rewritten


def copy_projects(folder, root=BUILD):
    """Returns the environment of a user who has cu2mgpu under `root`."""
    shutil.copytree(ROOT / "samples/builds", folder, dirs_exist_ok=True)
    return {"PATH": f"{root}/bin:{os.environ['PATH']}", "PKG_CONFIG_PATH": f"{root}/lib/pkgconfig"}


def check(program, holder=None):
    printed, report = run_on("cpu:4", program)
    assert printed == "right\n"
    assert [(row["launches"], row["split"]) for row in report["kernels"]] == [(5, 5)], report
    assert is_rewritten(holder or program), "the kernel was not rewritten"


def documented_command(makefile):
    return makefile.read_text().splitlines()[0].removeprefix("# ").split(",")[0]


@pytest.mark.parametrize("project, program", [
    ("hard_coded", "app"), ("pattern_rules", "smooth.mgpu"), ("pkg_config", "app"),
    ("separate_compilation", "app"), ("shared_library", "app")
])
def test_make(folder, project, program):
    need(*["pkg-config"] * (project == "pkg_config"))
    env = copy_projects(folder)
    here = folder / project
    run(["sh", "-c", documented_command(here / "Makefile") + " -j4"], cwd=here, env=env)
    check(here / program, next(here.glob("*.so"), None))


@pytest.mark.parametrize("project, goal, dependent", [("prefix", "app", "smooth.o"), ("pattern_rules", "smooth.mgpu.cu", "smooth.mgpu.cu")])
def test_make_follows_headers(folder, project, goal, dependent):
    env = copy_projects(folder)
    here = folder / project
    make = ["make", "-j4", "NVCC=cu2mgpu nvcc"]
    run([*make, goal], cwd=here, env=env)
    run([*make, "-q", goal], cwd=here, env=env)
    run([*make, "-q", "-W", "../source/average.cuh", dependent], cwd=here, env=env, status=1)
    if goal == "app":
        check(here / "app")


@pytest.mark.parametrize("generator, builder, separable", [("Unix Makefiles", "make", "OFF"), ("Ninja", "ninja", "ON")])
def test_cmake(folder, generator, builder, separable):
    need("cmake", builder)
    folder /= "with space"
    root = folder / "moved"
    for part in ("bin", "include", "lib", "share"):
        shutil.copytree(BUILD / part, root / part)
    env = copy_projects(folder, root)
    here = folder / "cmake"
    run(["cmake", "-B", "build", "-G", generator, "-DCMAKE_CUDA_ARCHITECTURES=90-real",
         f"-DCMAKE_CUDA_SEPARABLE_COMPILATION={separable}"], cwd=here, env=env)
    run(["cmake", "--build", "build"], cwd=here, env=env)
    check(here / "build/app")
    assert "Building" not in run(["cmake", "--build", "build"], cwd=here, env=env).stdout


@pytest.mark.parametrize("origin", ["archive", "clone"])
def test_install(folder, origin):
    if origin == "archive":
        run(["make", "dist", f"BUILD={folder}/dist"], cwd=ROOT)
        run(["tar", "-xf", next(folder.glob("dist/cu2mgpu-*.tar.gz"))], cwd=folder)
        tree = next(folder.glob("cu2mgpu-*"))
    else:
        if not (ROOT / ".git").exists():
            pytest.skip("not a checkout")
        tree = folder / "clone"
        run(["git", "clone", "-q", ROOT, tree])
    run(["make", "-j2", "install", "CFLAGS=-O0", f"PREFIX={folder}/first"], cwd=tree)
    shutil.rmtree(tree)
    root = (folder / "first").rename(folder / "moved here")

    env = copy_projects(folder / "projects", root)
    run(["make", "NVCC=cu2mgpu nvcc"], cwd=folder / "projects/prefix", env=env)
    check(folder / "projects/prefix/app")


def test_uninstall(folder):
    make = ["make", "-o", "all", f"BUILD={BUILD}", f"DESTDIR={folder}", "PREFIX=/usr"]
    run([*make, "install"], cwd=ROOT)
    assert (folder / "usr/share/man/man1/cu2mgpu.1").exists()
    run([*make, "uninstall"], cwd=ROOT)
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_help_and_manual_agree():
    assert re.fullmatch(r"cu2mgpu \d+\.\d+\.\d+\n", run([TOOL, "--version"]).stdout)
    manual = (BUILD / "share/man/man1/cu2mgpu.1").read_text().replace("\\-", "-")
    options = re.compile(r"--[a-z-]+")
    assert set(options.findall(run([TOOL, "--help"]).stdout)) == set(options.findall(manual))
