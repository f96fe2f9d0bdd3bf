"""Ten times the operations take about ten times the runtime's own steps. `make bench` has the times."""

import pytest
import support


def program():
    return support.build_once(support.ROOT / "samples" / "probes" / "growth.cu", support.BUILD / "tests" / "counted.o")


@pytest.mark.parametrize("kind", ["uploads", "downloads", "fills", "launches", "streams", "allocations", "nodes"])
def test_is_about_linear(kind):
    printed = support.run([program(), kind, 400], env={"MGPU_DEVICES": "cpu:4", "MGPU_SPLIT": "always"}).stdout
    few, many = (float(line.split()[1]) for line in printed.splitlines())
    assert 0 < many < 16 * few, printed
