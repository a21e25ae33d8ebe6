"""Reading one data set: as whole images, or as crops with the rules for labels that hold in every format."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.charsets import load_charset
from glyphsmith.data.classes import choose_classes
from glyphsmith.data.cutting import cut_crops
from glyphsmith.data.discovery import discover
from glyphsmith.data.regions import UNREADABLE, AnnotatedImage, Entry
from glyphsmith.data.relatives import restore_marked
from glyphsmith.data.sample import Context, NoTextsError, Row
from glyphsmith.document.page import Page, Problem
from glyphsmith.formats.parsers import FILE_FORMATS, IMAGE_FORMATS
from glyphsmith.formats.parsers.boxes import BOX_FORMATS, read_boxes
from glyphsmith.text.alphabet import normalise, trimmed

MOST_LABEL_CHARACTERS = 10_000

_UNREADABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")
_MOST_NOTES_SHOWN = 5
_Row = TypeVar("_Row", Problem, Row)


@dataclass(frozen=True)
class UncutSource:
    """The label files are parsed as the `entries` are taken, so only after that has `context` all its notes."""

    format: str
    entries: Iterator[Entry]
    context: Context


@dataclass(frozen=True)
class Source:
    """`rows` is never empty, and its labels are in NFC."""

    path: Path
    format: str
    rows: list[Row]
    notes: list[str]
    has_boxes: bool = False


def read_uncut(path: Path, settings: DataSettings, whole: bool = False) -> UncutSource:
    """The images with their regions, and the texts as the files have them. No image is opened.

    A table that names an image in several places gives it once for each run of rows.
    """
    found = discover(path, settings, whole)
    context = Context(settings, load_charset(settings.charset) if settings.charset else None, whole)

    def entries() -> Iterator[Entry]:
        for part in found:
            if part.format in IMAGE_FORMATS:
                yield from IMAGE_FORMATS[part.format](part.files, path, context)
            elif part.format in BOX_FORMATS:
                yield from read_boxes(part.format, part.files, path, context)
            else:
                for file in part.files:
                    yield from FILE_FORMATS[part.format].read(file, context)

    context.notes += [note for part in found for note in part.notes]
    context.has_boxes = any(part.has_boxes for part in found)
    formats = dict.fromkeys(part.format for part in found)
    return UncutSource(
        ", ".join(formats), choose_classes(map(_with_unreadable_ignored, entries()), path, context), context
    )


def _with_unreadable_ignored(entry: Entry) -> Entry:
    """People bring this mark from ICDAR to every tool that draws boxes."""
    for region in entry.regions if isinstance(entry, AnnotatedImage) else ():
        if region.text == UNREADABLE and region.outline is not None:
            region.text, region.ignored = None, True
    return entry


def read_source(path: Path, settings: DataSettings, keep_outside_charset: bool = False) -> Source:
    """The crops. The notes are logged as well. No image is opened, except pages that lines are cut from."""
    uncut = read_uncut(path, settings)
    context = uncut.context
    rows = apply_label_rules(cut_crops(uncut.entries, context), context, keep_outside_charset)
    notes = notes_of(context)
    if context.has_boxes and not any(isinstance(row, Page) or row.label for row in rows):
        hints = "".join(f" {note}" for note in notes if "label_column" in note)
        raise NoTextsError(f"The boxes of {path} have no texts.{hints}")
    log_reading(path, context, notes)
    if not rows:
        raise RefusedError(f"The list of labels in {path} is empty. Give data with at least one labelled image.")
    samples = [row for row in rows if isinstance(row, Page)]
    for sample in samples:
        restore_marked(sample)
    if settings.group_column and not any(sample.group for sample in samples):
        raise RefusedError(
            f"No sample of {path} has a group `{settings.group_column}`. Name a column of its labels, "
            "or `page` for lines that are cut from pages."
        )
    return Source(path, uncut.format, rows, notes, context.has_boxes)


def apply_label_rules(
    given: Iterable[Row], context: Context, keep_outside_charset: bool, most: int = MOST_LABEL_CHARACTERS
) -> list[Row]:
    """A row for each that is `given`. A sample whose label breaks a rule becomes a problem."""
    settings, rows = context.settings, list(map(nameable, given))
    _drop_line_ends(rows, context)
    rows = [_checked(row, most) for row in rows]
    if settings.trim_labels:
        _rewrite(rows, trimmed, "their text without spaces at its ends", context)
    if settings.label_case in ("lower", "upper"):
        _rewrite(rows, getattr(str, settings.label_case), f"{settings.label_case} case", context)
    if charset := context.charset:
        _rewrite(rows, charset.rewrite, "the case or the forms of the `charset`", context)
        if not keep_outside_charset:
            for index, row in enumerate(rows):
                if isinstance(row, Page) and (cause := charset.objection(row.text)):
                    rows[index] = row.problem(cause)
    return rows


def notes_of(context: Context) -> list[str]:
    return list(dict.fromkeys(map(spelled_out, context.notes)))


def log_reading(path: Path, context: Context, notes: Sequence[str]) -> None:
    for layout in dict.fromkeys(context.layouts):
        log.info("Layout of %s: %s.", path, layout)
    log_notes(notes)


def log_notes(notes: Sequence[str]) -> None:
    for note in notes[:_MOST_NOTES_SHOWN]:
        log.warning("%s", note)
    if len(notes) > _MOST_NOTES_SHOWN:
        log.warning("There are %s; `check --json` lists them.", count(len(notes) - _MOST_NOTES_SHOWN, "more such note"))


def _drop_line_ends(rows: list[Row], context: Context) -> None:
    """Pressing Enter in a labelling tool leaves one, and so does a script that reads its labels by lines."""
    ended = [row for row in rows if isinstance(row, Page) and row.text.endswith(("\n", "\r"))]
    for sample in ended:
        sample.relabel(sample.text.rstrip("\r\n"))
    if ended:
        context.note(f"Dropped the line break at the end of {count(len(ended), 'label')}.")


def spelled_out(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def nameable(row: _Row) -> _Row:
    """A file's name may hold bytes that are no Unicode, which no report could be written with."""
    if isinstance(row, Problem):
        return Problem(spelled_out(row.file), row.line, spelled_out(row.message), spelled_out(row.label))
    if not (row.name.isascii() and row.listed_in.isascii()):
        row.name, row.listed_in = spelled_out(row.name), spelled_out(row.listed_in)
    return row


def _checked(sample: Row, most: int) -> Row:
    if isinstance(sample, Problem):
        return sample
    if len(sample.text) > most:
        cause = f"the label has {len(sample.text):,} characters, and the limit is {most:,}"
        sample.relabel(sample.text[:most])
        return sample.problem(f"{cause}. Cut the image into {'lines' if most == MOST_LABEL_CHARACTERS else 'parts'}.")
    if _UNREADABLE.search(sample.text):
        sample.relabel(sample.text.encode(errors="replace").decode())
        return sample.problem("the label has a line break, a tab or a broken character. Give one line of plain text.")
    sample.relabel(normalise(sample.text))
    return sample


def _rewrite(rows: list[Row], rule: Callable[[str], str], aim: str, context: Context) -> None:
    rewritten = 0
    for row in rows:
        if isinstance(row, Page) and (label := normalise(rule(row.text))) != row.text:
            row.relabel(label)
            rewritten += 1
    if rewritten:
        context.note(f"Brought {count(rewritten, 'label')} to {aim}.")
