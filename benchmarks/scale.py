"""Time to the first step, and memory, on large data in LMDB and TFRecord. Linux only.

    python benchmarks/scale.py SCRATCH_FOLDER --counts 100000 1000000

It writes about 0.7 kB for each sample and format, and removes it again. Memory is the peak sum, over the trainer
and its workers, of resident memory, counting pages that they share once. The index cache starts empty.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2

from glyphsmith.core.outputs import Outputs
from glyphsmith.document.page import Page, Region
from glyphsmith.formats.parsers.tfrecord_framing import _checksum, _example_class
from glyphsmith.formats.writers.labels import write_lmdb
from glyphsmith.synth.fonts import Font, FontPicker
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.texts import from_pattern

DISTINCT_CROPS = 2000
SHARD = 100_000
STEPS = 200
# Run in place of the command line, only to report when the first step and the last are done.
TRAIN = """
import sys, time, glyphsmith
from glyphsmith.training.runs.progress import ProgressDisplay
ProgressDisplay.stepped = lambda self, state, _: state.step in (1, int(sys.argv[3])) and print(time.time(), flush=True)
glyphsmith.train(sys.argv[1], sys.argv[2], steps=int(sys.argv[3]), settings={"validations": 1}, progress=False)
"""


def entries(count: int) -> Iterator[tuple[Page, bytes]]:
    """A few thousand crops again and again. Bytes after each JPEG's end make every file differ."""
    renderer = Renderer(from_pattern("[A-Za-z]{3,9}"), FontPicker([Font()]), ["print"], height=32, colour="grey")
    crops = [renderer.render(number) for number in range(DISTINCT_CROPS)]
    files = [cv2.imencode(".jpg", crop.pixels, (cv2.IMWRITE_JPEG_QUALITY, 20))[1].tobytes() for crop in crops]
    for number in range(count):
        label, content = crops[number % DISTINCT_CROPS].label, files[number % DISTINCT_CROPS]
        yield Page(regions=[Region(label)]), content + number.to_bytes(4)


def write_tfrecord(samples: Iterator[tuple[Page, bytes]], out: Path, outputs: Outputs) -> None:
    out.mkdir()
    example, records = _example_class()(), []
    for number, (sample, content) in enumerate(samples, 1):
        example.features.feature["image/encoded"].bytes_list.value[:] = [content]
        example.features.feature["image/transcript"].bytes_list.value[:] = [sample.text.encode()]
        payload = example.SerializeToString()
        for part in (struct.pack("<Q", len(payload)), payload):
            records += [part, struct.pack("<I", _checksum(part))]
        if number % SHARD == 0:
            (out / f"shard-{number}").write_bytes(b"".join(records))
            records = []
    if records:
        (out / "shard-rest").write_bytes(b"".join(records))


def resident_bytes(process: int) -> int:
    total = 0
    with suppress(OSError, IndexError):
        total += 1024 * int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def measure(data: Path) -> list[str]:
    started, peak = time.time(), 0
    command = [sys.executable, "-c", TRAIN, str(data), str(data.with_name("run")), str(STEPS)]
    environment = {**os.environ, "XDG_CACHE_HOME": str(data.with_name("cache"))}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.5)
        first, last = map(float, process.communicate()[0].split())
    return [f"{first - started:.1f} s", f"{peak / 1e9:.2f} GB", f"{(STEPS - 1) / (last - first):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--counts", nargs="+", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args()
    print("| Format | Samples | To the first step | Memory | Steps a second |\n|---|---|---|---|---|")
    for name, write in (("LMDB", write_lmdb), ("TFRecord", write_tfrecord)):
        for count in options.counts:
            with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
                write(entries(count), Path(folder, "data"), Outputs(Path(folder), "scale", is_kept=False))
                print(f"| {' | '.join([name, f'{count:,}', *measure(Path(folder, 'data'))])} |", flush=True)


if __name__ == "__main__":
    main()
