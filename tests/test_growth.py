"""Ten times the operations take about ten times the runtime's own steps. `make bench` has the times."""

import tempfile

import support

PRODUCTS = tempfile.TemporaryDirectory(prefix="cu2mgpu-growth-")


@support.once
def program():
    return support.build(support.ROOT / "samples" / "probes" / "growth.cu", PRODUCTS.name,
                         support.BUILD / "tests" / "counted.o")


@support.cases("uploads", "downloads", "fills", "launches", "streams", "allocations", "nodes")
def test_is_about_linear(_folder, kind):
    printed = support.run([program(), kind, 400], env={"MGPU_DEVICES": "cpu:4", "MGPU_SPLIT": "always"}).stdout
    few, many = (float(line.split()[1]) for line in printed.splitlines())
    assert 0 < many < 16 * few, printed
