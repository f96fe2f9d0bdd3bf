"""Seeded command lines give the same status, files and dependencies with the prefix as without."""

import random
import re

import pytest
from support import BUILD, TOOL, run
from test_prefix import KERNEL, MAIN
from test_translator import write

SOURCES = {"a.cu": '#include "near.h"\n#include <far.h>\n' + MAIN % "k<<<8, 1>>>(p)", "near.h": "#pragma once\n" + KERNEL,
           "my src/b.cu": '#include <far.h>\n__global__ void b(int *p) { p[blockIdx.x] = FAR; }\n', "c.c": "int c;\n",
           "one/far.h": "#define FAR 1\n", "two/far.h": "#define FAR 2\n", "out/.keep": "", "flags": "-DFROM_FILE -Itwo"}

# One of each list is taken. Some mixtures are mistakes, which must fail alike.
CHOICES = [
    [["a.cu"]] * 4 + [["a.cu", "my src/b.cu"], ["c.c", "a.cu"], ["my src/b.cu"], ["-x", "cu", "./a.cu"]],
    [["-c"]] * 4 + [[], [], ["-dc"], ["-lib"], ["-ptx"], ["-M"], ["-shared", "-Xcompiler", "-fPIC"]],
    [[], [], ["-o", "made"], ["-o=out/made.o"]],
    [[], [], ["-odir", "out"]],
    [[], ["-MD"], ["-MMD", "-MP"], ["-MD", "-MF", "rules.d"], ["-MMD", "-MT", "target"], ["-Xcompiler", "-MMD"]],
    [["-Ione"], ["-Ione", "-Itwo", "-isystem", "one"], ["-isystem=two"], ["-optf", "flags"], ["-Xcompiler", "-Ione"],
     ["-Ione", "-include", "near.h"]],
    [[], [], [], ["-g", "-lineinfo"], ["--keep"], ["-gencode", "arch=compute_90,code=sm_90"], ["-std=c++20"]],
]


def outcome(folder, command):
    write(folder, SOURCES)
    done = run(command, cwd=folder, status=None)
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    rules = {name: path.read_text() for name, path in files.items() if name.endswith(".d")} | {"": done.stdout}
    own = re.compile(rf"{re.escape(str(BUILD.resolve()))}/include/mgpu\.h:?|tmpxft[\w-]+|\\\n")
    return done.returncode, sorted(files), {name: own.sub(" ", text).split() for name, text in rules.items()}


@pytest.mark.parametrize("seed", range(24))
def test_nvcc_and_the_prefix_agree(folder, seed):
    chance = random.Random(seed)
    groups = [chance.choice(each) for each in CHOICES]
    chance.shuffle(groups)
    line = ["nvcc", *(word for group in groups for word in group)]
    assert outcome(folder / "ours", [TOOL, *line]) == outcome(folder / "plain", line), line
