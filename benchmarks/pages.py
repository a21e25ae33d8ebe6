"""Train with --whole on sets of pages, and print how well the models read them.

    python benchmarks/pages.py SETS --sets pages-print pages-handwriting

SETS is as for whole.py. A set of lines, with a labels.tsv, is first put together into pages.
Each model also reads the test pages turned by 5 degrees, every other one the other way.
With --memory, it instead writes searchable PDFs of 50 and of 500 of the test pages, with the first seed's model.
"""

import argparse
import json
import statistics
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pikepdf
from accuracy import Budget, glyphsmith, train
from PIL import Image
from sets import as_pages, page_cer, whole_rows_of, without_boxes
from turns import seconds_and_megabytes

COLUMNS = ("Set", "Page CER", "Reader on true lines", "From finding", "From order", "CER, skewed", "Page WER", "Steps")
_SKEW_DEGREES = 5


def skewed(folder: Path, out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(whole_rows_of(folder)):
        image = Image.open(folder / row["file"]).convert("L")
        turned = image.rotate(_SKEW_DEGREES * (-1) ** number, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
        turned.save(out / row["file"], quality=92)
    return out


def measure(data: Path, test: Path, skewed_test: Path | None, budget: Budget, seed: int, run: Path) -> dict[str, Any]:
    saved = run / "result.json"
    if not saved.exists():
        steps = train(data, run, budget, seed, "--whole")["steps"]
        result = json.loads(glyphsmith("eval", run, test, "--json"))["whole"]["pages"] | {"steps": steps}
        for name, folder in (("test", test), ("skewed", skewed_test)):
            if not folder:
                continue
            readings = glyphsmith("read", run, folder, "--json")
            (run / f"{name}-readings.jsonl").write_text(readings, encoding="utf-8")
            texts = {Path(row["file"]).name: row["text"] for row in map(json.loads, readings.splitlines())}
            result[name] = page_cer(test, [texts[row["file"]] for row in whole_rows_of(test)])
        saved.write_text(json.dumps(result), encoding="utf-8")
    return dict(json.loads(saved.read_text(encoding="utf-8")))


def print_memory(run: Path, folder: Path) -> None:
    images = [folder / row["file"] for row in whole_rows_of(folder)]
    with tempfile.TemporaryDirectory() as scratch:
        for count in (50, 500):
            pages, book = [Path(scratch, f"{number}.pdf") for number in range(count)], Path(scratch, "book.pdf")
            # Each page has an image of its own, as in a real book.
            for page, image in zip(pages, islice(cycle(images), count), strict=True):
                Image.open(image).save(page, resolution=200)
            pikepdf.Job(["qpdf", "--empty", "--pages", *map(str, pages), "--", str(book)]).run()
            out = Path(scratch, f"out-{count}")
            seconds, megabytes = seconds_and_megabytes(
                [sys.executable, "-m", "glyphsmith", "read", run, book, "--to", "pdf", "--out", out]
            )
            sizes = " to ".join(f"{file.stat().st_size / 1e6:.0f} MB" for file in (book, out / book.name))
            print(f"{count} pages, {sizes}: {seconds:.0f} s, {megabytes:.0f} MB of memory", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="SETS", type=Path)
    parser.add_argument("--sets", nargs="+", metavar="NAME", required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/pages"))
    parser.add_argument("--time", default="600s")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--no-boxes", choices=["lines", "joined"], help="train on transcripts, with or without breaks")
    options = parser.parse_args()
    if not options.memory:
        print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name in options.sets:
        data, test = options.folder / name / "train", options.folder / name / "test"
        if (data / "labels.tsv").exists():
            data, test = (as_pages(side, options.out / f"{name}-pages" / side.name) for side in (data, test))
        out = options.out / (options.no_boxes or "")
        runs = {seed: out / f"{name}-{options.time}-{seed}" for seed in options.seeds}
        if options.no_boxes:
            data = without_boxes(data, out / name, joined=options.no_boxes == "joined")
        if options.memory:
            print_memory(runs[options.seeds[0]], test)
            continue
        skewed_test = skewed(test, options.out / f"{name}-skewed")
        results = [measure(data, test, skewed_test, options.time, seed, run) for seed, run in runs.items()]
        keys = ("test", "cer_on_true_lines", "finding", "order", "skewed", "wer", "steps")
        *shares, steps = (statistics.mean(result[key] for result in results) for key in keys)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {steps:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
