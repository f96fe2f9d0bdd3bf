"""Programs written to get a wrong result out of splitting. programs/tricky.h describes their form."""

import re

import pytest
import promises
import sabotage
import support

PROGRAMS = {path.stem: path for path in sorted(support.ROOT.glob("tests/programs/tricky_*.cu"))}


def scenes_of(source):
    return re.findall(r"((?:^//.*\n)*)^SCENE\((\w+)\)", source.read_text(), re.M)


def failures_of(program, source):
    for comments, name in scenes_of(source):
        promised = promises.read(comments)
        for devices, env in promises.runs(promised):
            try:
                output, report = support.run_on(devices, program, name, env=env)
                assert output == "right\n"
                promises.check(promised, report, env)
            except AssertionError as failure:
                yield f"{name} on {devices} with {env}: {failure}"
                break


@pytest.mark.parametrize("name", PROGRAMS)
def test_scenes(folder, name):
    program = support.build(PROGRAMS[name], folder, "-std=c++17", sabotage.RUNTIME)
    assert scenes_of(PROGRAMS[name])
    failures = list(failures_of(program, PROGRAMS[name]))
    assert not failures, "\n".join(failures)
