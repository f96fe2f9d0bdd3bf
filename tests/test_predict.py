"""`cu2mgpu predict`, on a CPU device, whose kernel times are estimates."""

import json
from pathlib import Path

import pytest
import support
import test_libraries

SAMPLES = support.ROOT / "samples"
ALWAYS = {"MGPU_SPLIT": "always"}


def sample(name):
    return support.build_once(SAMPLES / f"{name}.cu")


def predict(folder, *words, env=None, status=0):
    return support.run([support.TOOL, "predict", *words], cwd=folder, env={"MGPU_DEVICES": "cpu:2", **(env or {})},
                       status=status)


def machines(folder, options, *command, env=None):
    predict(folder, *options.split(), "--json", "p.json", "--", *command, env=env)
    return json.loads(Path(folder, "p.json").read_text())["machines"]


def bytes_moved(program, *arguments):
    return support.run_on("cpu:4", program, *arguments)[1]["bytes"]["between_devices"]


def test_runs_the_program_once_and_says_what_it_is(folder):
    shown = predict(folder, "--json", "p.json", "--", sample("jacobi"), 64, 3).stdout
    assert shown.count("\ncorrect\n") == 1
    assert "A prediction, not a measurement" in shown and "kernel times are estimated" in shown
    found = json.loads(Path(folder, "p.json").read_text())["machines"]
    assert [(m["gpus"], m["link"]) for m in found] == [(g, k) for g in (2, 4, 8) for k in ("nvlink", "pcie4", "no-peer")]
    assert all(m["bytes_between_devices"] == 0 and m["speed_up"] == pytest.approx(1, abs=0.02) for m in found)


@pytest.mark.parametrize("name, size, error", [
    ("jacobi", 203, 0), ("nbody", 500, 0), ("histogram", 70001, 0), ("state_vector", 12, 0), ("shallow_water", 140, 0),
    ("conjugate_gradients", 33, 0.2)])
def test_bytes_are_those_that_devices_move(folder, name, size, error):
    """Indices in memory are recorded only by slices."""
    program = support.build(SAMPLES / f"{name}.cu", folder)
    [found] = machines(folder, "--gpus 4 --links pcie4", program, size, 2, env=ALWAYS)
    assert found["bytes_between_devices"] == pytest.approx(bytes_moved(program, size, 2), rel=error)
    assert found["bytes_between_devices"] > 0


@pytest.mark.parametrize("case", ["api/pitched_and_textures", "api/symbols", "api/streams_and_events", "api/graph_replay"])
def test_follows_the_whole_api(folder, case):
    program = support.build(support.ROOT / "tests" / "cases" / f"{case}.cu", folder)
    [found] = machines(folder, "--gpus 4 --links nvlink", program, env=ALWAYS)
    assert found["bytes_between_devices"] == pytest.approx(bytes_moved(program), rel=0.01)


@pytest.mark.parametrize("name, arguments", [("matrix_iteration", (192, 2)), ("spectral", (64, 2, 2))])
def test_follows_library_calls(folder, name, arguments):
    program = support.build(SAMPLES / "libraries" / f"{name}.cu", folder, *test_libraries.stand_in())
    [found] = machines(folder, "--gpus 4 --links nvlink", program, *arguments, env=ALWAYS)
    assert found["bytes_between_devices"] == bytes_moved(program, *arguments) > 0


def test_a_slower_link_takes_longer_and_the_loss_has_its_line(folder):
    fast, slow = machines(folder, "--gpus 4 --links 47G,1M", sample("nbody"), 2000, 6, env=ALWAYS)
    assert fast["bytes_between_devices"] == slow["bytes_between_devices"]
    least = slow["bytes_between_devices"] / 4 / 1e6
    assert least < slow["seconds"] - fast["seconds"] < 4 * least and slow["speed_up"] < fast["speed_up"]
    [loss] = [loss for loss in slow["losses"] if "advance moves" in loss["cause"]]
    assert "advance<<<" in Path(SAMPLES, loss["file"]).read_text().splitlines()[loss["line"] - 1]


def test_never_splits_nothing(folder):
    [found] = machines(folder, "--gpus 8 --links nvlink", sample("jacobi"), 128, 3, env={"MGPU_SPLIT": "never"})
    assert found["bytes_between_devices"] == 0 and "MGPU_SPLIT" in found["losses"][0]["cause"]


@pytest.mark.parametrize("words, message", [
    ("--gpus 0 -- true", "from 1 to 64, not '0'"), ("--gpus 2,,4 -- true", "not ''"), ("--links wifi -- true", "not 'wifi'"),
    ("--links 0G -- true", "not '0G'"), ("--json -- true", "--json needs a value"), ("--fast -- true", "no option --fast"),
    ("--gpus 2", "needs a program"), ("--json nowhere/p.json -- true", "cannot write nowhere/p.json")])
def test_bad_options_are_refused_before_the_run(folder, words, message):
    assert message in predict(folder, *words.split(), status=2).stderr


@pytest.mark.parametrize("command, message", [("true", "no CUDA call through cu2mgpu"), ("false", "failed with status 1")])
def test_a_run_that_shows_nothing_leaves_an_earlier_file_alone(folder, command, message):
    Path(folder, "p.json").write_text("earlier")
    assert message in predict(folder, "--json", "p.json", "--", command, status=1).stderr
    assert Path(folder, "p.json").read_text() == "earlier"
