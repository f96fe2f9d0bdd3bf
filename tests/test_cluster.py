"""MGPU_CLUSTER=mpi, on CPU devices, under Open MPI and under MPICH."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import sanitizers
from support import ROOT, build, build_once, run

LAUNCHERS = {"openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"], "mpich": ["mpirun.mpich"]}
BOTH = pytest.mark.parametrize("mpi", LAUNCHERS)
SETTINGS = {"MGPU_CLUSTER": "mpi", "MGPU_DEVICES": "cpu:1", "MGPU_SPLIT": "always", **sanitizers.FOR_MPI}


def program():
    return build_once(ROOT / "tests/programs/cluster.cu")


def launcher(mpi):
    if not shutil.which(LAUNCHERS[mpi][0]):
        pytest.skip(f"{LAUNCHERS[mpi][0]} is not installed")
    return LAUNCHERS[mpi]


def launch(folder, mpi, *groups, env=None, status=0):
    """Runs groups of ranks, each given as its size and then its command."""
    words = [word for group in groups for word in (":", "-np", *group)][1:]
    settings = {**SETTINGS, "MGPU_REPORT": str(folder / "report.json"), "TMPDIR": str(folder), **(env or {})}
    return run([*launcher(mpi), *words], cwd=folder, env=settings, status=status, timeout=300)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def notices(done):
    return [line for line in done.stderr.splitlines() if line.startswith("cu2mgpu: ")]


@pytest.mark.parametrize("mpi, ranks, env", [
    ("openmpi", 3, {}),
    ("mpich", 3, {"MGPU_SCHEDULE": "1"}),
    ("openmpi", 2, {"MGPU_DEVICES": "cpu:2", "MGPU_MPI_DIRECT": "1", "MGPU_SCHEDULE": "2"}),
    ("mpich", 2, {"MGPU_DEVICES": "cpu:2", "MGPU_PEER": "0"})
])
def test_features_work_on_every_rank(folder, mpi, ranks, env):
    done = launch(folder, mpi, (ranks, program(), "features"), env=env)
    assert (done.stdout, notices(done)) == ("features\n", [])
    report = report_in(folder)
    assert all(kernel["split"] == kernel["launches"] for kernel in report["kernels"]), report
    assert all(rank["sent"]["bytes"] and rank["received"]["bytes"] for rank in report["ranks"])


@pytest.mark.parametrize("seed, mpi, ranks, env", [
    (1, "openmpi", 4, {}),
    (2, "mpich", 3, {"MGPU_DEVICES": "cpu:2"}),
    (3, "mpich", 2, {"MGPU_DEVICES": "cpu:3", "MGPU_PEER": "0"})
])
def test_random_work_keeps_its_order(folder, seed, mpi, ranks, env):
    done = launch(folder, mpi, (ranks, program(), "shuffle", seed), env={"MGPU_SCHEDULE": str(seed), **env})
    assert (done.stdout, notices(done)) == ("shuffle\n", [])


@BOTH
def test_output_and_report_appear_once(folder, mpi):
    done = launch(folder, mpi, (3, program(), "nothing"), env={"BOOKENDS": "1", "MGPU_REPORT": "1"})
    assert done.stdout == "before main\nnothing\nafter main\n"
    assert notices(done) == ["cu2mgpu: 3 devices"]


def test_a_shared_library_keeps_the_ranks_through_its_destructors(folder):
    library = build(ROOT / "tests/programs/cluster.cu", folder, "-rdc=true", "-shared", "-Xcompiler=-fPIC",
                    "-Dmain=scenes").rename(folder / "libscenes.so")
    source = folder / "caller.cu"
    source.write_text("int scenes(int, char **);\nint main(int n, char **words) { return scenes(n, words); }\n")
    caller = build(source, folder, f"-L{library.parent}", "-lscenes", f"-Xlinker=-rpath={folder}")
    done = launch(folder, "mpich", (3, caller, "features"), env={"BOOKENDS": "1"})
    assert done.stdout == "before main\nfeatures\nafter main\n"


@BOTH
def test_exit_status_is_the_programs(folder, mpi):
    assert not notices(launch(folder, mpi, (3, program(), "status", 7), status=7))


@pytest.mark.parametrize("mpi, ranks, count, env", [("openmpi", 3, 1 << 15, {}), ("mpich", 3, 1 << 15, {}), ("mpich", 2, 1 << 17, {"MGPU_MPI_DIRECT": "1"})])
def test_program_may_end_with_work_unfinished(folder, mpi, ranks, count, env):
    done = launch(folder, mpi, (ranks, program(), "unfinished", count), env=env)
    assert (done.stdout, notices(done)) == ("unfinished\n", [])


@BOTH
def test_a_forked_child_is_no_rank(folder, mpi):
    # A child has none of the other threads, so a leak check there would report all that they held.
    done = launch(folder, mpi, (2, program(), "fork"), env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert (done.stdout, notices(done)) == ("fork\n", [])


def cost_of_a_step(folder, ranks):
    """For each rank, what 40 more steps of the stencil add to the report, divided by 40."""
    def totals(steps):
        assert launch(folder, "openmpi", (ranks, program(), "stencil", 8 * ranks, steps)).stdout == "stencil\n"
        return [{"received": rank["received"]["bytes"], "sent": rank["sent"]["bytes"],
                 "batches": rank["commands"]["messages"], "round_trips": rank["round_trips"]}
                for rank in report_in(folder)["ranks"]]
    return [{name: (more[name] - fewer[name]) / 40 for name in more} for fewer, more in zip(totals(4), totals(44))]


@pytest.mark.parametrize("ranks", [4, 16])
def test_a_stencil_step_moves_only_halos_with_no_round_trip(folder, ranks):
    row = 256 * 4
    costs = cost_of_a_step(folder, ranks)
    halos = [row] + [2 * row] * (ranks - 2) + [row]
    assert [cost["sent"] for cost in costs] == [cost["received"] for cost in costs] == halos
    # Placing the first window takes up to 16 round trips, as chance has it. Timed launches add batches.
    assert all(cost["round_trips"] < 0.5 and cost["batches"] < 3 for cost in costs), costs


def test_a_program_may_run_far_ahead_of_its_devices(folder):
    assert launch(folder, "mpich", (2, program(), "stencil", 4, 6000)).stdout == "stencil\n"


def test_a_transfer_may_pass_2_gib(folder):
    assert launch(folder, "openmpi", (2, program(), "large", 2056)).stdout == "large\n"
    agent = report_in(folder)["ranks"][1]
    assert agent["sent"]["bytes"] == agent["received"]["bytes"] == 2056 << 20


def test_a_fault_on_an_agent_reaches_the_program_and_can_be_reset(folder):
    done = launch(folder, "openmpi", (3, program(), "fault"))
    assert done.stdout == "fault\n"
    assert any("rank 2 on" in line for line in notices(done)), done.stderr


@pytest.mark.parametrize("mpi, rank_variable", [("openmpi", "OMPI_COMM_WORLD_RANK"), ("mpich", "PMI_RANK")])
def test_killing_an_agent_ends_the_job_and_names_it(folder, mpi, rank_variable):
    note_pid = f'echo $$ > "pid.${rank_variable}"; exec "$0" endless'
    with subprocess.Popen([*launcher(mpi), "-np", "3", "sh", "-c", note_pid, program()], cwd=folder, text=True,
                          env={**os.environ, **SETTINGS, "TMPDIR": str(folder)}, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        try:
            assert job.stdout.readline() == "running\n"
            os.kill(int((folder / "pid.2").read_text()), signal.SIGKILL)
            output, errors = job.communicate(timeout=50)
        finally:
            job.terminate()
    assert not sanitizers.report_in(errors), errors
    assert job.returncode != 0 and "endless" not in output.split()
    assert "rank 2 " in errors and "rank 1 " not in errors, errors


@BOTH
def test_a_rank_without_memory_ends_the_job_and_is_named(folder, mpi):
    if sanitizers.FLAGS:
        pytest.skip("a sanitizer's shadow memory does not fit under ulimit -d")
    limited = ("sh", "-c", 'ulimit -d 400000; exec "$@"', "sh")
    done = launch(folder, mpi, (1, program(), "large", 512), (1, *limited, program()), status=None)
    assert done.returncode != 0 and "large" not in done.stdout.split()
    assert any("rank 1 on" in line and "out of memory" in line for line in notices(done)), done.stderr


@BOTH
def test_different_binaries_are_refused(folder, mpi):
    other = Path(shutil.copy(program(), folder / "other"))
    other.write_bytes(other.read_bytes().replace(b"before main", b"BEFORE MAIN"))
    done = launch(folder, mpi, (2, program(), "nothing"), (1, other), status=None)
    assert done.returncode != 0 and "nothing" not in done.stdout.split()
    assert any("rank 2 on" in line and "different binary" in line for line in notices(done)), done.stderr


def test_a_rank_that_cannot_run_the_program_is_left_out(folder):
    done = launch(folder, "openmpi", (1, program(), "stencil", 32, 3), (1, "env", "MGPU_DEVICES=63", program()),
                  (1, program()))
    assert done.stdout == "stencil\n"
    assert any("rank 1 on" in line and "left out" in line for line in notices(done)), done.stderr
    assert [rank["devices"] for rank in report_in(folder)["ranks"]] == [1, 0, 1]


def test_devices_past_64_stay_idle(folder):
    done = launch(folder, "openmpi", (4, program(), "stencil", 128, 3), env={"MGPU_DEVICES": "cpu:30"})
    assert done.stdout == "stencil\n"
    assert any("120 devices" in line and "only 64" in line for line in notices(done)), done.stderr
    assert [rank["devices"] for rank in report_in(folder)["ranks"]] == [30, 30, 4, 0]


def test_a_program_that_uses_mpi_keeps_its_ranks(folder):
    launcher("openmpi")
    include = [f"-I{path}" for path in run(["mpicc.openmpi", "--showme:incdirs"]).stdout.split()]
    link = [f"-L{path}" for path in run(["mpicc.openmpi", "--showme:libdirs"]).stdout.split()]
    own = build(ROOT / "tests/programs/own_mpi.cu", folder, "-DOMPI_SKIP_MPICXX", *include, *link, "-lmpi")
    done = launch(folder, "openmpi", (3, own), env={"MGPU_DEVICES": "cpu:2", "MGPU_REPORT": "0"})
    assert done.stdout == f"3 ranks, {sum(range(300))}\n"
    assert sum("uses MPI itself" in line for line in notices(done)) == 1, done.stderr


def test_mpi_is_loaded_only_when_asked_for(folder):
    done = run([program(), "stencil", 16, 2], cwd=folder, env={"MGPU_DEVICES": "cpu:2", "LD_DEBUG": "files"})
    assert done.stdout == "stencil\n" and "calling init" in done.stderr
    assert not any("libmpi" in line and "calling init" in line for line in done.stderr.splitlines())


def test_without_a_launcher_the_program_runs_alone(folder):
    done = run([program(), "stencil", 16, 2], cwd=folder, env=SETTINGS)
    assert done.stdout == "stencil\n" and "not started by mpirun" in done.stderr


@pytest.mark.parametrize("variable, value, explanation", [
    ("MGPU_CLUSTER", "tcp", "must be mpi"),
    ("MGPU_DEVICES", "lanes:2", "lanes"),
    ("MGPU_MPI_LIBRARY", "./missing.so", "missing.so"),
    ("MGPU_MPI_LIBRARY", "libm.so.6", "binary interface")
])
def test_a_bad_setting_is_explained(folder, variable, value, explanation):
    done = launch(folder, "mpich", (2, program(), "nothing"), env={variable: value}, status=None)
    assert done.returncode != 0 and "nothing" not in done.stdout.split()
    assert any(explanation in line for line in notices(done)), done.stderr


def test_an_mpi_that_does_not_match_the_launcher_is_refused(folder):
    launcher("mpich")
    done = launch(folder, "openmpi", (2, program(), "nothing"), env={"MGPU_MPI_LIBRARY": "libmpich.so.12"},
                  status=None)
    assert done.returncode != 0 and "nothing" not in done.stdout.split()
    assert any("launcher's other ranks" in line for line in notices(done)), done.stderr
