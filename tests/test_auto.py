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
# By size, the steps in which the start-up and the trials are over by half way.
STEPS = {256: 200, 1024: 1600, 2048: 600, 4096: 200, 16384: 200}


def program():
    return support.build_once(support.ROOT / "tests" / "clockwork" / "loops.cu", support.BUILD / "tests" / "clockwork.o")


def step(scene, size, count, env):
    done = support.run([program(), scene, size, STEPS[size]], env={"MGPU_DEVICES": f"cpu:{count}", **env})
    return float(done.stdout)


def gain(scene, size, machine):
    return step(scene, size, 1, {}) / step(scene, size, 8, MACHINES[machine])


@pytest.mark.parametrize("scene", ["stencil", "boundaries", "transposes", "shuffles", "mixed", "butterflies", "gathers"])
def test_never_settles_on_a_slower_way(scene):
    gains = {(size, machine): gain(scene, size, machine) for size in STEPS for machine in MACHINES}
    assert min(gains.values()) > 1 / 1.02, gains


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
    report = Path(folder, "report.json")
    step("boundaries", 256, 8, {"MGPU_REPORT": str(report)})
    assert not any(json.loads(report.read_text())["peak_device_bytes"][1:])


def test_measuring_the_links_does_not_put_off_the_split():
    """With a slow link, the split comes some launches after the measurement."""
    assert step("stencil", 2048, 1, {}) > 4 * step("stencil", 2048, 8, {"CLOCKWORK_LINK": "8e9"})
