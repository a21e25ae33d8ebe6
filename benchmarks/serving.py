"""Load `glyphsmith serve` from concurrent clients on loopback, and check every answer against `Reader`. Linux only.

    python benchmarks/serving.py MODEL IMAGES

IMAGES is a folder with labels.tsv. The clients share the cores with the server, so they speak the least HTTP that
will do. RapidOCR's rate in its own process is measured before and after.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

from speed import measure_engines
from turns import CORES

import glyphsmith
from glyphsmith.media.finding import images_in

CLIENTS = 32


async def load(port: int, pid: int, cases: list[tuple[bytes, glyphsmith.Reading]], seconds: float) -> None:
    outcomes, memory, turns, ends_at = Counter[str](), [], cycle(cases), time.monotonic() + seconds

    async def client() -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < ends_at:
            content, expected = next(turns)
            requests.write(
                b"POST /read HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(content) + content
            )
            head = await answers.readuntil(b"\r\n\r\n")
            body = json.loads(await answers.readexactly(int(head.partition(b"content-length:")[2].split()[0])))
            if not head.startswith(b"HTTP/1.1 200"):
                outcomes["errors"] += 1
            else:
                is_same = body["text"] == expected.text and abs(body["confidence"] - expected.confidence) < 1e-4
                outcomes["same" if is_same else "different"] += 1
        requests.close()

    async def watch() -> None:
        for _ in range(6):
            await asyncio.sleep(seconds / 6)
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            memory.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))

    await asyncio.gather(watch(), *(client() for _ in range(CLIENTS)))
    print(f"{outcomes.total() / seconds:,.0f} crops a second: {dict(outcomes)}. MB at each sixth: {memory}.")


def print_peers_rate(way: str, folder: Path) -> None:
    (figures,) = measure_engines([f"rapidocr:{way}:"], folder).values()
    print(f"RapidOCR: {figures['rate']:.0f} crops a second.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rapidocr", default=f"1x{CORES}", metavar="BATCHxWORKERS", help="as speed.py found best")
    options = parser.parse_args()
    print_peers_rate(options.rapidocr, options.images)
    contents = [file.read_bytes() for file in images_in(options.images)]
    cases = list(zip(contents, glyphsmith.Reader(options.model).read_many(contents), strict=True))
    command = [sys.executable, "-m", "glyphsmith", "serve", options.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            assert server.stdout
            asyncio.run(load(urlsplit(server.stdout.readline()).port or 0, server.pid, cases, options.seconds))
        finally:
            server.terminate()
    print_peers_rate(options.rapidocr, options.images)


if __name__ == "__main__":
    main()
