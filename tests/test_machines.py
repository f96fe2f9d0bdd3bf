"""The cuda back end on made-up machines, which the stand-in driver of tests/machines/ plays."""

import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass

import promises
import pytest
import support
import test_api
from test_cases import CASES, build_case
from test_tricky import scenes_of

PROGRAM = support.ROOT / "tests/programs/on_machines.cu"
BUILDS = {
    "portable": ["-arch=sm_75"],
    "newest": ["-arch=sm_90"],
    "both": ["-gencode=arch=compute_75,code=[sm_75,compute_75]", "-gencode=arch=compute_90,code=[sm_90,compute_90]"],
}


def gpus(count, common="island=0 nvlink", **special):
    """A description. `gpu2="busy"` adds words to that GPU's."""
    return ";".join(f"{common} {special.get(f'gpu{index}', '')}" for index in range(count))


MACHINES = {
    "eight on NVLink": gpus(8),
    "two sockets": ";".join(f"island={index % 2}" for index in range(4)),
    "no peers": gpus(4, ""),
    "unequal": "island=0 size=8 memory=8192;island=0 memory=2048;island=0 size=6;island=0 memory=1536",
}

# Each has the GPUs that a program uses, and words of the one notice.
FAULTS = {
    "full": (gpus(4, gpu2="used=4000"), [0, 1, 3], "GPU 2 is left out: its memory is full"),
    "full, unseen": (gpus(4, gpu1="used=3500 unseen"), [0, 2, 3], "GPU 1 is left out: its memory is full"),
    "busy": (gpus(4, gpu1="busy"), [0, 2, 3], "GPU 1 is left out: another process computes"),
    "first busy": (gpus(3, gpu0="busy"), [1, 2], "GPU 0 is left out: another process computes"),
    "taken meanwhile": (gpus(4, gpu3="busy_later"), [0, 1, 2], "GPU 3 is left out: another process computes"),
    "exclusive": (gpus(4, gpu1="exclusive busy unseen"), [0, 2, 3], "GPU 1 is left out: another process has it"),
    "first exclusive": (gpus(3, gpu0="exclusive busy unseen"), [1, 2], "GPU 0 is left out: it cannot be started"),
    "prohibited": (gpus(3, gpu2="prohibited"), [0, 1], "GPU 2 is left out: its compute mode"),
    "broken": (gpus(4, gpu2="broken"), [0, 1, 3], "GPU 2 is left out: it cannot be started"),
    "watchdog": (gpus(3, gpu1="watchdog"), [0, 2], "GPU 1 is left out: a display's watchdog"),
    "refused grant": (gpus(4, gpu1="refuses=2"), [0, 1, 2, 3], "between GPUs 2 and 1 goes through the host"),
    "corrupt link": (gpus(4, gpu2="corrupts=3"), [0, 1, 2, 3], "a test transfer failed"),
    "dropped traffic": (gpus(3, gpu0="drops=1", gpu2="drops=1"), [0, 1, 2], "a test transfer never ended"),
}


@dataclass
class Run:
    output: str
    notices: list
    events: list
    report: dict

    def of(self, event):
        return [each for each in self.events if each["event"] == event]

    def launches(self, kernel="smooth"):
        return [each for each in self.of("launch") if kernel in each["kernel"]]

    def used(self, kernel="smooth"):
        return sorted({each["gpu"] for each in self.launches(kernel)})

    def started(self):
        return sorted({each["gpu"] for each in self.of("start")})

    def links(self):
        """The pairs between which bytes went directly."""
        return {frozenset((each["gpu"], each["from"])) for each in self.of("visit") + self.of("copy")}


def environment(folder, machine, driver="new"):
    """The stand-in does not free all that it has made."""
    return {"MACHINE": machine, "MACHINE_LOG": str(folder / "log"), "LSAN_OPTIONS": "detect_leaks=0",
            "LD_LIBRARY_PATH": str(support.BUILD / "tests/machines" / driver)}


def play(folder, machine, command, driver="new", **env):
    log, report = folder / "log", folder / "report.json"
    log.write_text("")
    report.write_text("{}")
    done = support.run(command, cwd=folder, timeout=120, env={
        **environment(folder, machine, driver), "MGPU_SPLIT": "always", "MGPU_REPORT": str(report), **env})
    assert "machine:" not in done.stderr, done.stderr
    return Run(done.stdout, re.findall(r"^cu2mgpu: (.*)", done.stderr, re.M),
               [json.loads(line) for line in log.read_text().splitlines()], json.loads(report.read_text()))


def build(folder, kind="portable"):
    return support.build(PROGRAM, folder, "-std=c++17", "-cudart=shared", *BUILDS[kind])


def scene(folder, machine, name, kind="portable", **env):
    run = play(folder, machine, [build(folder, kind), name], **env)
    assert run.output == "right\n"
    return run


# These use parts of CUDA that the stand-in does not play.
UNPLAYED = {"api/errors_and_queries", "api/graph_replay", "api/host_visible", "api/pitched_and_textures"}
PLAYED = [name for path in sorted(CASES.glob("*/*.cu")) if (name := f"{path.parent.name}/{path.stem}") not in UNPLAYED
          and path.parent.name != "defaults" and not promises.read(path.read_text(encoding="latin-1"))["needs"]]


@pytest.mark.parametrize("name", PLAYED)
def test_case(folder, name):
    source = CASES / f"{name}.cu"
    promised = promises.read(source.read_text(encoding="latin-1"))
    program = build_case(source, folder)
    faulty = list(FAULTS.values())[PLAYED.index(name) % (len(FAULTS) - 1)][0]
    for seed, machine in enumerate([*MACHINES.values(), faulty]):
        count = ["0", "1", "2", "3"] if promised["devices"] else [str(gpu) for gpu in range(8)]
        if promised["devices"] and machine == faulty:
            continue
        run = play(folder, machine, [program], CUDA_VISIBLE_DEVICES=",".join(count),
                   **({"MACHINE_SCHEDULE": str(seed)} if seed % 2 else {}),
                   **dict(pair.split("=") for pair in promised["env"]))
        assert run.output == source.with_suffix(".expected").read_text(), machine
        assert run.report["devices"] > 1


def test_objects_are_built_on_each_gpu(folder):
    source = support.ROOT / "tests/programs/tricky_objects.cu"
    program = support.build(source, folder, "-std=c++17", "-cudart=shared")
    for comments, name in scenes_of(source):
        run = play(folder, gpus(4), [program, name])
        assert run.output == "right\n"
        promises.check(promises.read(comments), run.report, {})


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_one_notice(folder, fault):
    machine, used, words = FAULTS[fault]
    run = scene(folder, machine, "stencil")
    assert run.used() == used and run.report["devices"] == len(used)
    assert len(run.notices) == 1 and words in run.notices[0], run.notices


@pytest.mark.parametrize("fault", ["gpu1 broken", "gpu2 exclusive busy unseen"])
def test_a_gpu_that_fails_in_mid_run_is_dropped(folder, fault):
    which, words = fault.split(" ", 1)
    run = scene(folder, gpus(4, **{which: words}), "long_stencil", MGPU_SPLIT="auto")
    assert len(run.used()) > 1 and int(which[3]) not in run.used() and len(run.notices) == 1


def test_a_gpu_without_room_for_the_programs_heap_is_dropped(folder):
    run = scene(folder, gpus(3, gpu1="memory=2048"), "large_heap", MGPU_SPLIT="auto")
    assert run.used() == [0, 2] and len(run.notices) == 1


def test_a_short_program_touches_one_gpu(folder):
    run = scene(folder, gpus(8), "stencil", MGPU_SPLIT="auto")
    assert run.started() == [0] and not run.of("grant") and not run.notices


def test_questions_start_no_gpu(folder):
    run = play(folder, gpus(3, gpu0="busy"), [build(folder), "only_asks"])
    assert run.output == "Made-up GPU 1\n" and not run.events


def test_the_programs_choice_is_the_first_device(folder):
    run = scene(folder, gpus(4, gpu3="busy"), "chooses_gpu_3", MGPU_SPLIT="auto")
    assert run.started() == run.used() == [3]
    run = scene(folder, gpus(4), "chooses_gpu_3")
    assert run.of("start")[0]["gpu"] == run.launches()[0]["gpu"] == 3
    assert [each["flags"] for each in run.of("start")[1:]] == [4] * 3


def test_the_programs_choice_holds_when_all_others_are_busy(folder):
    run = scene(folder, gpus(4, "busy", gpu3="busy=0"), "chooses_gpu_3")
    assert run.started() == run.used() == [3] and len(run.notices) == 1


def test_the_program_may_choose_again_after_a_reset(folder):
    run = scene(folder, gpus(3), "chooses_again_after_a_reset", MGPU_SPLIT="auto")
    assert [each["gpu"] for each in run.launches()] == [1] * 4 + [2] * 4


def test_a_weaker_gpu_does_not_stand_in_for_a_busy_one(folder):
    run = scene(folder, gpus(2, gpu0="size=8 watchdog"), "stencil", MGPU_SPLIT="auto")
    assert run.used() == [0]


def test_a_gpu_that_is_named_is_used(folder):
    run = scene(folder, gpus(3, gpu1="busy", gpu2="watchdog"), "stencil", MGPU_DEVICES="2,1")
    assert run.used() == [1, 2] and not run.notices


@pytest.mark.parametrize("count", [1, 4])
def test_with_an_old_driver_the_program_runs_as_the_original(folder, count):
    run = scene(folder, gpus(count), "stencil", driver="old")
    assert run.used() == [0] and len(run.notices) == (count > 1)


def test_with_an_old_driver_the_named_gpu_is_used(folder):
    run = scene(folder, gpus(4), "stencil", driver="old", MGPU_DEVICES="2,3")
    assert run.used() == [2] and run.notices == ["splitting is off: the NVIDIA driver is too old for it"]


def test_data_is_spread_by_what_each_gpu_can_hold(folder):
    run = scene(folder, "island=0 memory=1500;island=0 used=3100 unseen", "much_data")
    held = Counter()
    for each in run.of("memory"):
        held[each["gpu"]] += each["bytes"]
    assert run.used("bump_some") == [0, 1] and 2 * held[1] < held[0]
    assert run.report["bytes"]["between_devices"] < 16 << 20


@pytest.mark.parametrize("after", [0, 4])
def test_a_refused_grant_parts_one_pair(folder, after):
    run = scene(folder, gpus(4, gpu1=f"refuses=2 after={after}"), "stencil_on_new_memory")
    last = {frozenset((each["gpu"], each["from"])) for each in run.of("visit")[-6:]}
    assert last == {frozenset((0, 1)), frozenset((2, 3))} and len(run.notices) == 1


def test_copies_between_peers_do_not_pass_the_host(folder):
    copies = scene(folder, gpus(4), "stencil").of("copy")
    assert copies and not any(each["staged"] for each in copies)


def test_neighbouring_parts_share_the_fastest_links(folder):
    run = scene(folder, MACHINES["two sockets"], "stencil")
    assert [each["gpu"] for each in run.launches()[:4]] == [0, 2, 1, 3]
    assert run.links() == {frozenset((0, 2)), frozenset((1, 3))} and not run.notices


def test_managed_memory_gets_homes(folder):
    run = scene(folder, gpus(4), "managed")
    assert run.used() == [0, 1, 2, 3] and len(run.of("page")) < 20


def test_managed_memory_splits_by_default_where_it_can_be_placed(folder):
    assert len(scene(folder, gpus(2), "long_managed", MGPU_SPLIT="auto").used()) == 2


@pytest.mark.parametrize("words", ["island=0 no_faults", ""])
def test_managed_memory_that_cannot_be_placed_is_right(folder, words):
    assert scene(folder, gpus(2, words), "managed").used() == [0, 1]


def test_a_cooperative_launch_stays_on_the_gpu_that_it_was_sized_for(folder):
    run = scene(folder, gpus(4, gpu0="size=5"), "cooperative")
    assert run.used("add_in_turns") == [0]


def test_a_functions_address_is_called_where_it_was_taken(folder):
    run = scene(folder, gpus(4), "function_addresses")
    assert run.used("store_functions") == run.used("call_reversed") == [0]


def test_limits_and_cache_settings_reach_every_gpu(folder):
    last = scene(folder, gpus(4), "settings").launches()[-4:]
    assert [(each["gpu"], each["stack"], each["cache"], each["own_cache"]) for each in last] == [
        (gpu, 4096, 2, 1) for gpu in range(4)]


def test_a_reset_reaches_every_gpu(folder):
    run = scene(folder, gpus(4), "reset")
    assert sorted(each["gpu"] for each in run.of("stop")) == [0, 1, 2, 3]


def test_architectures_work_together_with_shares_by_speed(folder):
    run = scene(folder, "island=0 size=8;island=0 sm=86 size=4;island=0 sm=75 size=4", "stencil")
    assert [(each["gpu"], each["blocks"]) for each in run.launches()[-3:]] == [(0, 256), (1, 128), (2, 128)]


def test_a_gpu_that_the_program_has_no_code_for_is_left_out(folder):
    run = scene(folder, gpus(3, gpu1="sm=75"), "stencil", "newest")
    assert run.used() == [0, 2] and run.notices == ["GPU 1 is left out: the program has no code for its architecture"]


@pytest.mark.parametrize(("first", "other", "used"), [(75, 90, [0, 1]), (90, 75, [0])])
def test_code_that_differs_by_architecture_runs_as_on_the_first_gpu(folder, first, other, used):
    run = scene(folder, gpus(2, gpu0=f"sm={first}", gpu1=f"sm={other}"), "code_that_differs", "both")
    assert run.used("add_one") == [0, 1] and run.used("read_by_architecture") == used


def test_a_kernel_stays_off_a_gpu_with_too_little_shared_memory(folder):
    run = scene(folder, gpus(2, gpu1="sm=75"), "much_shared_memory")
    assert run.used("through_shared_memory") == [0]


def gpus_of_ranks(run):
    by_process = {}
    for each in run.launches():
        by_process.setdefault(each["process"], set()).add(each["gpu"])
    return sorted(map(sorted, by_process.values()))


MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
needs_mpi = pytest.mark.skipif(not shutil.which(MPIRUN[0]), reason="no Open MPI")


@needs_mpi
@pytest.mark.parametrize(("visible", "used"), [
    ("$((2 * OMPI_COMM_WORLD_RANK)),$((2 * OMPI_COMM_WORLD_RANK + 1))", [[0, 1], [2, 3]]),
    ("2,3,4,5", [[2, 3], [4, 5]])])
def test_ranks_share_out_only_the_gpus_that_they_all_see(folder, visible, used):
    script = f'CUDA_VISIBLE_DEVICES={visible} exec "$0" stencil_in_step'
    assert gpus_of_ranks(play(folder, gpus(8), [*MPIRUN, "sh", "-c", script, build(folder)], MGPU_REPORT="0")) == used


@needs_mpi
@pytest.mark.parametrize("words", ["", "no_rdma"])
def test_a_clusters_memory_is_made_for_networks_where_it_can_be(folder, words):
    run = play(folder, gpus(2, words), [*MPIRUN, build(folder), "stencil"], MGPU_CLUSTER="mpi")
    assert run.output == "right\n" and run.used() == [0, 1]
    assert {each["rdma"] for each in run.of("memory")} == {int(not words)}


@pytest.mark.parametrize(("words", "setting", "is_direct"), [("", {}, True), ("no_rdma", {}, False), ("", {"MGPU_MPI_DIRECT": "0"}, False)])
def test_mpi_is_given_only_device_memory_that_was_made_for_it(folder, words, setting, is_direct):
    support.need("mpicc.mpich")
    support.run(["mpicc.mpich", "-shared", "-fPIC", support.ROOT / "tests/programs/aware_mpi.c", "-o", folder / "aware.so"])
    run = play(folder, gpus(2, words), ["mpirun.mpich", "-np", "2", build(folder), "wide_stencil"],
               MGPU_CLUSTER="mpi", MGPU_MPI_LIBRARY=str(folder / "aware.so"), **setting)
    assert run.output == "right\n" and run.used() == [0, 1]
    assert ("sent directly" in run.notices) == is_direct


@pytest.mark.parametrize("name", [*MACHINES, *FAULTS])
def test_doctor(folder, name):
    machine, used, words = FAULTS.get(name) or (MACHINES[name], range(MACHINES[name].count(";") + 1), "")
    printed = play(folder, machine, [support.TOOL, "doctor"], NVCC_APPEND_FLAGS="-cudart=shared").output
    verdicts = dict(re.findall(r"^GPU (\d) .*\n +(.*)", printed, re.M))
    assert [int(gpu) for gpu, verdict in verdicts.items() if verdict.startswith("used as device")] == list(used)
    if left_out := re.match(r"GPU (\d) is left out: (.*)", words):
        assert verdicts[left_out[1]].startswith(f"not used: {left_out[2]}")
    elif words:
        assert "through the host, since peer access does not work" in printed
    assert printed.endswith("All is well.\n")


def test_doctor_says_that_a_driver_is_too_old(folder):
    done = support.run([support.TOOL, "doctor"], cwd=folder, env=environment(folder, gpus(2), "old"), status=1)
    assert "Problem: the driver is too old" in done.stdout


@pytest.mark.parametrize("count", [1, 3])
def test_a_plug_in_that_is_loaded_in_anothers_place_runs_its_own_code(folder, count):
    flags = ["-arch=sm_75", "-cudart=shared"]
    for version in (1, 2, 3):
        support.run([support.TOOL, "nvcc", *flags, *test_api.SHARED, f"-DVERSION={version}",
                     test_api.FOREIGN / "plug_in.cu", "-o", folder / f"version{version}"])
    host = support.build(test_api.FOREIGN / "reloader.cu", folder, *flags)
    assert play(folder, gpus(count), [host, "version1", "version2", "version3"]).output == "1\n2\n3\n"
