"""Short launches are held back and replayed as graphs, and give the results that they gave singly.

CPU devices get graphs from tests/sabotage/graphs.c.
"""

import re

import pytest
import support

SOURCE = support.ROOT / "tests" / "programs" / "replayed.cu"
SCENES = "downloads fills merges new_argument pauses rotated swapped textures two_streams".split()


def play(devices, *arguments, **env):
    program = support.build_once(SOURCE, "-std=c++17", support.BUILD / "tests" / "sabotaged.o")
    return support.run([program, *arguments], env={"MGPU_DEVICES": devices, "MGPU_SPLIT": "always", **env}, timeout=120)


def nodes(done):
    """How many were launched in graphs, and how many were given new arguments."""
    return map(int, re.search(r"graphs: (\d+) nodes launched, (\d+) updated", done.stderr).groups())


@pytest.mark.parametrize("peer", "10")
@pytest.mark.parametrize("seed", "123")
def test_hostile_schedules_find_no_missing_edge(seed, peer):
    done = play("cpu:4", SABOTAGE_GRAPHS="1", MGPU_SCHEDULE=seed, MGPU_PEER=peer)
    assert done.stdout == "".join(f"{scene} right\n" for scene in SCENES)
    assert next(nodes(done)) > 0


@pytest.mark.parametrize("scene", ["downloads", "rotated", "two_streams"])
def test_most_of_a_loop_is_replayed(scene):
    """Its 240 steps have four parts and four halos each."""
    launched, _ = nodes(play("cpu:4", scene, SABOTAGE_GRAPHS="1"))
    assert launched > 240 * 8 / 2


def test_a_new_argument_changes_only_its_own_nodes():
    launched, updated = nodes(play("cpu:4", "new_argument", SABOTAGE_GRAPHS="1"))
    assert 0 < updated < launched / 8


def test_held_work_starts_by_itself():
    """The program makes no call while it waits, and watches the count of launches that reach the devices."""
    assert play("cpu:4", "unattended", SABOTAGE_GRAPHS="1").stdout == "unattended right\n"


@pytest.mark.skipif(not support.has_gpu(), reason="needs a GPU")
@pytest.mark.parametrize("devices", ["0,0,0,0", "lanes:8", "lanes:8@3G"])
@pytest.mark.parametrize("peer", "10")
def test_on_a_gpu(devices, peer):
    assert play(devices, MGPU_PEER=peer).stdout == "".join(f"{scene} right\n" for scene in SCENES)
