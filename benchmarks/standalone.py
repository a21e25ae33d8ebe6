"""How often a standalone graph gives `Reader`'s text in each runtime, and how fast its site reads a camera.

    python benchmarks/standalone.py SETS/cars/test RUN --runtimes python chromium openvino --camera

`Reader` has its language model turned off. The browser decodes the files itself. OpenVINO is `pip install openvino`.
The camera is Chromium's simulated one, and shows the first photographs as they pass, at 1280x720.
"""

import argparse
import importlib
import itertools
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
from live import SIZE, traffic
from playwright.sync_api import Page, sync_playwright

import glyphsmith
from glyphsmith.media.folders import find_images
from glyphsmith.media.loading import load_image
from glyphsmith.standalone.checking import StandaloneReader
from glyphsmith.text.alphabet import normalise

GRAPH = "model-standalone.onnx"
_READ_ALL = """async () => {
  const reader = await (await import("./glyphsmith.js")).Reader.load(), texts = [];
  for (const file of document.getElementById("all").files) {
    texts.push((await reader.read(file)).map((region) => region.text).join("\\n"));
  }
  return texts;
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def opened(site: Path, *flags: str) -> Iterator[Page]:
    handler = partial(QuietHandler, directory=str(site))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.wait_for_selector("#camera:enabled")
        yield page
        server.shutdown()


def in_python(site: Path, files: list[Path]) -> list[str]:
    graph = StandaloneReader((site / GRAPH).read_bytes(), site / GRAPH, threads=2)
    return ["\n".join(region.text for region in graph.read(load_image(file))) for file in files]


def in_chromium(site: Path, files: list[Path]) -> list[str]:
    with opened(site) as page:
        page.evaluate("document.body.innerHTML = '<input id=all type=file multiple>'")
        page.set_input_files("#all", files)
        return list(page.evaluate(_READ_ALL))


def in_openvino(site: Path, files: list[Path]) -> list[str]:
    core = importlib.import_module("openvino").Core()
    graph = core.compile_model(site / GRAPH, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    tables = (graph(load_image(file))["text"].tolist() for file in files)
    return ["\n".join("".join(chr(code) for code in row if code) for row in table) for table in tables]


RUNTIMES: dict[str, Callable[[Path, list[Path]], list[str]]] = {
    "python": in_python,
    "chromium": in_chromium,
    "openvino": in_openvino,
}


def camera_rate(site: Path, data: Path) -> float:
    video = site / "camera.y4m"
    with av.open(str(video), "w") as container:
        stream = container.add_stream("rawvideo", 30)
        stream.width, stream.height = SIZE
        for pixels in itertools.islice(traffic(data), 135):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
    flags = "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"
    with opened(site, *flags, f"--use-file-for-fake-video-capture={video}") as page:
        page.click("#camera")
        page.wait_for_selector("#rate:not(:empty)")
        rates = []
        for _ in range(9):
            time.sleep(1.1)
            rates.append(float(page.inner_text("#rate").split()[0]))
    return statistics.mean(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--runtimes", nargs="*", choices=RUNTIMES, default=["python", "chromium"])
    parser.add_argument("--camera", action="store_true", help="for a set of whole images")
    options = parser.parse_args()
    files = find_images([str(options.data)])
    with tempfile.TemporaryDirectory() as scratch:
        site = glyphsmith.export(options.run, web=scratch, language_model=False, max_loss=100)
        reader = glyphsmith.Reader(options.run, language_model=False)
        expected = [reading.text for reading in reader.read_many(files)] if options.runtimes else []
        for name in options.runtimes:
            texts = RUNTIMES[name](site, files)
            same = sum(normalise(text) == wanted for text, wanted in zip(texts, expected, strict=True))
            print(f"{name}: the same text for {same} of {len(files)} images, {same / len(files):.1%}", flush=True)
        if options.camera:
            print(f"The site reads the camera at {camera_rate(site, options.data):.1f} frames a second.")


if __name__ == "__main__":
    main()
