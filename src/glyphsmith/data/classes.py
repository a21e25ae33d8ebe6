"""Keeping the boxes of the wanted classes, since only some of a data set's may hold text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, list_names
from glyphsmith.core.settings.schema import ALL_CLASSES
from glyphsmith.document.page import Page, Region, Row
from glyphsmith.formats.columns import NO_TEXTS
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers.boxes import are_codes_or_many
from glyphsmith.formats.regions import regions_in, with_text

_LEAST_USES = 3


def choose_classes(rows: Iterable[Row], source: str, context: Context) -> Iterator[Row]:
    if context.settings.box_classes == ALL_CLASSES:
        yield from rows
    elif wanted := context.settings.box_classes:
        yield from _of_classes(rows, wanted, source, context)
    elif context.whole:
        yield from _of_texts(list(_with_true_texts(rows, source, context)), source, context)
    else:
        yield from _with_true_texts(rows, source, context)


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
