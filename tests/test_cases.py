"""Whole programs print what they print on one GPU, which NAME.expected holds.

Besides the comments that promises.py describes, `// flags:` gives arguments for nvcc, `// devices: 4`
rules out other counts, and `// needs: cpu` or `// needs: gpu` rules out the other kind of device.
"""

import pytest
import promises
import sabotage
import support

CASES = support.ROOT / "tests" / "cases"


@pytest.mark.parametrize("name", [f"{path.parent.name}/{path.stem}" for path in sorted(CASES.glob("*/*.cu"))])
def test_output(folder, name):
    source = CASES / f"{name}.cu"
    promised = promises.read(source.read_text(encoding="latin-1"))
    if promised["needs"] == ["gpu"] and not support.has_gpu():
        pytest.skip("no GPU")
    program = support.build(source, folder, "-arch=sm_90" if not support.has_gpu() else "-arch=native",
                            *promised["flags"], sabotage.RUNTIME)
    for devices, env in promises.runs(promised):
        output, report = support.run_on(devices, program, env=env)
        assert output == source.with_suffix(".expected").read_text(), f"wrong output on {devices} with {env}"
        promises.check(promised, report, env)
