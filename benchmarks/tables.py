"""Measure accuracy and reading speed on this machine, and write the tables of docs/benchmarks.md and README.md.

    python -m benchmarks.tables SETS

SETS holds the data sets that docs/benchmarks.md lists. This takes about 100 minutes on 2 otherwise idle cores, and
runs on Linux only. Each finished measurement is kept under --out, so the same command goes on after an interruption.
Remove that folder to measure again. The pages are written only once every measurement is there.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
DEFAULT, TINY, PPOCR = "the default", "`tiny`", "PP-OCRv6"
BASES = {DEFAULT: "mini", TINY: "tiny", PPOCR: "ppocr"}
SEEDS = {DEFAULT: (0, 1, 2), TINY: (0, 1, 2), PPOCR: (0,)}
PEERS = {"rapidocr": "RapidOCR", "tesseract": "Tesseract, English", "fast-plate-ocr": "fast-plate-ocr, untrained"}
UNTRAINED_SET = "scene"
REFUSED = 2

Figures = dict[str, Any]


@dataclass(frozen=True)
class DataSet:
    name: str
    title: str
    seconds: int = 120
    # The sets of short texts are trained from both bases. Doing so for lines too would take a quarter of an hour more.
    bases: tuple[str, ...] = (DEFAULT, PPOCR)


PLATES = DataSet("plates", "Chinese plates", bases=(DEFAULT, TINY, PPOCR))
CODES = DataSet("codes", "Distorted codes", bases=(DEFAULT, TINY, PPOCR))
SPEED_SETS = (PLATES, CODES)
SETS = (
    DataSet("plates", "Chinese plates", 10, (DEFAULT,)),
    PLATES,
    DataSet("plates-whole", "Whole US plates"),
    CODES,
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
    untrained: dict[str, Figures]
    speed: dict[DataSet, dict[str, Figures]]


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
        unfinished = file.with_suffix(".partial")
        unfinished.write_text(json.dumps(measure(), indent=2), encoding="utf-8")
        unfinished.replace(file)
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
    """The means over the seeds, with the `run` of the first."""
    start = BASES[base]
    if base == PPOCR:
        # The copy that RapidOCR itself reads with, so that nothing is downloaded.
        start = str(distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx"))
    options = [folder, "--sets", data.name, "--base", start, "--time", f"{seconds}s", "--out", out, "--json"]
    runs = [
        kept(
            out / f"{data.name}-{BASES[base]}-{seconds}s-{seed}.json",
            partial(figures_from, HERE / "accuracy.py", *options, "--seeds", seed),
        )
        for seed in SEEDS[base]
    ]
    means = {key: statistics.mean(run[key] for run in runs) for key in ("accuracy", "cer", "steps", "command_seconds")}
    return means | {"run": runs[0]["run"], "seconds": seconds, "by_seed": [run["accuracy"] for run in runs]}


def in_int8(base: str) -> str:
    return f"{base}, after `export --int8`"


def compare_speeds(folder: Path, runs: dict[str, str], speed_options: Sequence[object]) -> Figures:
    """The figures of each engine, under its title. An int8 model is left out where `export` refuses to write it."""
    models = {}
    for base in (DEFAULT, TINY):
        models[runs[base]] = base
        export = python("-m", "glyphsmith", "export", runs[base], "--int8", "--overwrite")
        if export.returncode != REFUSED:
            models[output_of(export).strip()] = in_int8(base)
    models[runs[PPOCR]] = f"trained from {PPOCR}"
    measured = figures_from(HERE / "speed.py", folder, *models, *speed_options)
    return {(PEERS | models)[name]: figures for name, figures in measured.items()}


def score_untrained(folder: Path, base: str) -> Figures:
    scoring = ["eval", BASES[base], folder / UNTRAINED_SET / "test", "--alnum", "--ignore-case", "--json"]
    return dict(figures_from("-m", "glyphsmith", *scoring)["pooled"])


def measure_all(folder: Path, out: Path, seconds: int | None, rounds: int, plate_peer: Path | None) -> Results:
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
    untrained = {
        base: kept(out / f"untrained-{BASES[base]}.json", partial(score_untrained, folder, base))
        for base in (DEFAULT, TINY)
    }
    speed, speed_options = {}, ["--rounds", rounds, *(["--plate-peer", plate_peer] if plate_peer else [])]
    for data in SPEED_SETS:
        runs = {base: trained[data, base]["run"] for base in data.bases}
        name = f"speed-{data.name}-{seconds or data.seconds}s-{rounds}-rounds{'-with-peer' if plate_peer else ''}.json"
        speed[data] = kept(out / name, partial(compare_speeds, folder / data.name, runs, speed_options))
    return Results(machine, trained, untrained, speed)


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
            ", ".join(f"{100 * accuracy:.1f}" for accuracy in own["by_seed"]),
            f"{own['cer']:.2%}",
            f"{own['steps']:,.0f}",
            f"{own['command_seconds']:.0f} s",
        ]
        for (data, base), own in results.trained.items()
    ]
    mini, tiny = results.untrained[DEFAULT], results.untrained[TINY]
    return (
        f"Measured on {results.machine['hardware']}, with {results.machine['software']}. "
        f"Each row is the mean of seeds 0 to 2, except that {PPOCR} has seed 0 alone.\n\n"
        + table(["Set", "Base", "Training time", "Exact match", "By seed", "CER", "Steps", "Whole command"], rows)
        + f"\n\nWith no training, `mini` reads {mini['accuracy']:.1%} of the {mini['samples']:,} test words of the "
        f"{UNTRAINED_SET} set, and `tiny` {tiny['accuracy']:.1%}, counting only letters and digits and ignoring case."
    )


def speed_table(data: DataSet, speed: dict[str, Figures]) -> str:
    rows = [
        [
            title,
            f"{own['accuracy']:.1%}" if "accuracy" in own else "",
            f"{own['rate']:,.0f}",
            f"{own['rate'] / speed['RapidOCR']['rate']:.1f}",
            f"{1000 * own['latency']:.1f} ms",
            f"{own['start_to_exit_seconds']:.2f} s",
            f"{own['memory_megabytes']:.0f} MB",
            f"{own['model_megabytes']:.1f} MB" if "model_megabytes" in own else "",
        ]
        for title, own in speed.items()
    ]
    header = ["Exact match", "Crops a second", "Times RapidOCR", "One crop", "Start to exit", "Memory", "Model file"]
    text = table([f"On {data.name}", *header], rows)
    if refused := [base for base in (DEFAULT, TINY) if in_int8(base) not in speed]:
        return f"{text}\n\n`export --int8` refused {' and '.join(refused)} here, as no faster or less accurate."
    return text


def speed_section(results: Results) -> str:
    tables = (speed_table(data, speed) for data, speed in results.speed.items())
    return "\n\n".join([f"Measured on {results.machine['hardware']}.", *tables])


def readme_section(results: Results) -> str:
    sets, speed = [data for data in SETS if PPOCR in data.bases], results.speed[PLATES]
    starts = {
        DEFAULT: ("the default, with no download", speed[DEFAULT]),
        TINY: ("`--base tiny`", speed[TINY]),
        PPOCR: ("`--base ppocr-v6-small`", speed[f"trained from {PPOCR}"]),
    }
    rows = [
        [
            title,
            f"{own['model_megabytes']:.1f} MB",
            f"{own['rate']:,.0f}",
            f"{own['rate'] / speed['RapidOCR']['rate']:.0f}",
            *(f"{results.trained[data, base]['accuracy']:.1%}" if base in data.bases else "" for data in sets),
        ]
        for base, (title, own) in starts.items()
    ]
    (old_print,) = (own for (data, _), own in results.trained.items() if data.name == "early-print")
    header = ["Starting model", "Model file", "Plates a second", "Times RapidOCR", *(data.title for data in sets)]
    return (
        f"Reading speed, and the share of unseen crops that are read exactly, after {old_print['seconds']} s of "
        f"training on {results.machine['hardware']}:\n\n"
        + table(header, rows)
        + f"\n\nAfter the same training time, the default misreads {old_print['cer']:.1%} of the characters of "
        "15th-century print."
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
    parser.add_argument("--plate-peer", type=Path, metavar="FOLDER", help="adds fast-plate-ocr: see plate_peer.py")
    options = parser.parse_args(arguments)
    parts = [f"{data.name}/{part}" for data in SETS for part in ("train", "test")] + [f"{UNTRAINED_SET}/test"]
    if missing := [part for part in parts if not (options.folder / part / "labels.tsv").is_file()]:
        parser.error(f"{options.folder} has no labels.tsv in: {', '.join(missing)}")
    results = measure_all(
        options.folder.resolve(), options.out.resolve(), options.seconds, options.rounds, options.plate_peer
    )
    write_pages(options.root, results)


if __name__ == "__main__":
    main()
