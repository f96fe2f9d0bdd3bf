"""The C programs of tests/unit, with a process for each of their tests."""

import pytest
import support


def names_in(source):
    program = support.BUILD / "tests" / source.stem
    return [f"{source.stem[5:]}.{name}" for name in support.run([program, "--list"]).stdout.split()]


@pytest.mark.parametrize("name", [name for source in sorted(support.ROOT.glob("tests/unit/test_*.c"))
                                  for name in names_in(source)])
def test_c(name):
    program, test = name.split(".")
    support.run([support.BUILD / "tests" / f"test_{program}", test], cwd=support.ROOT, env={"BUILD": str(support.BUILD)})
