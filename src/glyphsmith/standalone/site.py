"""A static site that reads with a standalone graph, in onnxruntime-web from npm or from the user's own copy."""

import base64
import hashlib
import io
import json
import os
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.outputs import Outputs
from glyphsmith.document.reasons import WORDS
from glyphsmith.modelfile.spec import ModelSpec

_STATIC = Path(__file__).with_name("static")
# The site takes, shows and saves its images as the service's page does.
_OF_SERVICE = [
    f"static/{name}" for name in ("style.css", "results.css", "dom.js", "files.js", "readings.js", "results.js")
]
_WEB = Path(__file__).parents[1] / "web"
_GRAPH, _FACTS = "model-standalone.onnx", "model.json"
_USUAL_ASPECT, _USUAL_SIZE = 4.0, 480

RUNTIME_VERSION = "1.31.1"
_SHA512 = "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
_ARCHIVE = f"onnxruntime-web-{RUNTIME_VERSION}.tgz"
_REGISTRY = "https://registry.npmjs.org"
_MOST_BYTES, _TIMEOUT_SECONDS = 200 << 20, 60
# Each name in the site, with its place in the package. Some servers do not know .mjs for a script.
_PLACES = {
    "onnxruntime.js": "dist/ort.wasm.bundle.min.mjs",
    "onnxruntime.wasm": "dist/ort-wasm-simd-threaded.wasm",
}
_ONLY_CROPS = "the model reads one text that fills the image. Cut the text out first, or aim at it with the camera."
_OWN_COPY = f"Get it with `npm pack onnxruntime-web@{RUNTIME_VERSION}`, and give that file with --runtime."


class Site:
    """All that can be refused is refused when it is made. Other files in its folder are left alone."""

    def __init__(self, folder: Path, runtime: Path | None) -> None:
        if folder.is_file():
            raise RefusedError(f"{folder} is a file. Give a folder for the site.")
        self._outputs = Outputs(folder, "export")
        self._files = {file.name: file.read_bytes() for file in _STATIC.iterdir()} | runtime_files(runtime)
        self._files |= {name: (_WEB / name).read_bytes() for name in _OF_SERVICE}
        for name in (*self._files, _GRAPH, _FACTS):
            self._outputs.claim(folder / name)

    def write(self, graph: bytes, spec: ModelSpec, whole: bool) -> None:
        # For a model of crops, the page shows a frame of this shape to aim the camera with.
        aspect = (spec.shapes.aspects[0] * spec.shapes.aspects[1]) ** 0.5 if spec.shapes else _USUAL_ASPECT
        if spec.preprocessing.turn % 180:
            aspect = 1 / aspect
        hints = WORDS | {"whole_image": _ONLY_CROPS}
        facts = json.dumps({"whole": whole, "aspect": round(aspect, 2), "size": _camera_size(spec), "hints": hints})
        for name, content in (self._files | {_GRAPH: graph, _FACTS: facts.encode()}).items():
            self._outputs.write(self._outputs.folder / name, content)


def _camera_size(spec: ModelSpec) -> int:
    """The root of the most pixels that a frame needs. A larger one without text would be searched at several sizes."""
    if spec.detector and spec.detector.trained_size:
        return round(1.5 * spec.detector.trained_size)
    return _USUAL_SIZE


def runtime_files(own_copy: Path | None) -> dict[str, bytes]:
    """`own_copy` is the package's archive or its folder, in any version."""
    try:
        if own_copy and own_copy.is_dir():
            return {name: (own_copy / place).read_bytes() for name, place in _PLACES.items()}
        return _unpacked(own_copy.read_bytes() if own_copy else _pinned_archive())
    except (OSError, EOFError, KeyError, tarfile.TarError) as error:
        raise RefusedError(
            f"{own_copy or _ARCHIVE} is no whole copy of onnxruntime-web ({error}). {_OWN_COPY}"
        ) from error


def _unpacked(archive: bytes) -> dict[str, bytes]:
    wanted, found = {f"package/{place}" for place in _PLACES.values()}, {}
    # In one pass, since going back means unpacking it from the start.
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as package:
        for member in package:
            if member.name in wanted and member.isfile() and (file := package.extractfile(member)):
                found[member.name] = file.read()
    return {name: found[f"package/{place}"] for name, place in _PLACES.items()}


def _is_pinned(archive: bytes) -> bool:
    return hashlib.sha512(archive).digest() == base64.b64decode(_SHA512)


def _pinned_archive() -> bytes:
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glyphsmith", _ARCHIVE)
    if cached.is_file() and _is_pinned(archive := cached.read_bytes()):
        return archive
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or _REGISTRY
    log.info("Downloading onnxruntime-web %s from npm, which is 35 MB.", RUNTIME_VERSION)
    try:
        url = f"{registry.rstrip('/')}/onnxruntime-web/-/{_ARCHIVE}"
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            archive = bytes(response.read(_MOST_BYTES))
    except (OSError, ValueError, HTTPException) as error:
        raise RefusedError(f"Cannot download onnxruntime-web from npm ({error}). {_OWN_COPY}") from error
    if not _is_pinned(archive):
        raise RefusedError(f"The download of onnxruntime-web has the wrong checksum, so it is not used. {_OWN_COPY}")
    write_whole(cached, archive)
    return archive
