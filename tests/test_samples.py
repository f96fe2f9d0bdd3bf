"""The samples: each is right, gives the same bits on one device and on several, and splits."""

import json
import os
import sys
from xml.etree import ElementTree

import pytest
from support import BUILD, ROOT, build, has_gpu, run, run_on

# Sample, size and steps (which leave a ragged last block), the kernels that split at every launch,
# the kernels of one block, and the most bytes that a further step may move between four devices.
SAMPLES = [
    ("vector_add", 10001, 2, {"add"}, set(), 0),
    ("matrix_product", 140, 2, {"multiply"}, set(), 0),
    ("jacobi", 203, 5, {"initialise", "relax", "digest_rows"}, set(), 6 * 203 * 4),
    ("heat", 35, 4, {"diffuse"}, set(), 6 * 35 * 35 * 4),
    ("nbody", 1000, 2, {"advance"}, set(), 3 * 1000 * 16),
    ("mandelbrot", 75, 2, {"draw"}, set(), 0),
    ("histogram", 70001, 2, {"generate", "count_bytes"}, set(), 6 * 256 * 8),
    ("kmeans", 7001, 2, {"assign"}, {"recentre"}, 9 * 64 * 36),
    ("conjugate_gradients", 21, 3, {"multiply", "descend", "turn"}, {"total"}, 8 * 21 * 21 * 8),
    ("lattice_boltzmann", 140, 3, {"initialise", "wrap", "stream_and_collide", "measure"}, set(), None),
    ("transpose", 150, 3, {"transpose"}, set(), 2 * 150 * 150 * 4),
    ("shallow_water", 140, 3, None, None, 45_000),
    ("breadth_first", 3001, 1, {"expand"}, set(), None),
    ("mesh_search", 15, 1, {"expand"}, set(), None),
    ("unstructured_mesh", 90, 4, {"advance"}, set(), 2 * 8 * 90 * 16),
    ("particles", 14, 2, None, None, 3 * 14**3 * 16),
    ("state_vector", 12, 2, {"rotate_x"}, set(), None),
]
HANDWRITTEN = {path.stem for path in ROOT.glob("samples/handwritten/*.cu")}


def test_every_sample_is_listed():
    assert {row[0] for row in SAMPLES} == {path.stem for path in ROOT.glob("samples/*.cu")}


def splits(report):
    """The names of the kernels that always split, and of those that never did."""
    rows = [(kernel["name"].partition("(")[0], kernel) for kernel in report["kernels"]]
    return ({name for name, kernel in rows if kernel["split"] == kernel["launches"]},
            {name for name, kernel in rows if kernel["split"] == 0})


@pytest.mark.parametrize("name, size, steps, split, whole, most_bytes", SAMPLES)
def test_several_devices_agree_with_one(folder, name, size, steps, split, whole, most_bytes):
    program = build(ROOT / "samples" / f"{name}.cu", folder)
    pairs = [("cpu:1", "cpu:4")] + ([("0", "0,0,0,0"), ("0", "lanes:4")] if has_gpu() else [])
    for one, several in pairs:
        expected, _ = run_on(one, program, size, steps)
        output, report = run_on(several, program, size, steps)
        assert output == expected and output.endswith("\ncorrect\n"), (several, output, expected)
        assert split is None or splits(report) == (split, whole), (several, report["kernels"])

    if most_bytes is not None:
        before, after = (run_on("cpu:4", program, size, count)[1]["bytes"]["between_devices"]
                         for count in (steps, steps + 2))
        assert after - before <= 2 * most_bytes, (before, after)

    if name in HANDWRITTEN:
        check_handwritten(folder, name, size, steps, run_on("cpu:1", program, size, steps)[0])


def check_handwritten(folder, name, size, steps, expected):
    """Three members share one CPU device, which is why this is built behind the prefix."""
    (folder / "handwritten").mkdir()
    program = build(ROOT / "samples" / "handwritten" / f"{name}.cu", folder / "handwritten", "-DNO_LANES")
    for peer in "01":
        team = {"TEAM_DEVICES": "0,0,0", "TEAM_PEER": peer}
        assert run_on("cpu:1", program, size, steps, env=team)[0] == expected


@pytest.mark.parametrize("name", ["overlap", "pageable", "scatter"])
def test_probe(folder, name):
    program = build(ROOT / "samples" / "probes" / f"{name}.cu", folder)
    for devices in ["cpu:3", *(["0,0,0", "lanes:4"] if has_gpu() else [])]:
        assert run_on(devices, program)[0].endswith("\ncorrect\n"), devices


def test_mandelbrot_draws_its_image_and_refuses_bad_sizes(folder):
    program = build(ROOT / "samples" / "mandelbrot.cu", folder)
    for size in ("", "0", "12x", "99999999999999999999"):
        assert "pixels per side, from 1 to" in run([program, size], cwd=folder, status=2).stderr
    assert not (folder / "mandelbrot.pgm").exists()

    run_on("cpu:3", program, 64, 1)
    header, image = b"P5\n64 64\n255\n", (folder / "mandelbrot.pgm").read_bytes()
    pixels = image.removeprefix(header)
    assert len(pixels) == 64 * 64
    assert pixels[32 * 64 + 48] == 0 and pixels[0] > 0  # Inside the set, and outside it.


def script(name, *arguments, status=0):
    return run([sys.executable, "-B", ROOT / "samples" / "bench" / name, *arguments], status=status,
               env={"BUILD": os.path.relpath(BUILD, ROOT), "CUDA_VISIBLE_DEVICES": ""})


def test_demo_and_bench_run_without_a_gpu():
    shown = script("demo.py", "jacobi").stdout
    for words in ("+ MGPU_FOR_EACH_DEVICE(relax<<<", "Split over all", "The checksums match"):
        assert words in shown, shown
    assert "million thread-instructions a second" in script("bench.py").stdout


def test_unknown_names_are_refused():
    assert "'jacobo' is neither" in script("bench.py", "jacobo", status=2).stderr
    assert "'jacobo'" in script("demo.py", "jacobo", status=2).stderr


def saved_results(folder, checksum_on_eight):
    """Made-up results: N-body takes 80 ms on one lane and 16 ms on eight."""

    def sample(checksum, time):
        return {"stdout": f"checksum {checksum}\ncorrect\n", "report": {"kernels": []},
                "stderr": f"ms per step: median {time}, least {time}, most {time}\n"}

    runs = {"plain/nbody 131072 15": sample(1, 10),
            "MGPU_DEVICES=lanes:1/8 translated/nbody 131072 15": sample(1, 80),
            "MGPU_DEVICES=lanes:8 translated/nbody 131072 15": sample(checksum_on_eight, 16)}
    path = folder / "results.json"
    path.write_text(json.dumps({"gpus": [{"name": "A <card>", "memory": 1}], "runs": runs}))
    return ["--load", path, "--chart", folder / "chart.svg"]


def test_bench_marks_a_missed_target_and_draws_it(folder):
    shown = script("bench.py", *saved_results(folder, 1)).stdout
    assert "5.00x as fast (at least 6.5: MISSED)" in shown and "(not measured)" in shown, shown
    words = " ".join(ElementTree.parse(folder / "chart.svg").getroot().itertext())
    assert "5.0×" in words and "lanes of one A <card>" in words


def test_bench_fails_when_a_checksum_differs(folder):
    assert "the results differ" in script("bench.py", *saved_results(folder, 2), status=1).stdout
    assert not (folder / "chart.svg").exists()
