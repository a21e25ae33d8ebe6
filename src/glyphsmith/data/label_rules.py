"""What holds for the labels of every format: which regions count, and what their texts must be like."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from glyphsmith.core.messages import RefusedError, count, list_names
from glyphsmith.core.settings.schema import ALL_CLASSES
from glyphsmith.document.page import Page, Region, Row
from glyphsmith.formats.columns import NO_TEXTS
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.boxes import are_codes_or_many
from glyphsmith.formats.regions import UNREADABLE, regions_in, with_text
from glyphsmith.text.alphabet import normalise, trimmed
from glyphsmith.text.transcripts import MOST_CHARACTERS

MOST_LABEL_CHARACTERS = 10_000

_NOT_PLAIN = re.compile("[\t\n\r\x00\ud800-\udfff]")
_LINE_END = "Dropped the line break at the end of {}."
_LEAST_USES = 3


class LabelRules:
    """For one data set. It counts what it changes."""

    def __init__(self, context: Context, keep_outside_charset: bool) -> None:
        settings, charset = context.settings, context.charset
        # A whole image's transcript may have no line breaks.
        self._most, self._pieces = (MOST_CHARACTERS, "parts") if context.whole else (MOST_LABEL_CHARACTERS, "lines")
        self._charset = None if keep_outside_charset else charset
        # Each by its note.
        self._rewrites: dict[str, Callable[[str], str]] = {}
        self._changed: Counter[str] = Counter()
        if settings.trim_labels:
            self._rewrites["Brought {} to their text without spaces at its ends."] = trimmed
        if settings.label_case in ("lower", "upper"):
            self._rewrites[f"Brought {{}} to {settings.label_case} case."] = getattr(str, settings.label_case)
        if charset:
            self._rewrites["Brought {} to the case or the forms of the `charset`."] = charset.rewrite

    def apply(self, text: str) -> tuple[str, str | None]:
        """The label in NFC, and why it cannot be used, if it cannot."""
        # Pressing Enter in a labelling tool leaves one, and so does a script that reads its labels by lines.
        if text.endswith(("\n", "\r")):
            text = text.rstrip("\r\n")
            self._changed[_LINE_END] += 1
        if len(text) > self._most:
            cause = f"the label has {len(text):,} characters, and the limit is {self._most:,}"
            return text[: self._most], f"{cause}. Cut the image into {self._pieces}."
        if _NOT_PLAIN.search(text):
            cause = "the label has a line break, a tab or a broken character"
            return text.encode(errors="replace").decode(), f"{cause}. Give one line of plain text."
        text = normalise(text)
        for note, rewrite in self._rewrites.items():
            if (rewritten := normalise(rewrite(text))) != text:
                text = rewritten
                self._changed[note] += 1
        return text, self._charset.objection(text) if self._charset else None

    def notes(self) -> list[str]:
        used = (note for note in (_LINE_END, *self._rewrites) if self._changed[note])
        return [note.format(count(self._changed[note], "label")) for note in used]


def wanted_regions(rows: Iterable[Row], source: str, context: Context) -> Iterable[Row]:
    """With the boxes of the wanted classes, since only some of a data set's may hold text."""
    rows, wanted = map(_with_unreadable_ignored, rows), context.settings.box_classes
    if wanted:
        return rows if wanted == ALL_CLASSES else _of_classes(rows, wanted, source, context)
    rows = _with_true_texts(rows, source, context)
    return _of_texts(list(rows), source, context) if context.whole else rows


def _with_unreadable_ignored(row: Row) -> Row:
    """People bring this mark from ICDAR to every tool that draws boxes."""
    if (regions := regions_in(row)) and isinstance(row, Page):
        row.regions = [
            replace(with_text(region, None), ignored=True) if region.text == UNREADABLE and region.points else region
            for region in regions
        ]
    return row


def _of_classes(rows: Iterable[Row], wanted: Sequence[str], source: str, context: Context) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    for row in rows:
        if isinstance(row, Page):
            seen.update(region.listing.category for region in row.regions if region.listing.category)
            row.regions = [
                # Whoever chooses among them has said that they are classes.
                with_text(region, None) if _may_be_class(region, context) else region
                for region in row.regions
                if region.listing.category in (None, *wanted)
            ]
        yield row
    if not seen.keys() & set(wanted):
        raise RefusedError(
            f"No box of {source} has a class in `box_classes`. Choose from its classes: {_listed(seen)}."
        )
    if missing := [name for name in wanted if name not in seen]:
        context.note(f"No box of {source} has the class {', '.join(missing)}. Its classes: {_listed(seen)}.")


def _with_true_texts(rows: Iterable[Row], source: str, context: Context) -> Iterator[Row]:
    names: Counter[str] = Counter()
    for row in rows:
        for region in regions_in(row):
            if _may_be_class(region, context):
                names[region.text] += 1
        yield row
    if names and names.total() >= _LEAST_USES * len(names) and not are_codes_or_many(names):
        raise RefusedError(
            f"The {names.total():,} boxes of {source} have only {count(len(names), 'label')} among them, as classes "
            f"would: {_listed(names)}. If they are classes, give --whole with --set label_column={NO_TEXTS}. "
            "If they are the texts, name their column with --set label_column=..."
        )


def _of_texts(rows: list[Row], source: str, context: Context) -> Iterator[Row]:
    """With no class named, the texts tell which are meant: a plate has one, and the car around it has none."""
    pages = [row for row in rows if isinstance(row, Page)]
    # A name that serves as the text is no class to choose from.
    boxes = [
        (category, region.text)
        for page in pages
        for region in page.regions
        if (category := region.listing.category) and category != region.text and not region.ignored
    ]
    seen, with_texts = Counter(category for category, _ in boxes), {category for category, text in boxes if text}
    if with_texts and (others := Counter({name: uses for name, uses in seen.items() if name not in with_texts})):
        context.note(
            f"Classes of {source} in which no box has a text, and which are left out: {_listed(others)}. "
            "If they hold text to be found, give --set box_classes=all."
        )
        for page in pages:
            page.regions = [region for region in page.regions if region.listing.category not in others]
    yield from rows
    # Only now, since two files that describe the same boxes are the likelier cause.
    if len(seen) > 1 and not with_texts:
        raise RefusedError(
            f"The boxes of {source} have several classes, and no texts that would tell which are to be read: "
            f"{_listed(seen)}. Name those with --set box_classes=NAME,NAME, or give --set box_classes=all. "
            "If the classes are the texts, give --set label_column=class."
        )


def _may_be_class(region: Region, context: Context) -> bool:
    """A table's column `label` holds texts for some tools, and classes for others."""
    listing = region.listing
    return (
        bool(listing.box_columns and region.text)
        and region.text == listing.category
        and not context.settings.label_column
    )


def _listed(names: Counter[str]) -> str:
    return list_names([name for name, _ in names.most_common()], most=20)
