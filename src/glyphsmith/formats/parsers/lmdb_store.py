"""LMDB as most text recognisers write it: `num-samples`, then `image-000000001` and `label-000000001` onwards."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import lmdb

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.document.page import OneText, Page, Problem, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.marks import marks_in

FILE_NAME = "data.mdb"
COUNT_KEY, IMAGE_KEY, LABEL_KEY = b"num-samples", b"image-%09d", b"label-%09d"
# `convert` adds this for a sample that has relatives.
NAME_KEY = b"name-%09d"

# LMDB may be opened only once in a process. Each is kept with the size and time of the file that it mapped.
_opened: dict[Path, tuple[tuple[int, int], lmdb.Environment]] = {}
_opening = Lock()


def _environment(file: Path) -> lmdb.Environment:
    """Read-only and without a lock file, so the folder may be read-only and shared."""
    stat = file.stat()
    with _opening:
        stamp, environment = _opened.get(file, (None, None))
        if environment is None or stamp != (stat.st_size, stat.st_mtime_ns):
            if environment is not None:
                _opened.pop(file)[1].close()
            environment = lmdb.open(str(file), subdir=False, readonly=True, lock=False, readahead=False)
            # Touching a page beyond the end of the file would kill the process.
            if (whole := (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]) > stat.st_size:
                environment.close()
                raise lmdb.Error(f"it is cut short at byte {stat.st_size:,} of {whole:,}")
            _opened[file] = (stat.st_size, stat.st_mtime_ns), environment
        return environment


@dataclass(slots=True, unsafe_hash=True)
class LmdbImage:
    file: Path
    number: int

    def read(self) -> bytes:
        try:
            with _environment(self.file).begin() as transaction:
                content = transaction.get(IMAGE_KEY % self.number)
        except (lmdb.Error, OSError) as error:
            raise ImageError(f"the database cannot be read ({error}). Copy it again.") from error
        if content is None:
            raise ImageError("the database has its label but no image. Build the database again, with the images.")
        return bytes(content)


def recognises(file: Path, head: bytes) -> bool:
    return file.name == FILE_NAME or head[16:20] == b"\xde\xc0\xef\xbe"


def read(file: Path, context: Context) -> Iterator[Row]:
    listed_in, resolved, encoding = str(file), file.resolve(), context.settings.encoding or "utf-8"
    try:
        environment = _environment(resolved)
        with environment.begin() as transaction:
            stated = bytes(transaction.get(COUNT_KEY) or b"").strip()
            if not (stated.isdigit() and len(stated) < 19 and int(stated) <= environment.stat()["entries"]):
                raise RefusedError(
                    f"{file} has no true count under `num-samples`. Give a database with that key, "
                    "and image-000000001 and label-000000001 onwards."
                )
            first = 1 if transaction.get(LABEL_KEY % 0) is None else 0
            has_names = environment.stat()["entries"] > 2 * int(stated) + 1
            for number in range(first, first + int(stated)):
                name, label = f"{listed_in}#{number}", transaction.get(LABEL_KEY % number)
                if has_names and (stored := transaction.get(NAME_KEY % number)):
                    name += marks_in(str(stored, errors="replace"))
                if label is None:
                    yield Problem(listed_in, None, f"{name}: the label is missing. Build the database again.")
                    continue
                try:
                    text = str(label, encoding)
                except UnicodeDecodeError:
                    yield Problem(listed_in, None, f"{name}: the label is not UTF-8. Give --set encoding=NAME.")
                else:
                    yield Page(name, LmdbImage(resolved, number), OneText(text), listed_in)
    except (lmdb.Error, OSError) as error:
        raise RefusedError(f"{file} is not a whole LMDB database ({error}). Copy it again.") from error
