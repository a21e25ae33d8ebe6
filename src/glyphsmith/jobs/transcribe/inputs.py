"""The inputs of a job that writes pages, and the files that each is to give."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.data.segmentation import SegmentationFile
from glyphsmith.media.documents import Document
from glyphsmith.media.finding import relative_names
from glyphsmith.output.pages import FOR_ONE_PAGE, SUFFIXES


@dataclass(frozen=True)
class Input:
    """`image` is the file itself, or the one that its known lines are drawn on. `pages` are those to read of that."""

    file: Path
    image: Path
    pages: Sequence[int]
    key: str
    # One for all its pages, or one for each.
    outputs: list[Path]
    # Where a format cannot name a page of a PDF or a TIFF, each gets a picture of its own.
    pictures: list[Path]
    error: str | None = None

    @property
    def has_known_lines(self) -> bool:
        return is_segmentation(self.file)


def is_segmentation(file: Path) -> bool:
    return file.suffix.lower() == ".xml"


def inputs_of(files: Sequence[Path], out: Path, to: PageFormat, method: str) -> list[Input]:
    """`method` stands for the model and its options."""
    names = relative_names(files)
    stems = Counter(os.fspath(name.with_suffix("")).casefold() for name in names.values())
    inputs = []
    for file, name in names.items():
        # a.jpg and a.png keep their whole names.
        is_shared = stems[os.fspath(name.with_suffix("")).casefold()] > 1
        stem = out / (name if is_shared else name.with_suffix(""))
        try:
            inputs.append(_input(file, stem, to, method))
        except ImageError as error:
            inputs.append(Input(file, file, [1], "", [], [], str(error)))
    targets = Counter(target for one in inputs for target in one.outputs + one.pictures)
    if twice := [target for target, uses in targets.items() if uses > 1]:
        raise RefusedError(f"Two inputs would both be written to {twice[0]}. Rename one, or read them one at a time.")
    return inputs


def _input(file: Path, stem: Path, to: PageFormat, method: str) -> Input:
    if not file.is_file():
        raise ImageError("it does not exist, or is no plain file. Correct its name.")
    known = SegmentationFile(file) if is_segmentation(file) else None
    image = known.image if known else file
    with Document(image) as document:
        pages, is_one_image = list(range(1, document.count + 1)), document.is_one_image
    if known and len(pages) > 1:
        if known.page_number not in pages or to == "pdf":
            raise ImageError(f"its image {image} has {len(pages):,} pages. Save the page as a file of its own.")
        pages = [known.page_number]
    stems, pictures = [stem.name], []
    if to in FOR_ONE_PAGE and not is_one_image and not (known and known.format == to):
        if len(pages) > 1:
            stems = [f"{stem.name}-{number:04}" for number in pages]
        pictures = [stem.with_name(f"{name}.jpg") for name in stems]
    states = [(status.st_size, status.st_mtime_ns) for status in (file.stat(), image.stat())]
    key = hashlib.sha256(f"{method} {states}".encode()).hexdigest()
    return Input(file, image, pages, key, [stem.with_name(name + SUFFIXES[to]) for name in stems], pictures)
