"""Programs written to get a wrong result out of splitting. programs/tricky.h describes their form."""

import re

import support

PROGRAMS = {path.stem: path for path in sorted(support.ROOT.glob("tests/programs/tricky_*.cu"))}


def scenes_of(source):
    for comments, name in re.findall(r"((?:^//.*\n)*)^SCENE\((\w+)\)", source.read_text(), re.M):
        wanted = {"split": [], "moved": [], "env": []}
        for key, words in re.findall(r"^// (split|moved|env): (.*)$", comments, re.M):
            wanted[key] += words.split()
        yield name, wanted


def settings_for(wanted):
    """Pairs of devices and environment. The promises about splitting hold where there are four."""
    yield "cpu:4", {}
    yield "cpu:4", {"MGPU_SCHEDULE": "1", "MGPU_PEER": "0"}
    yield "cpu:4", {"MGPU_SPLIT": "auto"}
    if not wanted["env"]:
        yield from [("cpu:1", {}), ("cpu:3", {"MGPU_SCHEDULE": "2"}), ("cpu:8", {"MGPU_SCHEDULE": "3"})]
    if support.has_gpu():
        yield "0,0,0,0", {}


def check_scene(program, name, wanted, devices, env):
    output, report = support.run_on(devices, program, name, env={**env, **dict(pair.split("=") for pair in wanted["env"])})
    assert output == "right\n"
    if report["devices"] != 4 or "MGPU_SPLIT" in env:
        return
    for kernel in wanted["split"]:
        rows = [row for row in report["kernels"] if re.search(rf"\b{kernel}\b", row["name"])]
        assert rows and all(row["split"] == row["launches"] for row in rows), f"{kernel} did not split: {rows}"
    for limit in wanted["moved"]:
        moved = report["bytes"]["between_devices"]
        assert moved <= int(limit), f"{moved} bytes moved, over {limit}"


def failures_of(program, source):
    for name, wanted in scenes_of(source):
        for devices, env in settings_for(wanted):
            try:
                check_scene(program, name, wanted, devices, env)
            except AssertionError as failure:
                yield f"{name} on {devices}: {failure}"
                break


@support.cases(*PROGRAMS)
def test_scenes(folder, name):
    program = support.build(PROGRAMS[name], folder, "-std=c++17")
    assert list(scenes_of(PROGRAMS[name]))
    failures = list(failures_of(program, PROGRAMS[name]))
    assert not failures, "\n".join(failures)
