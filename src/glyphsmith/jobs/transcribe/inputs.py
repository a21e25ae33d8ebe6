"""The inputs of a job that writes pages, and the files that each is to give."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from PIL import ExifTags

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.multipage import Document
from glyphsmith.formats.parsers.page_xml import SegmentationFile
from glyphsmith.formats.writers import FOR_ONE_PAGE, SUFFIXES
from glyphsmith.jobs.transcribe.ledger import Entry, Names, PageCache, numbered
from glyphsmith.media.image_formats import open_header
from glyphsmith.modelfile.opening import ModelFile

# What the tools for ALTO and PAGE open.
_COMMON_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2")


@dataclass(frozen=True)
class Input:
    """`image` is the file itself, or the one that its known lines are drawn on. `pages` are those to read of that."""

    file: Path
    image: Path
    pages: Sequence[int] = (1,)
    state: str = ""
    # The format of its known lines, and whether other tools can take its image as it is.
    format: str | None = None
    is_common_image: bool = False
    key: str = ""
    # One for all its pages, or one for each.
    outputs: list[Path] = field(default_factory=list)
    # ALTO and PAGE name their image without a path, so it lies beside each.
    pictures: list[Path] = field(default_factory=list)
    # The results of pages that it no longer has.
    leftovers: list[Path] = field(default_factory=list)
    error: str | None = None

    @classmethod
    def of(cls, file: Path, to: PageFormat) -> Self:
        if not file.is_file():
            raise ImageError("it does not exist, or is no plain file. Correct its name.")
        known = SegmentationFile(file) if file.suffix.lower() == ".xml" else None
        image = known.image if known else file
        state = _state_of(file, image)
        with Document(image) as document:
            pages, is_common = list(range(1, document.count + 1)), document.is_one_image and _is_common(image)
        if known and len(pages) > 1:
            if known.page_number not in pages or to == "pdf":
                raise ImageError(f"its image {image} has {len(pages):,} pages. Save the page as a file of its own.")
            pages = [known.page_number]
        return cls(file, image, pages, state, known.format if known else None, is_common)

    @property
    def has_known_lines(self) -> bool:
        return self.format is not None

    def has_changed(self) -> bool:
        return not self.error and _state_of(self.file, self.image) != self.state

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """A change is the cause of whatever else goes wrong."""
        try:
            yield
        finally:
            if self.has_changed():
                raise ImageError("it was changed or removed during the job, and is left out. Run the command again.")


def _state_of(*files: Path) -> str:
    """Unpacking an archive can put other content under the same size and time of writing."""
    with suppress(OSError):
        return str([(own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in map(Path.stat, dict.fromkeys(files))])
    return ""


def _is_common(image: Path) -> bool:
    """Not all tools turn an image as its EXIF says."""
    with suppress(Exception), image.open("rb") as file:
        turn = open_header(file).getexif().get(ExifTags.Base.Orientation, 1)
        return image.suffix.lower() in _COMMON_SUFFIXES and turn == 1
    return False


class Planner:
    """Gives each input its key, which stands for its content and for how it is read, and its results their names."""

    def __init__(self, model: ModelFile, whole: bool | None, to: PageFormat, out: Path, cache: PageCache) -> None:
        self._to, self._out, self._cache, self.names = to, out, cache, Names(out)
        self._gone, options = self.names.gone(), f"{model.spec.constraint} {whole}"
        self._method = _digest(model.content + f"{options} {model.spec.language is None}".encode())
        self._first_method = _digest(model.content + f"{model.spec.constraint} {bool(whole)} 0.1.0".encode())

    def inputs(self, files: Sequence[Path], root: Path) -> list[Input]:
        inputs, entries = [], {}
        for source, file in {self.names.source_of(file): file for file in files}.items():
            try:
                one = Input.of(file, self._to)
                entries[file] = self._entry(one, source)
            except ImageError as error:
                one = Input(file, file, error=str(error))
            except OSError as error:
                one = Input(file, file, error=f"the file cannot be opened ({error.strerror}). Check its permissions.")
            inputs.append(one)
        named = self.names.assign(entries, root)
        inputs = [one if one.error else self._with_results(one, named[one.file]) for one in inputs]
        targets = Counter(target for one in inputs for target in one.outputs)
        if twice := [target for target, uses in targets.items() if uses > 1]:
            raise RefusedError(f"Two inputs would both be written to {twice[0]}. Read one of them into another folder.")
        return inputs

    def _entry(self, one: Input, source: str) -> Entry:
        before = self.names.known(source)
        if before and before.state == one.state:
            return before
        digest = _digest(b"".join(map(_digest_of_file, dict.fromkeys((one.file, one.image)))))
        # Release 0.1 knew an input by its size and time.
        states = [(status.st_size, status.st_mtime_ns) for status in (one.file.stat(), one.image.stat())]
        first_key = _digest(f"{self._first_method} {states}".encode())
        moved = (self._gone.pop((one.file.name, own), None) for own in (digest, first_key))
        before = before or next(filter(None, moved), None)
        entry = Entry(source, len(one.pages), one.state, digest)
        if before:
            entry = replace(entry, name=before.name, pages=max(before.pages, entry.pages), alias=before.alias)
        if before.digest == first_key if before else self._cache.pages_read(one.file, first_key):
            entry = replace(entry, alias=(self._key(entry), first_key))
        return entry

    def _key(self, entry: Entry) -> str:
        key = _digest(f"{self._method} {entry.digest}".encode())
        return entry.alias[1] if entry.alias and entry.alias[0] == key else key

    def _with_results(self, one: Input, entry: Entry) -> Input:
        one = replace(one, key=self._key(entry))
        if self._to not in FOR_ONE_PAGE or one.format == self._to:
            return replace(one, outputs=[self._output(entry.name)])
        stems = [numbered(entry.name, page) for page in one.pages] if len(one.pages) > 1 else [entry.name]
        pictures = [self._out / (stem + (one.image.suffix if one.is_common_image else ".jpg")) for stem in stems]
        if one.is_common_image and pictures[0].parent.resolve() == one.image.parent.resolve():
            pictures = [pictures[0].with_name(one.image.name)]
        unused = set(entry.stems()) - set(stems)
        leftovers = [file for stem in unused for file in (self._output(stem), self._out / f"{stem}.jpg")]
        return replace(one, outputs=list(map(self._output, stems)), pictures=pictures, leftovers=leftovers)

    def _output(self, stem: str) -> Path:
        file = self._out / (stem + SUFFIXES[self._to])
        # Transkribus looks for an image's lines there.
        return file.parent / "page" / file.name if self._to == "transkribus" else file


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
