"""When a device call fails, the program gets an error or the right result, and nothing leaks."""

import itertools
import re

import pytest
import sabotage
import support

HERE = support.ROOT / "tests" / "sabotage"
CASES = support.ROOT / "tests" / "cases"

# A scene, its settings, and calls that it must reach.
SCENES = [("mirror", {}, {"reserve", "map", "queue_new", "event_new", "copy", "fill", "launch", "load", "wait"}),
          ("mirror", {"MGPU_PEER": "0"}, {"pin", "copy"}),
          ("merge", {}, {"launch", "function"}),
          ("pointers", {}, {"variable", "finish"}),
          ("eviction", {"MGPU_MEMORY": "12M"}, {"map"})]


def survive(program, scene, settings, calls):
    """Returns the name of the first call that failed, and what went wrong if anything did."""
    env = {"MGPU_DEVICES": "cpu:3", "MGPU_SPLIT": "always", "MGPU_SCHEDULE": "1", "SABOTAGE_CALLS": calls, **settings}
    done = support.run([program, scene], env=env, status=None, timeout=60)
    failed = re.search(r"sabotage: (\w+) fails", done.stderr)
    is_right = done.returncode == 0 and "leaked" not in done.stderr and (failed or done.stdout == "0 errors\n")
    return failed and failed[1], None if is_right else f"{scene} {env}: {done.returncode} {done.stderr[-600:]}"


def problems_of(program, scene, settings, wanted):
    reached = set()
    for number in itertools.count(1):
        name, problem = survive(program, scene, settings, str(number))
        yield problem
        if not name:
            break
        if name not in reached or number % 8 == 0:
            yield survive(program, scene, settings, f"{number}-1000000")[1]
        reached.add(name)
    assert wanted <= reached, f"{scene} never calls {wanted - reached}"


def test_each_device_call_fails_in_turn(folder):
    program = support.build(HERE / "survivor.cu", folder, sabotage.RUNTIME)
    problems = [problem for scene in SCENES for problem in problems_of(program, *scene) if problem]
    assert not problems, "\n".join([f"{len(problems)} problems", *problems[:20]])


def test_a_kernel_that_faults_on_one_device_fails_all_that_follows(folder):
    program = support.build(HERE / "faulting.cu", folder)
    for block, schedule in itertools.product([0, 3, 7], range(1, 6)):
        output, report = support.run_on("cpu:4", program, block, env={"MGPU_SCHEDULE": str(schedule)})
        assert output == "cudaErrorLaunchFailure\n" * 4, (block, schedule, output)
        assert report["kernels"][0]["split"] >= 1


@pytest.mark.parametrize("case, kernel", [("core/overlapping_writes", "merge_changes"), ("irregular/atomic_reductions", "merge_reductions")])
def test_a_broken_merge_is_noticed(folder, case, kernel):
    program = support.build(CASES / f"{case}.cu", folder, sabotage.RUNTIME)
    expected = (CASES / f"{case}.expected").read_text()
    assert support.run_on("cpu:4", program, env={"SABOTAGE_KERNEL": "none", "SABOTAGE_TRUST": "1"})[0] == expected
    assert support.run_on("cpu:4", program, env={"SABOTAGE_KERNEL": kernel, "SABOTAGE_TRUST": "1"})[0] != expected
