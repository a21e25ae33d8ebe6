"""What a job has read and written so far, so that it can go on where it was stopped."""

import json
import os
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.files import cannot_write
from glyphsmith.document.page import Page, Region

FILE = ".glyphsmith-pages.sqlite"
_SETUP = (
    # A page that a power cut loses is only read again.
    "PRAGMA synchronous = NORMAL",
    "CREATE TABLE IF NOT EXISTS pages (input BLOB, number INTEGER, key TEXT, layout BLOB, PRIMARY KEY (input, number))",
    "CREATE TABLE IF NOT EXISTS written (output BLOB PRIMARY KEY, key TEXT)",
)


class PageCache:
    """A `key` stands for an input's content and for how it is read. What was stored under another is out of date."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / FILE
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def pages_read(self, file: Path, key: str) -> set[int]:
        rows = self._ask("SELECT number FROM pages WHERE input = ? AND key = ?", bytes(file.resolve()), key)
        return {number for (number,) in rows}

    def page(self, file: Path, number: int, key: str) -> Page | None:
        query = "SELECT layout FROM pages WHERE input = ? AND number = ? AND key = ?"
        rows = self._ask(query, bytes(file.resolve()), number, key)
        return _page_from(json.loads(zlib.decompress(rows[0][0]))) if rows else None

    def keep(self, file: Path, number: int, key: str, page: Page) -> None:
        content = zlib.compress(json.dumps(_page_as_stored(page)).encode())
        self._run("REPLACE INTO pages VALUES (?, ?, ?, ?)", bytes(file.resolve()), number, key, content)

    def is_written(self, output: Path, key: str) -> bool:
        name = bytes(output.relative_to(self._folder))
        return output.is_file() and bool(self._ask("SELECT 1 FROM written WHERE output = ? AND key = ?", name, key))

    def mark_written(self, output: Path, key: str) -> None:
        self._run("REPLACE INTO written VALUES (?, ?)", bytes(output.relative_to(self._folder)), key)

    def inputs(self) -> Iterator[tuple[Path, str, int, set[str]]]:
        """Each with its key, its last page, and the files that were written under that key or are unfinished."""
        written = defaultdict(set)
        for output, key in self._ask("SELECT output, key FROM written"):
            written[key.partition(" ")[0]].add(Path(os.fsdecode(output)).as_posix())
        for name, key, pages in self._ask("SELECT input, key, max(number) FROM pages GROUP BY input, key"):
            yield Path(os.fsdecode(name)), key, pages, written[key] | written[""]

    def _ask(self, query: str, *values: object) -> list[Any]:
        """A job that is refused makes no file."""
        return self._run(query, *values) if self._connection or self._file.exists() else []

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            if not self._connection:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._connection = sqlite3.connect(self._file, timeout=60, isolation_level=None)
                for step in _SETUP:
                    self._connection.execute(step)
            return self._connection.execute(statement, values).fetchall()
        except OSError as error:
            raise cannot_write(self._folder, error) from error
        except sqlite3.Error as error:
            raise GlyphsmithError(
                f"Cannot use {self._file}: {error}. Check its permissions and the free space. "
                "If it is damaged, delete it, and the pages are read again."
            ) from error


def _page_as_stored(page: Page) -> dict[str, Any]:
    def word(own: Region) -> dict[str, Any]:
        return {"text": own.text, "confidence": own.confidence, "outline": own.points}

    def line(own: Region) -> dict[str, Any]:
        return word(own) | {"id": own.name, "baseline": own.baseline, "words": list(map(word, own.children))}

    blocks = [{"id": own.name, "outline": own.points, "lines": list(map(line, own.children))} for own in page.regions]
    return {"width": page.width, "height": page.height, "blocks": blocks, "is_right_to_left": page.is_right_to_left}


def _page_from(stored: dict[str, Any]) -> Page:
    def region(own: dict[str, Any]) -> Region:
        points, baseline = (tuple((x, y) for x, y in own.get(key, ())) for key in ("outline", "baseline"))
        children = tuple(map(region, own.get("lines", own.get("words", ()))))
        text, confidence = own.get("text", ""), own.get("confidence", 1.0)
        return Region(text, confidence, points, children=children, baseline=baseline, name=own.get("id", ""))

    blocks, is_right_to_left = list(map(region, stored["blocks"])), stored.get("is_right_to_left", False)
    return Page(regions=blocks, width=stored["width"], height=stored["height"], is_right_to_left=is_right_to_left)
