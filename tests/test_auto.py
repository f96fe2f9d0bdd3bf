"""What MGPU_SPLIT=auto chooses, on the made-up machines of tests/clockwork/clockwork.c.

Their clock is the model's own, so nothing here depends on how fast the test runs.
"""

import json
from pathlib import Path

import pytest
import support

MACHINES = {
    "fast links": {},
    "slow links": {"CLOCKWORK_LINK": "24e9"},
    "one switch": {"CLOCKWORK_LINK": "24e9", "CLOCKWORK_SHARED": "1"},
    "no peers": {"CLOCKWORK_LINK": "50e9", "CLOCKWORK_SHARED": "1", "MGPU_PEER": "0"},
}
# By size, the steps in which the start-up is over by half way.
STEPS = {256: 200, 1024: 1600, 2048: 600, 4096: 200, 16384: 200}
SCENES = ["stencil", "boundaries", "transposes", "shuffles", "mixed", "butterflies", "gathers"]


def program():
    return support.build_once(support.ROOT / "tests" / "clockwork" / "loops.cu", support.BUILD / "tests" / "clockwork.o")


def times(scene, size, count, env, steps=None):
    """The milliseconds of a step in the second half, and of the whole run."""
    done = support.run([program(), scene, size, steps or STEPS[size]], env={"MGPU_DEVICES": f"cpu:{count}", **env})
    return [float(word) for word in done.stdout.split()]


def gain(scene, size, machine):
    return times(scene, size, 1, {})[0] / times(scene, size, 8, MACHINES[machine])[0]


def report_of(folder, scene, size, steps, env):
    path = Path(folder, "report.json")
    times(scene, size, 8, {"MGPU_REPORT": str(path), **env}, steps)
    return json.loads(path.read_text())


@pytest.mark.parametrize("scene", SCENES)
def test_never_settles_on_a_slower_way(scene):
    gains = {(size, machine): gain(scene, size, machine) for size in STEPS for machine in MACHINES}
    assert min(gains.values()) > 1 / 1.02, gains


@pytest.mark.parametrize("scene", SCENES)
def test_a_short_run_loses_little(scene):
    """The largest arrays are spread as a kernel first writes them, and may have to be gathered again."""
    for size in STEPS:
        one = times(scene, size, 1, {})[1]
        allowed = max(1.05 * one, one + 20) + (600 if size == 16384 else 0)
        taken = {machine: times(scene, size, 8, env)[1] for machine, env in MACHINES.items()}
        assert max(taken.values()) < allowed, (size, one, taken)


def test_an_upload_that_was_spread_in_vain_need_not_be_gathered(folder):
    slow = {"CLOCKWORK_LINK": "3e9"}
    report = report_of(folder, "uploaded", 16384, 200, slow)
    assert report["bytes"]["host_to_device"] > 4 * 16384**2 and report["bytes"]["between_devices"] == 0
    assert times("uploaded", 16384, 8, slow)[1] < 1.05 * times("uploaded", 16384, 1, {})[1]


@pytest.mark.parametrize("which, least", [
    *[(f"{scene}, {machine}", 6) for scene in ("stencil", "boundaries", "transposes")
    for machine in MACHINES],
    ("shuffles, fast links", 5), ("mixed, fast links", 5), ("mixed, slow links", 1.8),
    ("butterflies, fast links", 5), ("lookups, one switch", 6)
])
def test_splits_what_gains(which, least):
    scene, machine = which.split(", ")
    assert gain(scene, 4096, machine) > least


def test_small_problem_uses_no_other_device(folder):
    assert not any(report_of(folder, "boundaries", 256, 200, {})["peak_device_bytes"][1:])


def test_short_program_starts_no_slow_device(folder):
    assert not any(report_of(folder, "stencil", 4096, 100, {"CLOCKWORK_START": "0.15"})["peak_device_bytes"][1:])


def test_devices_start_while_the_program_goes_on():
    """Seven take 1.05 s, and the program would take 3.4 s on one."""
    one, eight = (times("stencil", 4096, count, {"CLOCKWORK_START": "0.15"}, 4000)[1] for count in (1, 8))
    assert eight < 0.75 * one


def test_a_hundred_launches_gain():
    assert times("stencil", 5120, 1, {}, 100)[1] > 2 * times("stencil", 5120, 8, {}, 100)[1]


def test_one_long_launch_gains_though_its_estimate_is_short():
    one, eight = (times("alone", 32768, count, {}, 1)[1] for count in (1, 8))
    assert one > 2 * eight


def test_a_switch_that_all_share_is_found_before_any_split(folder):
    report = report_of(folder, "shuffles", 4096, 200, MACHINES["one switch"])
    assert report["links"]["bytes_per_second"] == pytest.approx(24e9, rel=0.2)
    assert not any(kernel["split"] for kernel in report["kernels"])


def test_measuring_the_links_does_not_put_off_the_split():
    """With a slow link, the split comes some launches after the measurement."""
    assert times("stencil", 2048, 1, {})[0] > 4 * times("stencil", 2048, 8, {"CLOCKWORK_LINK": "8e9"})[0]


@pytest.mark.parametrize("rows, columns", [(1, 2000), (40, 50)])
def test_a_slice_and_the_rest_run_each_block_once(folder, rows, columns):
    """On CPU devices, where the trace shows the slice beside four parts, or beside the whole rest."""
    sliced, trace = support.build(support.ROOT / "tests" / "programs" / "sliced.cu", folder), Path(folder, "trace.json")
    output, report = support.run_on("cpu:4", sliced, rows, columns, env={"MGPU_SPLIT": "auto", "MGPU_TRACE": str(trace)})
    assert output == "0 wrong\n"
    assert trace.read_text().count("count_runs") == (5 if report["kernels"][0]["split"] else 2)


@pytest.mark.parametrize("case", ["irregular/sparse", "irregular/pointers_in_memory", "core/partial_copies",
                                  "api/symbols", "placement/faces_of_a_box"])
def test_rehearsals_and_changes_leave_results_alone(folder, case):
    source = support.ROOT / "tests" / "cases" / f"{case}.cu"
    sabotaged = support.build(source, folder, support.BUILD / "tests" / "sabotaged.o")
    for devices, seed in [("cpu:4", "1"), ("cpu:4", "2"), *([("lanes:4", "1"), ("lanes:4", "2")] * support.has_gpu())]:
        output, _ = support.run_on(devices, sabotaged, env={"MGPU_SPLIT": "auto", "SABOTAGE_WIDTHS": seed, "MGPU_SCHEDULE": seed})
        assert output == source.with_suffix(".expected").read_text(), (devices, seed)
