"""Random kernels give the host's results on any number of devices, and most of them split.

CPU devices also fault on any access outside a footprint. To look into a failure, build the program
of that seed with `build_program` and run it with `steps` after its own seed.
"""

import os
from pathlib import Path

import pytest
import random_kernels
import sabotage
import support
from random_kernels import loops

HARNESS = Path(random_kernels.__file__).parent
KERNELS = 40
PROGRAMS = int(os.environ.get("TEST_PROGRAMS", "2"))


def build_program(folder, seed, only=None):
    source = folder / f"random_{seed}.cu"
    source.write_text(random_kernels.generate(seed, KERNELS, only))
    return support.build(source, folder, "-std=c++17", "-w", f"-I{HARNESS}", *HARNESS.glob("*.cpp"), sabotage.RUNTIME)


def check_run(devices, program, seed, env=None):
    output, report = support.run_on(devices, program, seed, env={"SABOTAGE_SPREAD": "1", **(env or {})})
    launches = sum(row["launches"] for row in report["kernels"])
    assert output == f"{launches} launches agree with the host\n"
    assert len(report["kernels"]) >= 0.85 * KERNELS, "too many kernels have no valid launch"
    if devices != "cpu:1" and "MGPU_SPLIT" not in (env or {}):
        split = sum(row["split"] for row in report["kernels"])
        assert split >= 0.7 * launches, f"{split} of {launches} launches split"
    return report


@pytest.mark.parametrize("seed", range(1, PROGRAMS + 1))
def test_agree_with_the_host(folder, seed):
    program = build_program(folder, seed)
    check_run("cpu:1", program, 0)
    for run, count in enumerate([4, 2, 3, 8]):
        check_run(f"cpu:{count}", program, run, {"MGPU_SCHEDULE": str(run + 1), "SABOTAGE_TRUST": "1"})
    check_run("cpu:4", program, 4, {"MGPU_PEER": "0"})
    check_run("cpu:3", program, 7, {"MGPU_SCHEDULE": "7", "SABOTAGE_LAYOUT": str(seed), "SABOTAGE_TRUST": "1"})
    check_run("cpu:4", program, 8, {"MGPU_SCHEDULE": "8", "MGPU_SPLIT": "auto"})
    if support.has_gpu():
        check_run("0,0,0,0", program, 5)
        check_run("0,0,0", program, 6, {"MGPU_PEER": "0", "SABOTAGE_TRUST": "1"})


@pytest.mark.parametrize("seed", range(1, PROGRAMS + 1))
def test_marked_and_scouted_agree_with_the_host(folder, seed):
    program = build_program(folder, seed)
    observed = {"SABOTAGE_OBSERVE": "1", "SABOTAGE_TRUST": "1"}
    runs = [("cpu:4", {"MGPU_SCHEDULE": "11"}), ("cpu:3", {"MGPU_SCHEDULE": "12", "SABOTAGE_LAYOUT": str(seed)}),
            ("cpu:8", {"MGPU_SCHEDULE": "13"})]
    for run, (devices, env) in enumerate(runs + [(devices, {}) for devices in ["0,0,0", "lanes:4"] if support.has_gpu()]):
        report = check_run(devices, program, run, observed | env)
        assert "marks" in {row["merge"] for row in report["kernels"]}


@pytest.mark.parametrize("seed", range(1, PROGRAMS + 1))
def test_loops_cut_by_trips_agree_with_one_device(folder, seed):
    source = folder / "loops.cu"
    source.write_text(loops.generate(seed, KERNELS))
    program = support.build(source, folder, "-std=c++17", "-w", sabotage.RUNTIME)
    expected = support.run_on("cpu:1", program)[0]
    assert expected.count("cudaSuccess") == KERNELS
    runs = [("cpu:4", {"MGPU_SCHEDULE": str(seed)}), ("cpu:3", {"SABOTAGE_LAYOUT": str(seed), "MGPU_PEER": "0"})]
    for devices, env in runs + [(devices, {}) for devices in ["0,0,0", "lanes:4"] if support.has_gpu()]:
        output, report = support.run_on(devices, program, env=env)
        assert output.splitlines() == expected.splitlines(), devices
        cut = [row["name"] for row in report["kernels"] if row["axis"] == "trips"]
        least = KERNELS / (4 if "SABOTAGE_LAYOUT" in env else 3)  # random layouts lead some to a cut by blocks
        assert len(cut) >= least and not [name for name in cut if "refused" in name], cut


def test_every_layout_over_large_arrays(folder):
    program = support.build(support.ROOT / "tests" / "programs" / "random_layouts.cu", folder, sabotage.RUNTIME)
    for seed in range(1, 4 * PROGRAMS + 1):
        sets = [f"cpu:{(8, 3, 4, 2)[seed % 4]}", *(["0,0,0", "lanes:8"] if support.has_gpu() else [])]
        env = {"SABOTAGE_LAYOUT": str(seed), "SABOTAGE_TRUST": "1", "MGPU_PEER": str(int(seed % 3 > 0))}
        for devices in sets:
            output, report = support.run_on(devices, program, seed, env=env)
            assert output == "right\n", (seed, devices)
            assert all(row["split"] == row["launches"] for row in report["kernels"]), report["kernels"]


def test_a_seed_gives_the_same_kernels_again():
    whole = random_kernels.generate(7, 5)
    assert whole == random_kernels.generate(7, 5) != random_kernels.generate(8, 5)
    alone = random_kernels.generate(7, 5, only=[3])
    assert alone[alone.index("__global__"):alone.index("#undef")].strip() in whole
