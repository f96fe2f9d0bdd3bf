"""What a user sees of the runtime: its variables, its report, its trace and its messages."""

import json

import pytest
from support import ROOT, build, run, run_on

SUM = f"sum {4 * 256 * 256}\n"


def program_in(folder):
    return build(ROOT / "tests/programs/observed.cu", folder)


def rows_of(report):
    return {row["name"].split("(")[0]: row for row in report["kernels"]}


@pytest.mark.parametrize("name, value", [*(("MGPU_DEVICES", bad) for bad in ["cpu:many", "cpu:2@3G", "lanes:8@3", "lanes:8@0G", "lanes:8@3GB"]),
                                         ("MGPU_SPLIT", "yes"), ("MGPU_MEMORY", "lots"), ("MGPU_REPORT", "out.txt")])
def test_a_malformed_variable_gets_one_message(folder, name, value):
    done = run([program_in(folder)], cwd=folder, env={"MGPU_DEVICES": "cpu:2", name: value}, status=1)
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1
    assert name in done.stderr and value in done.stderr


def test_the_report_describes_each_kernel(folder):
    output, report = run_on("cpu:4", program_in(folder))
    rows = rows_of(report)
    assert output == SUM
    assert rows["smooth"]["name"] == "smooth(int const*, int*)"
    assert (rows["smooth"]["split"], rows["smooth"]["axis"], rows["smooth"]["merge"]) == (4, "y", "none")
    assert rows["smooth"]["bytes_between_devices"] == 3 * 3 * 256 * 4  # the first step reads a fill
    assert rows["add_up"]["merge"] == "reduce"
    source = (ROOT / "tests/programs/observed.cu").read_text().splitlines()
    assert "take_tickets<<<" in source[rows["take_tickets"]["line"] - 1]
    assert rows["take_tickets"]["split"] == 0 and "atomic" in rows["take_tickets"]["why_not"]
    assert abs(sum(row["share"] for row in rows.values()) - 1) < 1e-6
    assert sum(row["bytes_between_devices"] for row in rows.values()) == report["bytes"]["between_devices"]
    assert report["advice"]


def test_a_kernels_arrays_add_up_to_its_bytes_however_they_are_merged(folder):
    rows = rows_of(run_on("cpu:4", build(ROOT / "samples/particles.cu", folder))[1])
    assert rows["put_in_cells"]["merge"] == "both"
    for row in rows.values():
        assert sum(array["bytes_between_devices"] for array in row["arrays"]) == row["bytes_between_devices"] > 0


def test_the_report_names_an_array_and_the_kernels_that_disagree_about_it(folder):
    source = ROOT / "tests/programs/disputed.cu"
    program = build(source, folder)
    output, report = run_on("cpu:4", program)
    by_rows, by_columns, count = report["kernels"]
    [array] = by_columns["arrays"]
    assert output == "12\n" and array["file"].endswith("disputed.cu")
    assert "cudaMalloc(&cells" in source.read_text().splitlines()[array["line"] - 1]
    assert (array["size"], array["bytes_between_devices"]) == (256 * 256 * 4, 6 * 256 * 256 * 3)
    assert (array["disagrees_with"], by_rows["arrays"][0]["disagrees_with"]) == (by_rows["name"], by_columns["name"])
    assert all(array["disagrees_with"] is None for array in count["arrays"])
    assert (count["split"], count["launches"], count["why_not"]) == (5, 6, None)
    assert report["seconds"]["transfers"] > 0 and report["seconds"]["host"] > 0

    table = run([program], env={"MGPU_DEVICES": "cpu:4", "MGPU_SPLIT": "always", "MGPU_REPORT": "1"}).stderr
    assert f"disputed.cu:{array['line']}, which {by_rows['name']} cuts another way" in table
    assert "transfers between devices: " in table and "on the host, to plan and queue: " in table


def test_the_table_goes_to_stderr(folder):
    done = run([program_in(folder)], env={"MGPU_DEVICES": "cpu:2", "MGPU_SPLIT": "never", "MGPU_REPORT": "1"})
    assert done.stdout == SUM
    assert "smooth(int const*, int*) at " in done.stderr and "not split: MGPU_SPLIT is never" in done.stderr


def test_the_trace_has_every_part_and_transfer(folder):
    run_on("cpu:3", program_in(folder), env={"MGPU_TRACE": str(folder / "trace")})
    spans = [event for event in json.loads((folder / "trace").read_text()) if event["ph"] == "X"]
    assert sorted(span["pid"] for span in spans if span["name"].startswith("smooth")) == [1] * 4 + [2] * 4 + [3] * 4
    assert {"fill", "mirror", "merge", "download"} <= {span["name"] for span in spans}
    assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in spans)


def test_nvtx_ranges_name_the_same_things(folder):
    listener = folder / "listener.so"
    run(["nvcc", "-shared", "-cudart=none", "-Xcompiler=-fPIC", ROOT / "tests/programs/nvtx_listener.c", "-o", listener])
    env = {"MGPU_DEVICES": "cpu:2", "MGPU_SPLIT": "always", "NVTX_INJECTION64_PATH": str(listener)}
    ranges = run([program_in(folder)], env=env).stderr.splitlines()
    assert ranges.count("range device 1: smooth(int const*, int*)") == 4 and "range device 0: merge" in ranges


@pytest.mark.parametrize("split", ["always", "auto"])
def test_a_launch_that_cannot_fit_fails_and_loses_nothing(folder, split):
    done = run([program_in(folder), "too much"], env={"MGPU_DEVICES": "cpu:4", "MGPU_SPLIT": split, "MGPU_MEMORY": "8M"})
    assert done.stdout == SUM + "cudaErrorMemoryAllocation\nstill 4\n"
    assert "read_it_all" in done.stderr and "needs 12.0 MiB" in done.stderr and "has 8.0 MiB" in done.stderr
