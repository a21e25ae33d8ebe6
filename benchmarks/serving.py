"""Load `glyphsmith serve` from concurrent clients on loopback, and check every answer against `Reader`. Linux only.

    python benchmarks/serving.py MODEL IMAGES
    python benchmarks/serving.py MODEL --documents

IMAGES is a folder with labels.tsv. The clients share the cores with the server, so they speak the least HTTP that
will do. RapidOCR's rate in its own process is measured before and after.
With --documents, it instead sends a scanned PDF of 100 pages, and large TIFFs from 20 clients at once, and prints the
server's peak memory.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pypdfium2
from PIL import Image, ImageChops, ImageDraw, ImageFont
from speed import measure_engines
from turns import CORES

import glyphsmith
from glyphsmith.media.folders import images_in

CLIENTS, TIFF_CLIENTS, PDF_PAGES = 32, 20, 100
LINE = "The harbour office opens at seven on weekdays"


@contextmanager
def serving(model: str, *options: str) -> Iterator[tuple[int, int]]:
    """Its port and its process id."""
    command = [sys.executable, "-m", "glyphsmith", "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            assert server.stdout
            yield urlsplit(server.stdout.readline()).port or 0, server.pid
        finally:
            server.terminate()


def scan(dpi: int) -> Image.Image:
    """A4 in colour, with a scanner's grain."""
    page = Image.new("L", (round(8.27 * dpi), round(11.69 * dpi)), 245)
    ImageDraw.Draw(page).text((dpi, dpi), "\n".join([LINE] * 5), 20, ImageFont.load_default(dpi / 6), spacing=dpi / 12)
    return ImageChops.add(page, Image.effect_noise(page.size, 4), offset=-128).convert("RGB")


def send(model: str, file: Path, clients: int, to: str) -> None:
    """To a server of its own, so that the peak is this file's."""
    with serving(model, "--whole") as (port, pid), httpx.Client(trust_env=False, timeout=None) as client:

        def pages_read(_: int) -> int:
            with file.open("rb") as body:
                answer = client.post(f"http://127.0.0.1:{port}/read?to={to}", content=body).raise_for_status()
            if to == "pdf":
                return sum(
                    LINE in page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(answer.content)
                )
            return sum(LINE in page for page in answer.text.split("\f"))

        with ThreadPoolExecutor(clients) as pool:
            pages = sum(pool.map(pages_read, range(clients)))
        peak = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    print(
        f"{clients} x {file.name} ({file.stat().st_size / 1e6:.0f} MB): {pages} pages read, peak {peak / 1e6:.0f} MB."
    )


def send_documents(model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        book, page = Path(scratch, f"{PDF_PAGES}-pages.pdf"), scan(300)
        page.save(book, save_all=True, append_images=[page] * (PDF_PAGES - 1), resolution=300, quality=75)
        send(model, book, 1, "pdf")
        for dpi, compression in ((300, "raw"), (600, "tiff_lzw")):
            tiff, page = Path(scratch, f"2-pages-at-{dpi}-dpi.tif"), scan(dpi)
            page.save(tiff, save_all=True, append_images=[page], compression=compression)
            send(model, tiff, TIFF_CLIENTS, "text")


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
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("images", type=Path, nargs="?")
    given.add_argument("--documents", action="store_true")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rapidocr", default=f"1x{CORES}", metavar="BATCHxWORKERS", help="as speed.py found best")
    options = parser.parse_args()
    if options.documents:
        send_documents(options.model)
        return
    print_peers_rate(options.rapidocr, options.images)
    contents = [file.read_bytes() for file in images_in(options.images)]
    cases = list(zip(contents, glyphsmith.Reader(options.model).read_many(contents), strict=True))
    with serving(options.model) as (port, pid):
        asyncio.run(load(port, pid, cases, options.seconds))
    print_peers_rate(options.rapidocr, options.images)


if __name__ == "__main__":
    main()
