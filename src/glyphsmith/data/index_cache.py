"""Keeping what a pass over a large file found, so that the next run need not read it all again."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from glyphsmith._version import __version__
from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.files import write_whole

# A smaller file is read again in a fraction of a second.
_LEAST_BYTES = 32 << 20


def cached_index(file: Path, variant: str, build: Callable[[], list[Any]]) -> list[Any]:
    """`build` gives plain JSON values. `variant` names whatever else they depend on."""
    stat = file.stat()
    if stat.st_size < _LEAST_BYTES:
        return build()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glyphsmith", "indexes")
    # Named by the path alone, so that a changed file replaces its old index.
    path = folder / f"{hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:32]}.json"
    stamp = [__version__, variant, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stored := json.loads(path.read_bytes()))["stamp"] == stamp:
            return list(stored["index"])
    index = build()
    # Without a cache the next run is only slower.
    with suppress(GlyphsmithError):
        write_whole(path, json.dumps({"stamp": stamp, "index": index}))
    return index
