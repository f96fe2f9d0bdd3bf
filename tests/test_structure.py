"""The runtime's shape: its folders include only those below them, and the pure ones are pure."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest
import support

LAYERS = "libraries api execute policy plan memory order report device footprint trips regions ptx base".split()
OBJECTS = support.BUILD / "obj" / "runtime"


def includes():
    """For each folder, the others that its files include."""
    found = defaultdict(set)
    for source in (support.ROOT / "runtime").rglob("*.*"):
        folder = source.parent.relative_to(support.ROOT / "runtime")
        named = re.findall(r'^#include "runtime/(.+)/', source.read_text(), re.M)
        found[folder] |= set(map(Path, named)) - {folder}
    del found[Path()]
    return found


def test_no_folders_include_one_another():
    graph = includes()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_nothing_includes_upward():
    assert {folder.parts[0] for folder in includes()} == set(LAYERS)
    assert not [(folder, other) for folder, others in includes().items() for other in others
                if LAYERS.index(other.parts[0]) < LAYERS.index(folder.parts[0])]


def objects_of(*folders):
    return [OBJECTS / f"{source.relative_to(support.ROOT / 'runtime')}.o"
            for folder in folders for source in (support.ROOT / "runtime" / folder).rglob("*.c")]


def symbols(option, objects):
    return set(support.run(["nm", "--format=just-symbols", option, *objects]).stdout.split())


@pytest.mark.parametrize("layer", ["policy", "plan", "regions"])
def test_is_pure(layer):
    if support.sanitizers.FLAGS:
        pytest.skip("sanitizers add calls and variables")
    below = symbols("--defined-only", objects_of("policy", "plan", "regions")) | {"list_grow", "reasons"}
    library = r"mem\w+|\w*alloc(array)?|free|qsort|fm(in|ax)|pow|(ll)?round|ceil|__\w+[dt]i[23]|__stack_chk_fail|__mem\w+_chk|_GLOBAL_\w+"
    assert not [name for name in symbols("-u", objects_of(layer)) - below if not re.fullmatch(library, name)]
    assert not re.findall(r"O \.t?(?:data|bss)\s.*", support.run(["objdump", "-t", *objects_of(layer)]).stdout)
