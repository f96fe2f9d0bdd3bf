"""Whole programs print what they print on one GPU, which NAME.expected holds.

Besides the comments that promises.py describes, `// flags:` gives arguments for nvcc, `// devices: 4`
rules out other counts, and `// needs: cpu` or `// needs: gpu` rules out the other kind of device.
"""

import pytest
import promises
import sabotage
import support

CASES = support.ROOT / "tests" / "cases"


def build_case(source, folder):
    """With CUDA's runtime as a shared library, so that test_machines.py can put its own in that one's place."""
    flags = promises.read(source.read_text(encoding="latin-1"))["flags"]
    return support.build(source, folder, "-arch=native" if support.has_gpu() else "-arch=sm_90", "-cudart=shared", *flags, sabotage.RUNTIME)


@pytest.mark.parametrize("name", [f"{path.parent.name}/{path.stem}" for path in sorted(CASES.glob("*/*.cu"))])
def test_output(folder, name):
    source = CASES / f"{name}.cu"
    promised = promises.read(source.read_text(encoding="latin-1"))
    if promised["needs"] == ["gpu"] and not support.has_gpu():
        pytest.skip("no GPU")
    program = build_case(source, folder)
    for devices, env in promises.runs(promised):
        output, report = support.run_on(devices, program, env=env)
        assert output == source.with_suffix(".expected").read_text(), f"wrong output on {devices} with {env}"
        promises.check(promised, report, env)
