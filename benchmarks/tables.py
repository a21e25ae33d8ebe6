"""Measure accuracy and reading speed on this machine, and write the tables of docs/benchmarks.md and README.md.

    python -m benchmarks.tables SETS

SETS holds the data sets that docs/benchmarks.md lists. This takes about 40 minutes on 2 otherwise idle cores, and
runs on Linux only. Each finished measurement is kept under --out, so the same command goes on after an interruption.
Remove that folder to measure again. The pages are written only once every measurement is there.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DEFAULT, PPOCR, INT8 = "the default", "PP-OCRv6", "the default, after `export --int8`"
SPEED_SET, UNTRAINED_SET = "plates", "scene"
REFUSED = 2

Figures = dict[str, Any]


@dataclass(frozen=True)
class DataSet:
    name: str
    title: str
    seconds: int = 120
    # The sets of short texts are trained from both bases. Doing so for lines too would take a quarter of an hour more.
    bases: tuple[str, ...] = (DEFAULT, PPOCR)


SETS = (
    DataSet("plates", "Chinese plates"),
    DataSet("plates-whole", "Whole US plates"),
    DataSet("codes", "Distorted codes"),
    DataSet("amounts", "Cheque amounts"),
    DataSet("meters", "Meter photographs"),
    DataSet("early-print", "15th-century print", bases=(DEFAULT,)),
    DataSet("handwriting", "Handwriting", 300, (DEFAULT,)),
    DataSet("arabic", "Printed Arabic", 300, (DEFAULT,)),
)


@dataclass(frozen=True)
class Results:
    machine: dict[str, str]
    trained: dict[tuple[DataSet, str], Figures]
    untrained: Figures
    speed: dict[str, Figures]


def this_machine() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = re.sub(r"\((R|TM)\)| Processor", "", cpu.get("model name", platform.machine()))
    flags = set(cpu.get("flags", "").split())
    features = ["AVX-512"] if "avx512f" in flags else ["AVX2"] if "avx2" in flags else []
    features.append("bfloat16" if flags & {"avx512_bf16", "amx_bf16"} else "no bfloat16")
    if threads := os.environ.get("OMP_NUM_THREADS"):
        features.append(f"OMP_NUM_THREADS={threads}")
    libraries = {"torch": "torch", "ONNX Runtime": "onnxruntime", "RapidOCR": "rapidocr"}
    versions = [f"{title} {version(package)}" for title, package in libraries.items()]
    return {
        "hardware": f"{len(os.sched_getaffinity(0))} CPU cores ({name}, {', '.join(features)})",
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def kept(file: Path, measure: Callable[[], Figures]) -> Figures:
    """What the file holds, which is measured first if it is not there."""
    if not file.exists():
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(measure(), indent=2), encoding="utf-8")
        partial.replace(file)
    return dict(json.loads(file.read_text(encoding="utf-8")))


def python(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs on the CPU, also where there is a GPU, since the tables name the CPU."""
    command = [sys.executable, *map(str, arguments)]
    print("python", *command[1:], file=sys.stderr, flush=True)
    return subprocess.run(
        command, stdout=subprocess.PIPE, encoding="utf-8", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )


def output_of(done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode:
        sys.exit(f"That failed with status {done.returncode}. The finished measurements are kept for the next try.")
    return done.stdout


def figures_from(*arguments: object) -> Figures:
    return dict(json.loads(output_of(python(*arguments))))


def train(folder: Path, data: DataSet, base: str, seconds: int, out: Path) -> Figures:
    # The copy of PP-OCRv6 that RapidOCR itself reads with, so that nothing is downloaded.
    start = distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx") if base == PPOCR else "mini"
    options = ["--sets", data.name, "--base", start, "--time", f"{seconds}s", "--seeds", 0, "--out", out, "--json"]
    file = out / f"{data.name}-{'ppocr' if base == PPOCR else 'mini'}-{seconds}s.json"
    return kept(file, lambda: figures_from(HERE / "accuracy.py", folder, *options) | {"seconds": seconds})


def compare_speeds(folder: Path, runs: dict[str, str], rounds: int) -> Figures:
    """The figures of each engine, under its title. The int8 model is left out where `export` refuses to write it."""
    export = python("-m", "glyphsmith", "export", runs[DEFAULT], "--int8", "--overwrite")
    models = {runs[DEFAULT]: DEFAULT}
    if export.returncode != REFUSED:
        models[output_of(export).strip()] = INT8
    models[runs[PPOCR]] = f"trained from {PPOCR}"
    titles = {"rapidocr": "RapidOCR", "tesseract": "Tesseract, English", **models}
    measured = figures_from(HERE / "speed.py", folder, *models, "--rounds", rounds)
    return {titles[name]: figures for name, figures in measured.items()}


def measure_all(folder: Path, out: Path, seconds: int | None, rounds: int) -> Results:
    out.mkdir(parents=True, exist_ok=True)
    machine = this_machine()
    if (earlier := kept(out / "machine.json", lambda: machine)) != machine:
        sys.exit(
            f"{out} has measurements from {' with '.join(earlier.values())}, but this is "
            f"{' with '.join(machine.values())}. One table is for one machine: remove that folder, or give --out."
        )
    trained = {
        (data, base): train(folder, data, base, seconds or data.seconds, out) for data in SETS for base in data.bases
    }
    scoring = ["eval", "mini", folder / UNTRAINED_SET / "test", "--alnum", "--ignore-case", "--json"]
    untrained = kept(out / "untrained.json", lambda: figures_from("-m", "glyphsmith", *scoring)["pooled"])
    runs = {base: figures["run"] for (data, base), figures in trained.items() if data.name == SPEED_SET}
    file = out / f"speed-{Path(runs[DEFAULT]).name}-{rounds}-rounds.json"
    return Results(machine, trained, untrained, kept(file, lambda: compare_speeds(folder / SPEED_SET, runs, rounds)))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def accuracy_section(results: Results) -> str:
    rows = [
        [
            data.name,
            base,
            f"{own['seconds']} s",
            f"{own['accuracy']:.1%}",
            f"{own['cer']:.2%}",
            f"{own['steps']:,}",
            f"{own['command_seconds']:.0f} s",
        ]
        for (data, base), own in results.trained.items()
    ]
    return (
        f"Measured on {results.machine['hardware']}, with {results.machine['software']}. "
        "Each row is one run, with seed 0.\n\n"
        + table(["Set", "Base", "Training time", "Exact match", "CER", "Steps", "Whole command"], rows)
        + f"\n\nWith no training, `mini` reads {results.untrained['accuracy']:.1%} of the "
        f"{results.untrained['samples']:,} test words of the {UNTRAINED_SET} set, "
        "counting only letters and digits and ignoring case."
    )


def speed_section(results: Results) -> str:
    rows = [
        [
            title,
            f"{own['accuracy']:.1%}",
            f"{own['rate']:,.0f}",
            f"{own['rate'] / results.speed['RapidOCR']['rate']:.1f}",
            f"{1000 * own['latency']:.1f} ms",
            f"{own['start_to_exit_seconds']:.2f} s",
            f"{own['memory_megabytes']:.0f} MB",
            f"{own['model_megabytes']:.1f} MB" if "model_megabytes" in own else "",
        ]
        for title, own in results.speed.items()
    ]
    header = ["Engine", "Exact match", "Crops a second", "Times RapidOCR", "One crop", "Start to exit", "Memory"]
    note = "\n\n`export --int8` refused the default model on this machine, so it has no row."
    return (
        f"Measured on {results.machine['hardware']}, on the {SPEED_SET} set.\n\n"
        + table([*header, "Model file"], rows)
        + ("" if INT8 in results.speed else note)
    )


def readme_section(results: Results) -> str:
    sets, speed = [data for data in SETS if PPOCR in data.bases], results.speed
    starts = {
        DEFAULT: ("the default, with no download", speed[DEFAULT]),
        PPOCR: ("`--base ppocr-v6-small`", speed[f"trained from {PPOCR}"]),
    }
    rows = [
        [
            title,
            f"{own['model_megabytes']:.0f} MB",
            *(f"{results.trained[data, base]['accuracy']:.1%}" for data in sets),
        ]
        for base, (title, own) in starts.items()
    ]
    (old_print,) = (own for (data, _), own in results.trained.items() if data.name == "early-print")
    times = {title: own["rate"] / speed["RapidOCR"]["rate"] for title, own in speed.items()}
    return (
        f"The share of unseen crops that are read exactly, after {old_print['seconds']} s of training on "
        f"{results.machine['hardware']}:\n\n"
        + table(["Starting model", "Model file", *(data.title for data in sets)], rows)
        + f"\n\nAfter the same training time, the default misreads {old_print['cer']:.1%} of the characters of "
        "15th-century print.\n"
        f"It reads {speed[DEFAULT]['rate']:,.0f} plates a second on that machine, "
        f"{times[DEFAULT]:.0f} times as many as RapidOCR"
        + (f", and {times[INT8]:.0f} times as many after `export --int8`." if INT8 in times else ".")
    )


# For each page, the name in a pair of markers, and what goes between them.
PAGES: dict[str, dict[str, Callable[[Results], str]]] = {
    "README.md": {"results": readme_section},
    "docs/benchmarks.md": {"accuracy": accuracy_section, "speed": speed_section},
}


def with_section(text: str, name: str, section: str) -> str:
    start, end = f"<!-- {name}: written by benchmarks/tables.py -->", f"<!-- end of {name} -->"
    before, _, rest = text.partition(start)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"A page lacks the lines {start} and {end}. Put them back, and run this again.")
    return f"{before}{start}\n\n{section}\n\n{end}{after}"


def write_pages(root: Path, results: Results) -> None:
    texts = {}
    for page, sections in PAGES.items():
        texts[page] = (root / page).read_text(encoding="utf-8")
        for name, section in sections.items():
            texts[page] = with_section(texts[page], name, section(results))
    for page, text in texts.items():
        (root / page).write_text(text, encoding="utf-8")
        print(f"Wrote {root / page}.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--out", type=Path, default=HERE.parent / "runs" / "tables", help="default: runs/tables")
    parser.add_argument("--root", type=Path, default=HERE.parent, help="the folder that has README.md and docs/")
    parser.add_argument("--seconds", type=int, help="train every set for this long, instead of its own time")
    parser.add_argument("--rounds", type=int, default=7, help="how often each engine's speed is measured")
    options = parser.parse_args(arguments)
    parts = [f"{data.name}/{part}" for data in SETS for part in ("train", "test")] + [f"{UNTRAINED_SET}/test"]
    if missing := [part for part in parts if not (options.folder / part / "labels.tsv").is_file()]:
        parser.error(f"{options.folder} has no labels.tsv in: {', '.join(missing)}")
    results = measure_all(options.folder.resolve(), options.out.resolve(), options.seconds, options.rounds)
    write_pages(options.root, results)


if __name__ == "__main__":
    main()
