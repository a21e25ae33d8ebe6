"""`Reader`, the public way into the pipeline, and so `glyphsmith read`.

What a crop does not need is imported late, so that reading one starts sooner.
"""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.folders import find_images, root_of
from glyphsmith.media.loading import Box, ImageSource, as_box
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.choosing import pipeline_for, takes_pages
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.pipeline.pipeline import Pipeline, reads_whole
from glyphsmith.text.checks import Check

if TYPE_CHECKING:
    from glyphsmith.jobs.transcribe import Transcription

_OF_DOCUMENTS = (".pdf", ".tif", ".tiff")


class Reader:
    """Reads crops or whole images with a model.

    >>> reader = glyphsmith.Reader("run/model.onnx", pattern="[A-Z]{2} [0-9]{4}")
    >>> reader.read("plate.jpg").text
    'AB 1234'

    `path` is a model file, a run folder, or a name: "mini", "tiny" or "ppocr-v6-small". Make a reader once
    and keep it. Threads of your own may share it.

    A model that was trained with `whole` detects the texts in an image, and gives them as the reading's `regions`. One
    that was trained on crops takes each image for a crop of one text. A model that you give by its name judges each
    image by its looks. `whole` overrides all three; a model without a detector then uses the built-in one.

    Readings keep to the characters in `allow`, match all of `pattern`, and are entries of `lexicon`, which is a
    file or a list of texts. They pass `check`: the name of a check digit, such as "iso6346", or a function that says
    whether a text is valid. Any of the four takes the place of a constraint that is stored in the model.
    Without `language_model`, a model that has one reads by its network alone.
    `threads` follow the usable cores by default, up to 8. `provider` names one of ONNX Runtime's, such as "cuda".
    """

    def __init__(
        self,
        path: PathLike | ModelFile,
        *,
        allow: str | None = None,
        pattern: str | None = None,
        lexicon: Lexicon | None = None,
        check: str | Check | None = None,
        threads: int | None = None,
        provider: str | None = None,
        whole: bool | None = None,
        language_model: bool = True,
    ) -> None:
        constraint = constraint_from(allow, pattern, lexicon, check)
        model = path if isinstance(path, ModelFile) else ModelFile(path, threads, provider)
        self._model = model.constrained(constraint, language_model)
        self._pipeline = pipeline_for(self._model, whole)
        self._whole = whole if self._model.is_general else self._pipeline.whole

    @property
    def whole(self) -> bool:
        """Whether it takes every image for a whole one, and none for a crop."""
        return self._pipeline.whole

    def read(
        self,
        image: ImageSource | BinaryIO,
        *,
        crop: Box | None = None,
        top: int = 1,
        characters: bool = False,
        min_confidence: float | None = None,
        precision: float | None = None,
    ) -> Reading:
        """Read one image. Raises `GlyphsmithError` if it cannot be loaded.

        >>> reading = reader.read("plate.jpg", min_confidence=0.9)
        >>> reading.text, reading.review
        ('AB 1234', False)

        An image is a path, the bytes of an image file, a file object in binary mode, a PIL image, or a uint8 array in
        grey, RGB or RGBA. OpenCV's arrays are BGR, so convert them first.

        `crop` is a box (x, y, width, height) to read instead of the whole image. With `top` above 1, a reading has
        other likely ones as its `alternatives`. With `characters`, it has each one's confidence and position.
        With `min_confidence`, its `review` says whether it is less sure than that. `precision` chooses that threshold,
        by the run's validation images, so that at least this share of the other readings is right.
        """
        options = self._options(top, characters, min_confidence, precision)
        return _read_one(self._pipeline, page_of(image, as_box(crop)), options)

    def read_many(
        self,
        images: "Iterable[ImageSource | BinaryIO] | PathLike | Files",
        *,
        crop: Box | None = None,
        top: int = 1,
        characters: bool = False,
        min_confidence: float | None = None,
        precision: float | None = None,
        draw: PathLike | None = None,
        progress: bool = False,
    ) -> Iterator[Reading]:
        """Yield a reading for each image, in order. The options are those of `read`.

        >>> for reading in reader.read_many("photos/*.jpg"):
        ...     print(reading.file, reading.error or reading.text)
        >>> table["text"] = [reading.text for reading in reader.read_many(table["path"])]

        `images` is a list, a column of a data frame or any other iterable, and gives exactly one reading for each.
        Or it is one folder, glob or file, which is taken as by `glyphsmith read`: folders are searched recursively,
        and a reader of whole images gives a reading for each page of a PDF or a TIFF.

        An image that cannot be loaded gets a reading with `error` set, an empty text and a confidence of 0.
        `draw` is a folder that gets a copy of each file with its regions. `progress` shows a bar.

        It batches the images, on all its threads and in constant memory. To fill its batches, it takes 48 crops for
        each thread, and 96 more, before it yields the first reading; or of whole images, one for each thread and two
        more. For a live feed, such as a camera, use `read`.
        """
        crop, options = as_box(crop), self._options(top, characters, min_confidence, precision)
        if not (pipeline := self._pipeline.for_pages if draw else self._pipeline):
            raise RefusedError("--draw shows the regions of whole images, and this model reads crops. Add --whole.")
        if isinstance(images, str | os.PathLike):
            images = Files([os.fspath(images)], self._model, self._whole, crop)
        if isinstance(images, Files):
            pages = images.pages
        else:
            _refuse_unless_several(images)
            images = list(images) if draw else images
            pages = (page_of(one, crop) for one in images)
        total = len(images) if isinstance(images, Sized) else None
        if not draw:
            return _readings(pipeline.run(pages, options), options, progress, total)
        from glyphsmith.jobs.transcribe.drawings import Drawings

        drawings = Drawings(Path(draw), *_files_and_root(images))
        read = map(drawings.write, pipeline.run(pages, replace(options, keep_images=True)))
        return _readings(read, options, progress, total)

    def read_pages(
        self,
        document: PathLike | bytes | BinaryIO,
        *,
        top: int = 1,
        characters: bool = False,
        min_confidence: float | None = None,
        precision: float | None = None,
        progress: bool = False,
    ) -> Iterator[Reading]:
        """Yield a reading for each page of a PDF or a TIFF, in order. Any other image has one page.

        >>> for reading in glyphsmith.Reader("mini").read_pages("book.pdf"):
        ...     print(reading.page, reading.text)

        `document` is a path, bytes or a file object. A page that cannot be loaded gets a reading with `error` set.
        A file that cannot be opened raises `GlyphsmithError`. The options are those of `read_many`.
        """
        from glyphsmith.document.multipage import Document, may_have_pages

        if not (pipeline := self._pipeline.for_pages):
            raise RefusedError("Pages are whole images, and this reader reads crops. Make it with `whole=True`.")
        given, options = page_of(document), self._options(top, characters, min_confidence, precision)
        try:
            if given.error:
                raise given.error
            source = Path(document) if isinstance(document, str | os.PathLike) else given.image.read()
            opened = Document(source) if may_have_pages(source) else None
        except ImageError as error:
            raise ImageError(f"Cannot read {given.name or 'the file'}: {error}") from error
        if not opened:
            return iter([_read_one(pipeline, given, options)])
        return _readings(pipeline.run(opened.pages(given.name), options), options, progress, opened.count)

    def transcribe(
        self, paths: PathLike | Iterable[PathLike], out: PathLike, *, to: PageFormat, progress: bool = True
    ) -> "Transcription":
        """Write a file for each input into the folder `out`, as `glyphsmith read --to` does.

        >>> done = glyphsmith.Reader("mini").transcribe("scans", "searchable", to="pdf")
        >>> done.written, done.problems
        ([PosixPath('searchable/book.pdf')], [])

        `paths` are images, PDFs, folders or globs; or ALTO and PAGE files, whose lines are then read where they are
        drawn. `to` is "text", "alto", "page", "transkribus", "hocr" or "pdf". What cannot be read is listed in the
        result's `problems`, and the rest goes on. A second call goes on where the first stopped, and keeps its files.
        """
        from glyphsmith.jobs.transcribe import transcribe

        patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
        return transcribe(self._model, self._whole, [os.fspath(own) for own in patterns], Path(out), to, progress)

    def _options(
        self, top: int, characters: bool, min_confidence: float | None, precision: float | None
    ) -> ReadOptions:
        """In a notebook, a reading shows its image."""
        least = least_confidence(self._pipeline, min_confidence, precision)
        return ReadOptions(top, characters, least, keep_images="ipykernel" in sys.modules)


def _read_one(pipeline: Pipeline, given: Page, options: ReadOptions) -> Reading:
    (page,) = pipeline.read([given], options)
    if page.error:
        raise ImageError(f"Cannot read {page.name or 'the image'}: {page.error}") from page.error
    return Reading.of(page, options)


class Files:
    """Those that files, folders and globs name. For whole images, PDFs are among them, and earlier results are not."""

    def __init__(self, patterns: Sequence[str], model: ModelFile, whole: bool | None, box: Box | None) -> None:
        if takes_pages(model, whole):
            from glyphsmith.core.outputs import results_of

            self.paths = find_images(patterns, pdf=True, is_result=results_of("read"))
        else:
            self.paths = find_images(patterns)
        # Looking into every file would slow the reading of crops.
        has_documents = takes_pages(model, whole) and any(path.suffix.lower() in _OF_DOCUMENTS for path in self.paths)
        if has_documents or reads_whole(model.spec, whole):
            from glyphsmith.document.multipage import count_pages, pages_of

            self._count, self.pages = sum(map(count_pages, self.paths)), pages_of(self.paths, box)
        else:
            self._count, self.pages = len(self.paths), (page_of(path, box) for path in self.paths)
        self.patterns = patterns
        if all(path.suffix.lower() == ".xml" for path in self.paths):
            raise RefusedError(
                "The lines of ALTO and PAGE are read into files. Add `--to alto --out FOLDER`, or another format."
            )

    def __len__(self) -> int:
        """In pages."""
        return self._count


def least_confidence(pipeline: Pipeline, min_confidence: float | None, precision: float | None) -> float | None:
    """From which readings need no review, by whichever of the two is given."""
    if precision is None:
        return min_confidence
    if min_confidence is not None:
        raise RefusedError("--precision chooses the --min-confidence. Give one of them.")
    from glyphsmith.evaluation.acceptance import threshold_for

    return threshold_for(
        (pipeline.model.spec.any_detector if pipeline.whole else pipeline.model.spec).scorer, precision
    )


def _readings(pages: Iterator[Page], options: ReadOptions, progress: bool, total: int | None) -> Iterator[Reading]:
    if progress:
        from glyphsmith.core.console import tracked

        pages = tracked(pages, total, "images", always=True)
    return (Reading.of(page, options) for page in pages)


def _files_and_root(images: Files | Iterable[object]) -> tuple[list[Path], Path]:
    if isinstance(images, Files):
        return images.paths, root_of(images.patterns)
    names = [os.fspath(image) if isinstance(image, str | os.PathLike) else "" for image in images]
    if not all(names):
        raise RefusedError("`draw` names each drawing after its file. Give the images by their paths.")
    return list(map(Path, names)), root_of(names)


def _refuse_unless_several(images: object) -> None:
    if isinstance(images, np.ndarray):
        # An array of several has four axes, or three if they are grey.
        is_one = images.dtype.kind in "uifb" and images.ndim > 1 and images.shape[2:] in ((), (1,), (3,), (4,))
    else:
        # The method tells a PIL image, without the wait for importing Pillow.
        is_one = isinstance(images, bytes | bytearray | io.IOBase) or hasattr(images, "getbands")
    if is_one:
        raise RefusedError("`read_many` takes several images. Put this one in a list, or call `read`.")
    if hasattr(images, "columns") and hasattr(images, "shape"):
        raise RefusedError('`read_many` takes one column of a data frame. Choose it, as in `table["path"]`.')
