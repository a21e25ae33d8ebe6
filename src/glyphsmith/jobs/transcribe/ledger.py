"""What a folder of results remembers, so that a job can go on where it was stopped.

`PageCache` has the pages that were read and the files that were written. `Names` has the input that the results of
each name belong to. An input keeps its name in a folder, and no other gets it.
"""

import json
import os
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize

from glyphsmith.core.files import append_whole, name_from, shortened, writing_to
from glyphsmith.core.messages import GlyphsmithError
from glyphsmith.document.page import Page, Region
from glyphsmith.formats.writers import SUFFIXES
from glyphsmith.media.folders import absolute

_PAGES_FILE, _NAMES_FILE = ".glyphsmith-pages.sqlite", ".glyphsmith-inputs.jsonl"
# A file's name has 255 bytes, and a result adds a page's number and a suffix.
MOST_NAME_BYTES = 255 - len("-10000.hocr")
_SETUP = (
    # A page that a power cut loses is only read again.
    "PRAGMA synchronous = NORMAL",
    "CREATE TABLE IF NOT EXISTS pages (input BLOB, number INTEGER, key TEXT, layout BLOB, PRIMARY KEY (input, number))",
    "CREATE TABLE IF NOT EXISTS written (output BLOB PRIMARY KEY, key TEXT)",
)


class PageCache:
    """A `key` stands for an input's content and for how it is read. What was stored under another is out of date."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _PAGES_FILE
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
                with writing_to(self._folder):
                    self._folder.mkdir(parents=True, exist_ok=True)
                self._connection = sqlite3.connect(self._file, timeout=60, isolation_level=None)
                for step in _SETUP:
                    self._connection.execute(step)
            return self._connection.execute(statement, values).fetchall()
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


@dataclass(frozen=True)
class Entry:
    """`source` is the input's path from the folder. Its `digest` holds as long as its `state` on disk does.

    `pages` is the most that it has had. With an `alias`, results of the first key were stored under the second.
    """

    source: str
    pages: int
    state: str
    digest: str
    alias: tuple[str, str] | None = None
    name: str = ""

    def stems(self) -> list[str]:
        return [self.name, *(numbered(self.name, page) for page in range(1, self.pages + 1) if self.pages > 1)]


def numbered(name: str, page: int) -> str:
    return f"{name}-{page:04}"


class Names:
    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _NAMES_FILE
        self._content = self._read()
        self._saved: dict[str, Entry] = {}
        for line in self._content.splitlines():
            # A crash can leave half a line.
            with suppress(ValueError, TypeError):
                entry = Entry(**json.loads(line))
                # A folder from somebody else must not lead a result out of it.
                if entry.name and not Path(entry.name).anchor and ".." not in Path(entry.name).parts:
                    self._saved[entry.name] = replace(entry, alias=entry.alias and (entry.alias[0], entry.alias[1]))
        entries = self._saved.values() if self._content else self._from_cache()
        self._by_source = {entry.source: entry for entry in entries}

    def source_of(self, file: Path) -> str:
        return name_from(self._file, file)

    def known(self, source: str) -> Entry | None:
        return self._by_source.get(source)

    def gone(self) -> dict[tuple[str, str], Entry]:
        """Those whose input is no longer at its place, by its file name and its digest."""
        return {
            (PurePosixPath(source).name, entry.digest): entry
            for source, entry in self._by_source.items()
            if not os.path.exists(self._folder.resolve() / source)  # noqa: PTH110 - It raises for no path.
        }

    def assign(self, entries: Mapping[Path, Entry], root: Path) -> dict[Path, Entry]:
        """Each that has no name gets that of its file below the `root`, or else one with more of its path."""
        named = {file: entry for file, entry in entries.items() if entry.name}
        by_name = {entry.name: entry for entry in chain(self._by_source.values(), named.values())}
        taken = {_folded(stem) for entry in by_name.values() for stem in entry.stems()}
        places = {_home(entry): PurePosixPath(entry.name).parent for entry in by_name.values()}
        homes = defaultdict(list)
        for file, entry in entries.items():
            if not entry.name:
                homes[_home(entry)].append(file)
        for home, files in homes.items():
            # A folder's results stay together, also where only some of its names are taken.
            for place in [places[home]] if home in places else _places(absolute(files[0]).parent, root):
                if not any(_folded(f"{place / file.stem}") in taken for file in files):
                    break
            stems = Counter(_folded(file.stem) for file in files)
            for file in files:
                # a.jpg and a.png keep their whole names.
                names = _names(file, is_whole=stems[_folded(file.stem)] > 1)
                tried = (replace(entries[file], name=f"{place / own}") for own in names)
                named[file] = entry = next(own for own in tried if taken.isdisjoint(map(_folded, own.stems())))
                taken.update(map(_folded, entry.stems()))
        self._by_source = {entry.source: entry for entry in chain(by_name.values(), named.values())}
        return named

    def save(self) -> bool:
        """False, and nothing is saved, if another job has given out names in the meantime."""
        if self._read() != self._content:
            return False
        if changed := [entry for entry in self._by_source.values() if self._saved.get(entry.name) != entry]:
            with writing_to(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
            lines = "".join(json.dumps(asdict(entry)) + "\n" for entry in changed)
            append_whole(self._file, lines if self._content[-1:] in b"\n" else "\n" + lines)
        return True

    def _read(self) -> bytes:
        with writing_to(self._file):
            return self._file.read_bytes() if self._file.exists() else b""

    def _from_cache(self) -> Iterator[Entry]:
        """Release 0.1 kept no names. Its results are known by their key, and were named by some end of their path."""
        with closing(PageCache(self._folder)) as cache:
            inputs = list(cache.inputs())
        for file, key, pages, outputs in inputs:
            tails = (PurePosixPath(*file.parts[at:]) for at in range(1, len(file.parts)))
            for name in (str(own) for tail in tails for own in (tail, tail.with_suffix(""))):
                entry = Entry(self.source_of(file), pages, "", key, name=name)
                if any(stem + suffix in outputs for stem in entry.stems() for suffix in SUFFIXES.values()):
                    yield entry
                    break


def _home(entry: Entry) -> str:
    return entry.source.rpartition("/")[0]


def _folded(name: str) -> str:
    """Windows and macOS take names for the same that differ only in case, or in how accents are composed."""
    return normalize("NFC", name.casefold())


def _places(folder: Path, root: Path) -> list[PurePosixPath]:
    holding = filter(folder.is_relative_to, (root, *root.parents))
    return [PurePosixPath(folder.relative_to(above).as_posix()) for above in holding]


def _names(file: Path, is_whole: bool) -> Iterator[str]:
    if not is_whole:
        yield shortened(file.stem, MOST_NAME_BYTES)
    yield shortened(file.name, MOST_NAME_BYTES)
    for number in count(2):
        yield shortened(file.stem, MOST_NAME_BYTES - len(f" ({number})")) + f" ({number})"
