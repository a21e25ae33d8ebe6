"""Watch a 720p stream at 30 frames a second from a local RTSP server, and follow the command's memory. Needs Linux.

    python benchmarks/live.py SETS/cars/test RUN --mediamtx .venv/programs/bin/mediamtx --minutes 60

The stream is a loop of passing photographs. Its server shares the cores.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from passes import passing
from sets import labelled_images
from streams import camera, free_port, write_video

from glyphsmith.media.loading import Pixels, load_image

SIZE, RATE, PHOTOGRAPHS, EMPTY_FRAMES = (1280, 720), 30, 8, 15


def traffic(data: Path) -> Iterator[Pixels]:
    for seed, (file, _) in enumerate(labelled_images(data)[:PHOTOGRAPHS]):
        yield from passing(load_image(file), np.random.default_rng(seed), SIZE)
        yield from [np.full((*SIZE[::-1], 3), 110, np.uint8)] * EMPTY_FRAMES


def resident_megabytes(process: int) -> int:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--mediamtx", default="mediamtx")
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        video, events = write_video(Path(scratch, "loop.mp4"), traffic(options.data), RATE), Path(scratch, "events")
        server = str(Path(options.mediamtx).absolute()) if Path(options.mediamtx).exists() else options.mediamtx
        with camera(server, video, free_port(), "benchmark") as address, events.open("w") as out:
            command = [sys.executable, "-m", "glyphsmith", "watch", str(options.run), address]
            watcher, memory = subprocess.Popen(command, stdout=out), []
            for _ in range(10):
                time.sleep(6 * options.minutes)
                memory.append(resident_megabytes(watcher.pid))
            watcher.send_signal(signal.SIGTERM)
            watcher.wait()
        print(f"{len(events.read_text().splitlines()):,} events. Memory after each tenth, in MB: {memory}")


if __name__ == "__main__":
    main()
