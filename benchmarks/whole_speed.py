"""Glyphsmith beside RapidOCR's default pipeline on whole images, from files to text, in one run. Linux only.

    python benchmarks/whole_speed.py IMAGES MODEL... [--pages]

IMAGES is a folder with a labels.jsonl. RapidOCR gets the better of one worker with all cores, and a worker for each.
On photographs, the score is the share of the labels that are among an image's texts, by letters and digits alone,
since a stock engine knows neither which text is wanted nor how it is typed. With --pages, it is the pages' CER,
and Tesseract takes part if it is installed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from sets import page_cer, whole_rows_of
from turns import CORES, Read, in_parallel, measure, seconds_and_megabytes, take_turns

_ROUNDS, _ROUND_SECONDS, _LARGE = 3, 5, (4000, 3000)


def glyphsmith_engine(model: str) -> Read:
    import glyphsmith

    reader = glyphsmith.Reader(model, whole=True)
    return lambda files: [own.text for own in reader.read_many(files)]


def rapidocr_engine(workers: int) -> Read:
    from rapidocr import RapidOCR

    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": CORES // workers}
    idle = [RapidOCR(params={"Global.log_level": "error", **threads}) for _ in range(workers)]

    def read(files: Sequence[str]) -> list[str]:
        engine = idle.pop()
        texts = ["\n".join(getattr(engine(file), "txts", None) or ()) for file in files]
        idle.append(engine)
        return texts

    return lambda files: in_parallel(read, files, workers)


def tesseract_engine() -> Read:
    def page(file: str) -> str:
        alone = os.environ | {"OMP_THREAD_LIMIT": "1"}
        text = subprocess.run(["tesseract", file, "-"], capture_output=True, text=True, env=alone).stdout
        return "\n".join(line for line in text.splitlines() if line.strip())

    return lambda files: in_parallel(lambda some: list(map(page, some)), files, CORES)


def engine_of(name: str) -> Read:
    kind, _, detail = name.partition(":")
    if kind == "rapidocr":
        return rapidocr_engine(int(detail))
    return tesseract_engine() if kind == "tesseract" else glyphsmith_engine(detail)


def share_found(folder: Path, texts: list[str]) -> float:
    def bare(lines: list[str]) -> Counter[str]:
        return Counter("".join(filter(str.isalnum, line)).upper() for line in lines)

    labels = [bare([region["text"] for region in row["regions"]]) for row in whole_rows_of(folder)]
    found = [own & bare(text.split("\n")) for own, text in zip(labels, texts, strict=True)]
    return sum(map(Counter.total, found)) / sum(map(Counter.total, labels))


def megabytes_when_large(model: str, image: str) -> float:
    """To read the image, enlarged to 12 megapixels, through the command line."""
    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch, "large.jpg")
        Image.open(image).convert("RGB").resize(_LARGE).save(large)
        return seconds_and_megabytes([sys.executable, "-m", "glyphsmith", "read", model, large, "--whole"])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="IMAGES", type=Path)
    parser.add_argument("models", metavar="MODEL", nargs="+")
    parser.add_argument("--pages", action="store_true")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    options = parser.parse_args()
    files = [str(options.folder / row["file"]) for row in whole_rows_of(options.folder)]
    if options.engine:
        score = page_cer if options.pages else share_found
        take_turns(
            engine_of(options.engine), files, lambda texts: score(options.folder, texts), 2 * CORES, _ROUND_SECONDS
        )
        return
    ways = sorted({"rapidocr:1", f"rapidocr:{CORES}"})
    others = ["tesseract"] if options.pages and shutil.which("tesseract") else []
    others += [f"glyphsmith:{model}" for model in options.models]
    measured = measure({name: [sys.executable, *sys.argv, "--engine", name] for name in ways + others}, _ROUNDS)
    peer = max(measured[name]["rate"] for name in ways)
    print("| Engine | Score | Images a second | Times RapidOCR's | One image | Memory at 12 megapixels |")
    print("|---" * 6 + "|")
    for name, own in measured.items():
        kind, _, model = name.partition(":")
        memory = f"{megabytes_when_large(model, files[0]):.0f} MB" if kind == "glyphsmith" else ""
        speed = f"{own['rate']:.2f} | {own['rate'] / peer:.1f} | {1000 * own['latency']:.0f} ms"
        print(f"| {name} | {own['accuracy']:.1%} | {speed} | {memory} |")


if __name__ == "__main__":
    main()
