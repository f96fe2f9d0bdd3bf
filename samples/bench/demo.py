"""Translates one sample, shows the lines that changed, and compares one device with several."""

import argparse
import difflib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import runner
from runner import BUILD, ROOT, Failure, Run

# The samples' own sizes suit the interpreter, and would end before other cores had woken.
NATIVE_SIZES = {"jacobi": [4096, 20], "nbody": [16384, 3], "matrix_product": [1024, 3], "mandelbrot": [2048, 3]}


def show_changes(source: Path, output: Path) -> None:
    print(f"\n== What cu2mgpu changes in {source}\n")
    changes = difflib.unified_diff((ROOT / source).read_text().splitlines(),
                                   output.read_text().splitlines(), n=0, lineterm="")
    for line in list(changes)[2:]:
        if not line.startswith(("@@", "+#line")):
            print(line[0], line[1:].strip())


def show_translation(source: Path) -> None:
    """Shows the sample and its own header, but not the one that all samples share."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, source.with_suffix(".mgpu.cu").name)
        command = [str(ROOT / BUILD / "bin" / "cu2mgpu"), str(source), "-o", str(output)]
        if subprocess.run(command, cwd=ROOT, check=False).returncode:
            raise Failure("the translation failed")
        show_changes(source, output)
        for header in Path(folder).glob(f"*/{source.stem}.*cuh"):
            show_changes(source.with_suffix(".cuh"), header)


def show_run(title: str, run: Run) -> None:
    print(f"\n== {title}\n\n{run.stdout}{run.time.median:.3f} ms per step", flush=True)


def on_gpus(sample: str, gpus: list[runner.Gpu]) -> tuple[Run, Run]:
    first = runner.run(runner.plain(sample))
    show_run(f"The original, on one {gpus[0].name}", first)
    devices = ",".join(map(str, range(len(gpus)))) if len(gpus) > 1 else "0,0,0,0"
    title = f"{len(gpus)} GPUs" if len(gpus) > 1 else "four contexts that share that GPU"
    second = runner.run(runner.translated(sample), MGPU_DEVICES=devices, MGPU_SPLIT="always", MGPU_REPORT="1")
    show_run(f"On {title} (MGPU_DEVICES={devices} MGPU_SPLIT=always)", second)
    return first, second


def on_cores(sample: str) -> tuple[Run, Run]:
    cores, size = sorted(os.sched_getaffinity(0)), NATIVE_SIZES.get(sample, [])
    first = runner.run(runner.translated(sample), size, MGPU_DEVICES="native", BEFORE=f"taskset -c {cores[0]}")
    show_run("There is no GPU here. Compiled for the CPU, on one core (MGPU_DEVICES=native)", first)
    devices = f"native:{min(len(cores), 4)}"
    second = runner.run(runner.translated(sample), size, MGPU_DEVICES=devices, MGPU_SPLIT="always", MGPU_REPORT="1")
    show_run(f"Split over all {len(cores)} cores (MGPU_DEVICES={devices} MGPU_SPLIT=always)", second)
    return first, second


def demonstrate(sample: str) -> None:
    gpus = runner.gpus()
    print(f"Building cu2mgpu and samples/{sample}.cu", flush=True)
    runner.build([runner.translated(sample), *([runner.plain(sample)] if gpus else [])])
    show_translation(Path("samples", f"{sample}.cu"))
    first, second = on_gpus(sample, gpus) if gpus else on_cores(sample)
    print(f"\n== The report (MGPU_REPORT=1)\n\n{runner.TIMES.sub('', second.stderr)}")
    if first.stdout != second.stdout:
        raise Failure("the results differ")
    print("The checksums match.", "This run is too small to gain speed: `make bench` measures that." if gpus
          else f"The split run was {first.time.median / second.time.median:.1f}x as fast.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make demo", description=__doc__)
    parser.add_argument("SAMPLE", choices=sorted(path.stem for path in ROOT.glob("samples/*.cu")))
    try:
        demonstrate(parser.parse_args().SAMPLE)
    except Failure as failure:
        print(f"demo: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
