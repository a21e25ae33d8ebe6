"""A data set: labelled pages, whether crops or whole images, and the rows that give none."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal

from glyphsmith.core.messages import RefusedError, count, log
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.checking import choose_crops, open_crops, refuse_if_mostly_bad
from glyphsmith.data.crops import PAGE_GROUP, as_crops
from glyphsmith.data.label_rules import LabelRules, wanted_regions
from glyphsmith.data.relatives import KeepTogether
from glyphsmith.data.sources import Source
from glyphsmith.data.whole_images import as_whole_images
from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.formats.context import Context, NoTextsError
from glyphsmith.formats.discovery import discover
from glyphsmith.formats.parsers.tables import Table, read_table

_MOST_NOTES_SHOWN = 5


@dataclass(frozen=True)
class Dataset:
    """`rows` is never empty, and its texts are in NFC. `notes` say what was guessed, changed or passed over."""

    name: str
    format: str
    notes: list[str]
    rows: list[Row]
    whole: bool
    # Its label files have some, even if it was read as crops.
    has_boxes: bool

    @cached_property
    def pages(self) -> list[Page]:
        return [row for row in self.rows if isinstance(row, Page)]

    @cached_property
    def problems(self) -> list[Problem]:
        return [row for row in self.rows if isinstance(row, Problem)]

    def labels(self) -> list[str]:
        """Each of its texts. A crop's may be empty, but a box without one has no label."""
        return [text for page in self.pages for text in page.texts] if self.whole else [p.text for p in self.pages]

    def files(self) -> Iterator[str]:
        return files_of(self.rows)

    def refuse_if_mostly_bad(self) -> None:
        if self.problems:
            usable = sum(max(1, len(page.regions)) for page in self.pages)
            what = "boxes and images" if self.whole else "rows"
            refuse_if_mostly_bad(self.problems, usable, f"{what} of {self.name}")


def load_datasets(
    sources: Sequence[Source],
    settings: DataSettings,
    *,
    whole: bool = False,
    keep_outside_charset: bool = False,
    opened: Literal["all", "none"] = "all",
    quiet: bool = False,
) -> list[Dataset]:
    """Each page's `source` is the number of its set. The notes are logged, unless it is to be `quiet`.

    Crops need not be `opened`. The images that they are cut from always are, and so are whole images' headers.
    """
    datasets = []
    for number, source in enumerate(sources):
        datasets.append(_load(source, Context(settings, whole), keep_outside_charset, quiet))
        for page in datasets[-1].pages:
            page.source = number
    return [_opened(dataset, dataset.pages) for dataset in datasets] if opened == "all" else datasets


def opened_for_training(datasets: Sequence[Dataset], by_page: bool, keep_together: KeepTogether) -> list[Dataset]:
    """Of large data, most crops stay unopened. The arguments are those of the split that follows."""
    rows = sum(len(dataset.rows) for dataset in datasets)
    return [_opened(dataset, choose_crops(dataset.pages, rows, by_page, keep_together)) for dataset in datasets]


def files_of(rows: Iterable[Row]) -> Iterator[str]:
    """The label files and the image files that they come from."""
    seen = set()
    for row in rows:
        listed_in = row.file if isinstance(row, Problem) else row.listed_in
        if listed_in not in seen:
            seen.add(listed_in)
            yield listed_in
        if isinstance(row, Page):
            yield row.name


def listed_pages(source: Source, context: Context) -> tuple[str, Iterator[Row]]:
    """Its format, and its pages as the label files have them. Those are parsed as the pages are taken."""
    if isinstance(source, Table):
        return "table", read_table(source, context)
    found = discover(source, context.settings, context.whole)
    context.notes += [note for part in found for note in part.notes]
    context.has_boxes = any(part.has_boxes for part in found)
    rows = chain.from_iterable(part.read(source, context) for part in found)
    return ", ".join(dict.fromkeys(part.format for part in found)), rows


def _load(source: Source, context: Context, keep_outside_charset: bool, quiet: bool) -> Dataset:
    name, (format_name, listed) = str(source), listed_pages(source, context)
    rules = LabelRules(context, keep_outside_charset)
    with _without_collection():
        wanted = wanted_regions(listed, name, context)
        rows = list(map(_nameable, (as_whole_images if context.whole else as_crops)(wanted, context, rules)))
    notes = list(dict.fromkeys(map(_spelled_out, context.notes + rules.notes())))
    dataset = Dataset(name, format_name, notes, rows, context.whole, context.has_boxes)
    if dataset.has_boxes and not (dataset.whole or dataset.pages or any(row.label for row in dataset.problems)):
        hints = "".join(f" {note}" for note in notes if "label_column" in note)
        raise NoTextsError(f"The boxes of {name} have no texts.{hints}")
    if not quiet:
        for layout in dict.fromkeys(context.layouts):
            log.info("Layout of %s: %s.", name, layout)
        _log_notes(notes)
    if not rows:
        raise RefusedError(f"The list of labelled images in {name} is empty. Give data with at least one.")
    column = context.settings.group_column
    # A whole image is a group of its own anyway.
    needs_groups = column and dataset.pages and not (dataset.whole and column == PAGE_GROUP)
    if needs_groups and not any(page.group for page in dataset.pages):
        raise RefusedError(
            f"No image of {name} has a group `{column}`. Name a column of its labels, "
            "or `page` for lines that are cut from pages."
        )
    return dataset


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pages have no cycles. Looking for some, again and again, would take a third of the time for a long list."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _opened(dataset: Dataset, chosen: Sequence[Page]) -> Dataset:
    if dataset.whole:
        return dataset
    rows, notes = open_crops(dataset.rows, chosen, dataset.name)
    _log_notes(notes)
    return replace(dataset, rows=rows, notes=dataset.notes + notes)


def _nameable(row: Row) -> Row:
    """A file's name may hold bytes that are no Unicode, which no report could be written with."""
    if isinstance(row, Problem):
        return Problem(_spelled_out(row.file), row.line, _spelled_out(row.message), _spelled_out(row.label))
    if not (row.name.isascii() and row.listed_in.isascii()):
        row.name, row.listed_in = _spelled_out(row.name), _spelled_out(row.listed_in)
    return row


def _spelled_out(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _log_notes(notes: Sequence[str]) -> None:
    for note in notes[:_MOST_NOTES_SHOWN]:
        log.warning("%s", note)
    if len(notes) > _MOST_NOTES_SHOWN:
        log.warning("There are %s; `check --json` lists them.", count(len(notes) - _MOST_NOTES_SHOWN, "more such note"))
