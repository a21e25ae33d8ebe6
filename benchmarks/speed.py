"""Glyphsmith beside RapidOCR, Tesseract and fast-plate-ocr, from image files to text, in one run. Linux only.

    python benchmarks/speed.py SET RUN...

SET has a test/ with labels.tsv, and each RUN is a model that was trained on its train/. Every engine is measured in
a process of its own. RapidOCR (stock PP-OCRv6 small, the recogniser alone) and fast-plate-ocr get their best of
several ways to batch. The latter must be installed, and takes part if --plate-peer names a folder from plate_peer.py.
It prints a JSON object with the figures of each engine, from which tables.py makes the table.
"""

import argparse
import compileall
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib import resources
from importlib.metadata import distribution
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from sets import rows_of
from turns import CORES, ROUNDS, Read, in_parallel, measure, measure_starts, take_turns


def glyphsmith_engine(model: str) -> Read:
    import glyphsmith

    reader = glyphsmith.Reader(model)
    return lambda files: [own.text for own in reader.read_many(files)]


def rapidocr_engine(batch: int, workers: int) -> Read:
    import cv2
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_rec import TextRecInput

    options = {"Rec.rec_batch_num": batch, "EngineConfig.onnxruntime.intra_op_num_threads": CORES // workers}
    engine = RapidOCR(params={"Global.log_level": "error", "Global.use_det": False, "Global.use_cls": False, **options})
    engine(sys.argv[-1])  # Its parts load on first use.
    recogniser: Any = engine.text_rec

    def read(files: Sequence[str]) -> list[str]:
        images: list[Any] = [cv2.imread(file) for file in files]
        return list(recogniser(TextRecInput(images)).txts) if files else []

    return lambda files: in_parallel(read, files, workers)


def plate_peer_engine(folder: str, batch: int, workers: int) -> Read:
    import onnxruntime
    from fast_plate_ocr import LicensePlateRecognizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES // workers
    engine = LicensePlateRecognizer(**plate_peer_files(folder), sess_options=options)

    def read(files: Sequence[str]) -> list[str]:
        return [own.plate for at in range(0, len(files), batch) for own in engine.run(list(files[at : at + batch]))]

    return lambda files: in_parallel(read, files, workers)


def plate_peer_files(folder: str) -> dict[str, str]:
    return {"onnx_model_path": f"{folder}/model.onnx", "plate_config_path": f"{folder}/plates.yaml"}


def tesseract_engine() -> Read:
    def read(files: Sequence[str]) -> list[str]:
        command, alone = ["tesseract", "-", "-", "--psm", "7"], os.environ | {"OMP_THREAD_LIMIT": "1"}
        done = subprocess.run(command, input="\n".join(files), capture_output=True, text=True, env=alone)
        return [page.strip() for page in done.stdout.split("\f")][: len(files)]

    return lambda files: in_parallel(read, files, CORES)


def engine_of(name: str) -> Read:
    """A name is the kind of engine, its way to batch and its model, with colons between them."""
    kind, way, model = name.split(":", 2)
    if kind == "rapidocr":
        return rapidocr_engine(*map(int, way.split("x")))
    if kind == "fast-plate-ocr":
        return plate_peer_engine(model, *map(int, way.split("x")))
    return tesseract_engine() if kind == "tesseract" else glyphsmith_engine(model)


def run_engine(name: str, folder: Path) -> None:
    rows = rows_of(folder)

    def accuracy(texts: list[str]) -> float:
        return statistics.mean(text == label for text, (_, label) in zip(texts, rows, strict=True))

    take_turns(engine_of(name), [str(image) for image, _ in rows], accuracy, fewest=96)


def measure_engines(names: list[str], folder: Path, rounds: int = ROUNDS) -> dict[str, dict[str, float]]:
    image = str(rows_of(folder)[0][0])
    return measure({name: [sys.executable, __file__, "--engine", name, str(folder), image] for name in names}, rounds)


def command_for_one(name: str, image: str) -> list[str]:
    """The engine's command line, or for a library the shortest program."""
    kind, _, model = name.split(":", 2)
    return {
        "glyphsmith": [sys.executable, "-m", "glyphsmith", "read", model, image],
        "tesseract": ["tesseract", image, "-", "--psm", "7"],
        "rapidocr": [
            sys.executable,
            "-c",
            f"import rapidocr; rapidocr.RapidOCR()({image!r}, use_det=False, use_cls=False)",
        ],
        "fast-plate-ocr": [
            sys.executable,
            "-c",
            f"import fast_plate_ocr; fast_plate_ocr.LicensePlateRecognizer(**{plate_peer_files(model)}).run({image!r})",
        ],
    }[kind]


def model_file(name: str) -> Path | None:
    kind, _, model = name.split(":", 2)
    if kind == "rapidocr":
        return Path(str(distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx")))
    if kind == "tesseract":
        return next(Path("/usr/share").glob("tesseract*/**/eng.traineddata"), None)
    return Path(model, "model.onnx") if Path(model).is_dir() else Path(model)


def compare(folder: Path, runs: list[str], rounds: int, plate_peer: Path | None) -> dict[str, dict[str, float]]:
    """The figures of each peer that is there under its kind, and of each run under its own name."""
    image = str(rows_of(folder)[0][0])
    # As pip does on installing. A checkout may have no bytecode, and would compile its source at each start.
    compileall.compile_dir(str(resources.files("glyphsmith")), quiet=1)
    ways = sorted({f"{batch}x{workers}" for batch in (1, 6, 32) for workers in (1, CORES)})
    engines = {"rapidocr": [f"rapidocr:{way}:" for way in ways]}
    if shutil.which("tesseract"):
        engines["tesseract"] = ["tesseract::"]
    if plate_peer:
        engines["fast-plate-ocr"] = [f"fast-plate-ocr:{way}:{plate_peer}" for way in ways]
    engines |= {run: [f"glyphsmith::{run}"] for run in runs}
    measured, results = measure_engines([name for names in engines.values() for name in names], folder, rounds), {}
    fastest = {title: max(names, key=lambda name: measured[name]["rate"]) for title, names in engines.items()}
    starts = measure_starts({name: command_for_one(name, image) for name in fastest.values()}, 2 * rounds + 1)
    for title, names in engines.items():
        best = fastest[title]
        results[title] = own = measured[best] | {"latency": min(measured[name]["latency"] for name in names)}
        own["start_to_exit_seconds"], own["memory_megabytes"] = starts[best]
        if file := model_file(best):
            own["model_megabytes"] = file.stat().st_size / 1e6
        if len(names) > 1:
            print(f"{title} was fastest with {best.split(':')[1]} (batch x workers).", file=sys.stderr)
    if plate_peer:
        # Its weights are untrained.
        del results["fast-plate-ocr"]["accuracy"]
    return results


def stream(model: str, count: int) -> dict[str, float]:
    import glyphsmith

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "crops")
        # In a process of its own, so that the peak of memory is that of reading.
        drawing = ["synth", str(folder), "--pattern", "[0-9A-Z]{2,20}", "--count", "500", "--style", "print"]
        subprocess.run([sys.executable, "-m", "glyphsmith", *drawing], check=True, capture_output=True)
        files, reader = sorted(folder.glob("*.*g")), glyphsmith.Reader(model)
        started = time.perf_counter()
        read = sum(1 for _ in reader.read_many(islice(cycle(files), count)))
    return {
        "crops": read,
        "seconds": round(time.perf_counter() - started, 1),
        "MB": resource.getrusage(0).ru_maxrss // 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SET", type=Path)
    parser.add_argument("runs", metavar="RUN", nargs="+")
    parser.add_argument(
        "--stream", type=int, metavar="N", help="instead, read N rendered crops of mixed widths with RUN"
    )
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="how many turns each engine takes")
    parser.add_argument("--plate-peer", type=Path, metavar="FOLDER")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.engine:
        run_engine(options.engine, options.folder)
    elif options.stream:
        print(stream(options.runs[0], options.stream))
    else:
        print(json.dumps(compare(options.folder / "test", options.runs, options.rounds, options.plate_peer), indent=2))


if __name__ == "__main__":
    main()
