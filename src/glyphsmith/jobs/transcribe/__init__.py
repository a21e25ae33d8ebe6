"""`glyphsmith read --to`: from scans to a file for each, a page at a time, going on where an earlier job stopped."""

import filecmp
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from glyphsmith.core.console import page_progress
from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.files import name_from
from glyphsmith.core.layout import Layout
from glyphsmith.core.machine import require_pdf
from glyphsmith.core.messages import log
from glyphsmith.core.outputs import Outputs, refuse_inputs, results_of
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.core.threads import in_order
from glyphsmith.data.segmentation import SegmentationFile
from glyphsmith.formats.writers import write_pages
from glyphsmith.formats.writers.filling import filled
from glyphsmith.jobs.transcribe.inputs import Input, Planner
from glyphsmith.jobs.transcribe.memory import Memory
from glyphsmith.media.decoding import as_image
from glyphsmith.media.documents import Document
from glyphsmith.media.finding import find_images, root_of
from glyphsmith.media.loading import Scan
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.documents import page_name, scan_or_error
from glyphsmith.pipeline.layout.reader import PageReader

_MOST_HINTS = 5


@dataclass
class Totals:
    """Pages that were `read` now or `earlier`, pages and lines that `failed`, and files."""

    read: int = 0
    earlier: int = 0
    failed: int = 0
    written: int = 0
    kept: int = 0


@dataclass(frozen=True)
class _Page:
    """Without a `number`, it marks the end of its input."""

    input: Input
    number: int | None = None
    scan: Scan | ImageError | None = None


@dataclass(frozen=True)
class _Result:
    input: Input
    number: int | None
    layout: Layout | None = None
    causes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)


def transcribe(model: ModelFile, patterns: Sequence[str], to: PageFormat, out: Path, whole: bool) -> Totals:
    if out.exists() and not out.is_dir():
        raise RefusedError(f"{out} is a file. Give a folder for the results.")
    if to == "pdf":
        require_pdf()
    outputs = Outputs(out, "read")
    files = find_images(patterns, pdf=True, xml=True, is_result=results_of("read"))
    # A folder of results can be read, but not into itself.
    ours = {path.resolve() for path in outputs.recorded()} - {Path(name).resolve() for name in patterns}
    if not (files := [file for file in files if file.resolve() not in ours]):
        raise RefusedError(f"There is nothing at {', '.join(patterns)} but earlier results. Give the scans.")
    with closing(Memory(out)) as memory:
        job = _Job(model, to, whole, outputs, memory)
        while True:
            planner = Planner(model, whole, to, out, memory)
            inputs = planner.inputs(files, root_of(patterns))
            job.claim(inputs)
            if planner.names.save():
                return job.run(inputs)


class _Job:
    def __init__(self, model: ModelFile, to: PageFormat, whole: bool, outputs: Outputs, memory: Memory) -> None:
        self._model, self._to, self._whole, self._outputs, self._memory = model, to, whole, outputs, memory
        self._totals, self._hints = Totals(), 0

    def claim(self, inputs: list[Input]) -> None:
        targets = [file for one in inputs for file in self._missing(one)]
        leftovers = [file for one in inputs for file in one.leftovers if self._outputs.owns(file)]
        refuse_inputs(
            targets + leftovers, [self._model.path, *(file for one in inputs for file in (one.file, one.image))]
        )
        for target in targets:
            self._outputs.claim(target)

    def run(self, inputs: list[Input]) -> Totals:
        todo = [one for one in inputs if one.error or not all(self._is_done(one, file) for file in one.outputs)]
        self._outputs.remove_partials()
        self._totals.kept = sum(self._is_done(one, file) for one in inputs for file in one.outputs)
        unread = [(one, self._unread(one)) for one in todo]
        total = sum(len(numbers) for _, numbers in unread)
        self._totals.earlier = sum(len(one.pages) for one in inputs) - total
        reader, has_failed = PageReader(self._model, self._whole, alone=total > 1), False
        results = in_order(lambda page: _read(reader, page), self._pages(unread), self._model.threads)
        with page_progress(total + self._totals.earlier, self._totals.earlier) as advance, closing(results):
            for result in results:
                if result.number is None:
                    self._finish(result.input, has_failed)
                    has_failed = False
                else:
                    self._take(result, result.number)
                    has_failed = has_failed or bool(result.causes)
                    advance()
        return self._totals

    def _is_done(self, one: Input, output: Path) -> bool:
        """Also if it has been corrected since."""
        return self._memory.is_written(output, f"{one.key} {self._to}")

    def _missing(self, one: Input) -> list[Path]:
        return [
            file
            for at, output in enumerate(one.outputs)
            if not self._is_done(one, output)
            for file in (output, *one.pictures[at : at + 1])
            if file == output or not _is_copy(one, file)
        ]

    def _unread(self, one: Input) -> list[int]:
        # Known lines are read again, so that any bad one is named again.
        read = set() if one.has_known_lines else self._memory.pages_read(one.file.resolve(), one.key)
        return [number for number in one.pages if number not in read]

    def _pages(self, unread: list[tuple[Input, list[int]]]) -> Iterator[_Page]:
        for one, numbers in unread:
            try:
                if one.error:
                    raise ImageError(one.error)
                with Document(one.image) as document:
                    if document.is_pdf and not (self._whole or one.has_known_lines):
                        raise ImageError("it is a PDF, and this model reads crops. Add --whole to find its lines.")
                    wanted = takewhile(lambda _: not one.has_changed(), numbers)  # noqa: B023 - It is used up here.
                    yield from (_Page(one, number, scan_or_error(document, number)) for number in wanted)
            except ImageError as error:
                yield _Page(one, 0, error)
            yield _Page(one)

    def _take(self, result: _Result, number: int) -> None:
        if (one := result.input).has_changed():
            return
        name = page_name(one.file, number if len(one.pages) > 1 else None)
        self._totals.failed += len(result.causes)
        for cause in result.causes:
            log.warning("%s: %s", name, cause)
        for hint in result.hints:
            self._hints += 1
            if self._hints <= _MOST_HINTS:
                log.warning("%s: %s", name, hint)
        if result.layout:
            self._memory.keep(one.file.resolve(), number, one.key, result.layout)
            self._totals.read += 1

    def _finish(self, one: Input, has_failed: bool) -> None:
        """A file with a bad page is written without it, and tried again by the next job."""
        read = self._memory.pages_read(one.file.resolve(), one.key)
        parts = [[number] for number in one.pages] if one.pictures else [one.pages]
        if not (read or one.has_changed()):
            return
        try:
            with one.unchanged(), Document(one.image) as document:
                for at, (output, numbers) in enumerate(zip(one.outputs, parts, strict=True)):
                    if read.intersection(numbers) and not self._is_done(one, output):
                        self._write(one, output, numbers, document, one.pictures[at] if one.pictures else None)
                        is_whole = read.issuperset(numbers) and not (has_failed and one.has_known_lines)
                        self._memory.mark_written(output, f"{one.key} {self._to}" if is_whole else "")
                        self._totals.written += 1
            self._outputs.remove(one.leftovers)
        except ImageError as error:
            self._totals.failed += 1
            log.warning("%s: %s", one.file, error)

    def _write(
        self, one: Input, output: Path, numbers: Sequence[int], document: Document, picture: Path | None
    ) -> None:
        stored = (self._memory.layout(one.file.resolve(), number, one.key) for number in numbers)
        layouts = (own.as_page() if own else None for own in stored)
        if picture and not _is_copy(one, picture):
            with self._outputs.writing(picture) as file, one.unchanged():
                if one.is_common_image:
                    with one.image.open("rb") as image:
                        shutil.copyfileobj(image, file)
                else:
                    as_image(document.scan(numbers[0]).pixels).save(file, "JPEG", quality=95)
        with self._outputs.writing(output) as file, one.unchanged():
            if one.format == self._to and (layout := next(layouts)):
                file.write(
                    filled(one.file, SegmentationFile(one.file).lines(layout.width, layout.height).lines, layout)
                )
            else:
                write_pages(
                    file, self._to, layouts, document, picture.name if picture else name_from(output, one.image)
                )


def _is_copy(one: Input, picture: Path) -> bool:
    return picture.is_file() and filecmp.cmp(one.image, picture, shallow=False)


def _read(reader: PageReader, page: _Page) -> _Result:
    one, scan = page.input, page.scan
    if not isinstance(scan, Scan):
        return _Result(one, page.number, causes=[str(scan)] if scan else [])
    try:
        if one.has_known_lines:
            known = SegmentationFile(one.file)
            lines = known.lines(scan.pixels.shape[1], scan.pixels.shape[0])
            if not (lines.lines or lines.causes):
                raise ImageError(f"the file has no lines. To find them, read {known.image} itself.")
            return _Result(one, page.number, *reader.read_known(scan.pixels, lines), scan.notes + known.notes)
        layout, hint = reader.read(scan)
        return _Result(one, page.number, layout, hints=scan.notes + ([hint] if hint else []))
    except ImageError as error:
        return _Result(one, page.number, causes=[str(error)])
