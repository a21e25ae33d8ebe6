"""The memory of a run whose unlabelled folder holds a million files, a tenth of them junk. Linux only.

    python benchmarks/many_files.py SETS/codes/train
    python benchmarks/many_files.py SETS/cars/train --whole

The files are links to the set's own images, whose bytes are changed so that they are no copies of labelled ones.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from turns import seconds_and_megabytes

_JUNK_EVERY = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--time", default="60s")
    options = parser.parse_args()
    images = [file for file in sorted(options.data.iterdir()) if file.suffix in (".jpg", ".png")]
    with tempfile.TemporaryDirectory() as scratch:
        (pool := Path(scratch, "pool")).mkdir()
        for number in range(options.count):
            image, file = images[number % len(images)], pool / f"{number}.jpg"
            if number >= len(images):
                file.hardlink_to(pool / f"{number % len(images)}.jpg")
            else:
                file.write_bytes(image.read_bytes() + b"\0" if number % _JUNK_EVERY else b"junk")
        command = [sys.executable, "-m", "glyphsmith", "train", options.data, "--unlabelled", pool]
        command += ["--out", Path(scratch, "run"), "--time", options.time, *["--whole"] * options.whole]
        seconds, megabytes = seconds_and_megabytes(command)
    print(f"{options.count:,} files: {seconds:.0f} s, {megabytes:,.0f} MB of memory")


if __name__ == "__main__":
    main()
