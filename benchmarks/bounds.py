"""Measure how time and memory grow with the size of the input, under a cap of 3 GB, for docs/benchmarks.md.

    python benchmarks/bounds.py

Each job runs in a process of its own, at one size and at ten times that size. Linux only.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

import glyphsmith

CAP_BYTES = 3_000_000_000
Job = Callable[[], object]


def line(width: int) -> Image.Image:
    image = Image.new("L", (width, 32), 230)
    text = "".join(Random(0).choices("0123456789", k=width // 14 - 1))
    ImageDraw.Draw(image).text((4, 16), text, 20, ImageFont.load_default(size=24), anchor="lm")
    return image


def words(count: int) -> list[str]:
    return [str(number) for number in Random(0).sample(range(10**8), count)]


def long_entry(width: int, folder: Path) -> Job:
    reader, image = glyphsmith.Reader("mini", lexicon=[*words(199), "12" * (width * 2000 // 8192)]), line(width)
    return lambda: reader.read(image)


def top_20(width: int, folder: Path) -> Job:
    reader, image = glyphsmith.Reader("mini"), line(width)
    return lambda: reader.read(image, top=20)


def characters(width: int, folder: Path) -> Job:
    reader, image = glyphsmith.Reader("mini"), line(width)
    return lambda: reader.read(image, characters=True)


def pattern(width: int, folder: Path) -> Job:
    reader, image = glyphsmith.Reader("mini", pattern="[0-8]+"), line(width)
    return lambda: reader.read(image)


def lexicon(entries: int, folder: Path) -> Job:
    listed, image = words(entries), line(8192)
    return lambda: glyphsmith.Reader("mini", lexicon=listed).read(image)


def rows(count: int, folder: Path) -> Job:
    line(64).save(folder / "a.png")
    (folder / "labels.tsv").write_text("".join(f"a.png\t{word}\n" for word in words(count)))
    return lambda: glyphsmith.evaluate("mini", folder, report=folder / "report.html")


def boxes(count: int, folder: Path) -> Job:
    line(8192).save(folder / "a.png")
    listed = "".join(f"a.png,{word},{place % 8000},0,64,32\n" for place, word in enumerate(words(count)))
    (folder / "labels.csv").write_text(f"file,text,x,y,w,h\n{listed}")
    return lambda: glyphsmith.check(folder)


JOBS = {long_entry: 819, top_20: 819, characters: 819, pattern: 819, lexicon: 100_000, rows: 5000, boxes: 5000}


def measure(name: str, size: int) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    with tempfile.TemporaryDirectory() as folder:
        job, timings = globals()[name](size, Path(folder)), list[float]()
        while sum(timings) < 2 and len(timings) < 10:
            started = time.perf_counter()
            job()
            timings.append(time.perf_counter() - started)
    print(json.dumps([min(timings), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000]))


def main() -> None:
    print("| Job | Size | Seconds | Ten times the size | Ratio | Peak MB | Ten times the size |\n" + "|---" * 7 + "|")
    for job, size in JOBS.items():
        commands = ([sys.executable, __file__, job.__name__, str(own)] for own in (size, 10 * size))
        results = (subprocess.run(command, capture_output=True, check=True).stdout for command in commands)
        (seconds, memory), (more_seconds, more_memory) = map(json.loads, results)
        print(
            f"| {job.__name__} | {size:,} | {seconds:.3f} | {more_seconds:.3f} | {more_seconds / seconds:.1f} "
            f"| {memory:.0f} | {more_memory:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        main()
