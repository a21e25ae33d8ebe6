"""The files of onnxruntime-web that an exported site needs: from npm, or from the user's own copy."""

import base64
import hashlib
import io
import os
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import write_whole
from glyphsmith.core.messages import log

VERSION = "1.31.1"
_SHA512 = "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
_ARCHIVE = f"onnxruntime-web-{VERSION}.tgz"
_REGISTRY = "https://registry.npmjs.org"
_MOST_BYTES, _TIMEOUT_SECONDS = 200 << 20, 60
# Each name in the site, with its place in the package. Some servers do not know .mjs for a script.
_FILES = {"onnxruntime.js": "dist/ort.wasm.bundle.min.mjs", "onnxruntime.wasm": "dist/ort-wasm-simd-threaded.wasm"}
_OWN_COPY = f"Get it with `npm pack onnxruntime-web@{VERSION}`, and give that file with --runtime."


def runtime_files(own_copy: Path | None) -> dict[str, bytes]:
    """`own_copy` is the package's archive or its folder, in any version."""
    try:
        if own_copy and own_copy.is_dir():
            return {name: (own_copy / place).read_bytes() for name, place in _FILES.items()}
        return _unpacked(own_copy.read_bytes() if own_copy else _pinned_archive())
    except (OSError, EOFError, KeyError, tarfile.TarError) as error:
        raise RefusedError(
            f"{own_copy or _ARCHIVE} is no whole copy of onnxruntime-web ({error}). {_OWN_COPY}"
        ) from error


def _unpacked(archive: bytes) -> dict[str, bytes]:
    wanted, found = {f"package/{place}" for place in _FILES.values()}, {}
    # In one pass, since going back means unpacking it from the start.
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as package:
        for member in package:
            if member.name in wanted and member.isfile() and (file := package.extractfile(member)):
                found[member.name] = file.read()
    return {name: found[f"package/{place}"] for name, place in _FILES.items()}


def _is_pinned(archive: bytes) -> bool:
    return hashlib.sha512(archive).digest() == base64.b64decode(_SHA512)


def _pinned_archive() -> bytes:
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glyphsmith", _ARCHIVE)
    if cached.is_file() and _is_pinned(archive := cached.read_bytes()):
        return archive
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or _REGISTRY
    log.info("Downloading onnxruntime-web %s from npm, which is 35 MB.", VERSION)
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
