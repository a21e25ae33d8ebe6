"""`glyphsmith read --to`: from scans to a file for each, a page at a time, going on where an earlier job stopped."""

import filecmp
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.files import name_from
from glyphsmith.core.machine import require_pdf
from glyphsmith.core.messages import ImageError, RefusedError, count, log
from glyphsmith.core.outputs import Outputs, refuse_inputs, results_of
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.core.records import Record
from glyphsmith.document.given import page_of
from glyphsmith.document.multipage import Document
from glyphsmith.document.page import Page
from glyphsmith.document.reasons import OF_THE_IMAGE, WORDS, worth_a_warning
from glyphsmith.formats.parsers.page_xml import SegmentationFile
from glyphsmith.formats.writers import SUFFIXES, write_pages
from glyphsmith.formats.writers.filling import filled
from glyphsmith.jobs.transcribe.inputs import Input, Planner
from glyphsmith.jobs.transcribe.ledger import PageCache
from glyphsmith.media.folders import find_images, root_of
from glyphsmith.media.image_formats import as_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.choosing import pipeline_for, takes_pages
from glyphsmith.pipeline.pipeline import Pipeline

_MOST_HINTS = 5


class Transcription(Record):
    """What `Reader.transcribe` did.

    >>> done = reader.transcribe("scans", "texts", to="text")
    >>> done.pages_read, len(done.written), done.problems
    (120, 3, ['scans/b.pdf#7: the page is damaged ...'])

    `pages_read` now, and `pages_read_before` by an earlier call, went into the files that were `written`. Those that
    were there already are `kept`. `problems` name each file, page or line that could not be read, with the cause.
    """

    pages_read: int
    pages_read_before: int
    written: list[Path]
    kept: list[Path]
    problems: list[str]


def transcribe(
    model: ModelFile, whole: bool | None, patterns: Sequence[str], out: Path, to: PageFormat, progress: bool
) -> Transcription:
    if to not in SUFFIXES:
        raise RefusedError(f"There is no format `{to}`. Choose one of {', '.join(SUFFIXES)}.")
    if out.exists() and not out.is_dir():
        raise RefusedError(f"{out} is a file. Give a folder for the results.")
    if to == "pdf":
        require_pdf()
    with showing_messages(progress), closing(PageCache(out)) as cache:
        job = _Transcriber(model, whole, to, Outputs(out, "read"), cache)
        done = job.run(job.plan(patterns))
        before = f", after {done.pages_read_before:,} that had been read before" if done.pages_read_before else ""
        kept = f" It had {len(done.kept):,} already." if done.kept else ""
        pages, files = count(done.pages_read, "page"), count(len(done.written), "file")
        log.info("Read %s%s, and wrote %s in %s.%s", pages, before, files, out, kept)
        if problems := len(done.problems):
            log.warning("Files, pages or lines that could not be read: %s. They are named above.", f"{problems:,}")
    return done


class _Transcriber:
    def __init__(
        self, model: ModelFile, whole: bool | None, to: PageFormat, outputs: Outputs, cache: PageCache
    ) -> None:
        self._model, self._whole, self._to, self._outputs, self._cache = model, whole, to, outputs, cache
        self._written, self._problems, self._pages_read, self._hints = list[Path](), list[str](), 0, 0
        # For each file of known lines, why some of them cannot be read.
        self._bad_lines: dict[Path, list[str]] = {}

    def plan(self, patterns: Sequence[str]) -> list[Input]:
        """It claims the files to be written, and saves their names."""
        files = find_images(patterns, pdf=True, xml=True, is_result=results_of("read"))
        # A folder of results can be read, but not into itself.
        ours = {path.resolve() for path in self._outputs.recorded()} - {Path(name).resolve() for name in patterns}
        if not (files := [file for file in files if file.resolve() not in ours]):
            raise RefusedError(f"There is nothing at {', '.join(patterns)} but earlier results. Give the scans.")
        while True:
            planner = Planner(self._model, self._whole, self._to, self._outputs.folder, self._cache)
            inputs = planner.inputs(files, root_of(patterns))
            targets = [file for one in inputs for file in self._missing(one)]
            leftovers = [file for one in inputs for file in one.leftovers if self._outputs.owns(file)]
            sources = [file for one in inputs for file in (one.file, one.image)]
            refuse_inputs(targets + leftovers, [self._model.path, *sources])
            for target in targets:
                self._outputs.claim(target)
            if planner.names.save():
                return inputs

    def run(self, inputs: list[Input]) -> Transcription:
        self._outputs.remove_partials()
        kept = {file for one in inputs for file in one.outputs if self._is_done(one, file)}
        unread = [(one, self._unread(one)) for one in inputs if one.error or not kept.issuperset(one.outputs)]
        total = sum(len(one.pages) for one in inputs)
        before = total - sum(len(numbers) for _, numbers in unread)
        with closing(self._read(unread)) as read, closing(tracked(read, total, "pages", done=before)) as pages:
            for one, numbers in unread:
                earlier = len(self._problems)
                for number, page in zip(numbers, pages, strict=False):
                    if not one.has_changed():
                        self._take(one, number, page)
                self._finish(one, has_failed=len(self._problems) > earlier)
        return Transcription(
            pages_read=self._pages_read,
            pages_read_before=before,
            written=self._written,
            kept=sorted(kept),
            problems=self._problems,
        )

    def _is_done(self, one: Input, output: Path) -> bool:
        """Also if it has been corrected since."""
        return self._cache.is_written(output, f"{one.key} {self._to}")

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
        read = set() if one.has_known_lines else self._cache.pages_read(one.file, one.key)
        return [number for number in one.pages if number not in read]

    def _read(self, unread: list[tuple[Input, list[int]]]) -> Generator[Page]:
        """Exactly one page for each number."""
        for has_known_lines, some in groupby(unread, lambda pair: pair[0].has_known_lines):
            model = self._model
            pipeline = Pipeline.of_lines(model) if has_known_lines else pipeline_for(model, self._whole, layout=True)
            yield from pipeline.run(page for one, numbers in some for page in self._pages(one, numbers))

    def _pages(self, one: Input, numbers: list[int]) -> Iterator[Page]:
        try:
            if one.error:
                raise ImageError(one.error)
            document = Document(one.image)
        except ImageError as error:
            yield from [Page(error=error)] * len(numbers)
            return
        with document:
            for number in numbers:
                try:
                    yield self._page(one, document, number)
                except ImageError as error:
                    yield Page(error=error)

    def _page(self, one: Input, document: Document, number: int) -> Page:
        if one.has_changed():
            raise ImageError("it has changed.")
        if not one.has_known_lines:
            if document.is_pdf and not takes_pages(self._model, self._whole):
                raise ImageError("it is a PDF, and this model reads crops. Add --whole to find its lines.")
            return document.page(number)
        scan, known = document.scan(number), SegmentationFile(one.file)
        lines, self._bad_lines[one.file] = known.page(scan.pixels.shape[1], scan.pixels.shape[0])
        if not (lines.regions or self._bad_lines[one.file]):
            raise ImageError(f"the file has no lines. To find them, read {known.image} itself.")
        return page_of(replace(scan, notes=scan.notes + known.notes), regions=lines.regions)

    def _take(self, one: Input, number: int, page: Page) -> None:
        name = f"{one.file}#{page.number}" if page.number else one.file
        if page.error:
            # What is wrong with a whole file comes with each of its pages.
            if (problem := f"{name}: {page.error}") not in self._problems[-1:]:
                self._report(problem)
            return
        if one.has_known_lines:
            for cause in (*self._bad_lines.pop(one.file), *(line.evidence.hint for line in page.candidates)):
                self._report(f"{name}: {cause}")
        faults = (WORDS[own] for own in worth_a_warning(page.reasons, page.text) if own in OF_THE_IMAGE)
        for hint in (*faults, *page.hints):
            self._hints += 1
            if self._hints <= _MOST_HINTS:
                log.warning("%s: %s", name, hint)
        self._cache.keep(one.file, number, one.key, page)
        self._pages_read += 1

    def _report(self, problem: str) -> None:
        self._problems.append(problem)
        log.warning("%s", problem)

    def _finish(self, one: Input, has_failed: bool) -> None:
        """A file with a bad page is written without it, and tried again by the next job."""
        read = self._cache.pages_read(one.file, one.key)
        parts = [[number] for number in one.pages] if one.pictures else [one.pages]
        if not (read or one.has_changed()):
            return
        try:
            with one.unchanged(), Document(one.image) as document:
                for at, (output, numbers) in enumerate(zip(one.outputs, parts, strict=True)):
                    if read.intersection(numbers) and not self._is_done(one, output):
                        self._write(one, output, numbers, document, one.pictures[at] if one.pictures else None)
                        is_complete = read.issuperset(numbers) and not (has_failed and one.has_known_lines)
                        self._cache.mark_written(output, f"{one.key} {self._to}" if is_complete else "")
                        self._written.append(output)
            self._outputs.remove(one.leftovers)
        except ImageError as error:
            self._report(f"{one.file}: {error}")

    def _write(
        self, one: Input, output: Path, numbers: Sequence[int], document: Document, picture: Path | None
    ) -> None:
        pages = (self._cache.page(one.file, number, one.key) for number in numbers)
        if picture and not _is_copy(one, picture):
            with self._outputs.writing(picture) as file, one.unchanged():
                if one.is_common_image:
                    with one.image.open("rb") as image:
                        shutil.copyfileobj(image, file)
                else:
                    as_image(document.scan(numbers[0]).pixels).save(file, "JPEG", quality=95)
        with self._outputs.writing(output) as file, one.unchanged():
            if one.format == self._to and (page := next(pages)):
                known, _ = SegmentationFile(one.file).page(page.width, page.height)
                file.write(filled(one.file, known, page))
            else:
                write_pages(file, self._to, pages, document, picture.name if picture else name_from(output, one.image))


def _is_copy(one: Input, picture: Path) -> bool:
    return picture.is_file() and filecmp.cmp(one.image, picture, shallow=False)
