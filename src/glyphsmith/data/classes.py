"""Keeping the boxes of the wanted classes, since only some of a data set's may hold text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, list_names
from glyphsmith.core.settings.schema import ALL_CLASSES, DataSettings
from glyphsmith.data.columns import NO_TEXTS
from glyphsmith.data.regions import AnnotatedImage, Entry
from glyphsmith.data.sample import Context

_MOST_CLASSES = 100
_LEAST_USES = 3


def named_classes(settings: DataSettings) -> Sequence[str]:
    return () if settings.box_classes == ALL_CLASSES else settings.box_classes


def are_codes_or_many(names: Iterable[str]) -> bool:
    """Classes are few. They are words or single characters, and seldom codes or numbers."""
    distinct = set(names)
    codes = sum(len(name) > 2 and any(map(str.isdigit, name)) for name in distinct)
    return 2 * codes > len(distinct) or len(distinct) > _MOST_CLASSES


def choose_classes(entries: Iterable[Entry], source: Path, context: Context) -> Iterator[Entry]:
    if context.settings.box_classes == ALL_CLASSES:
        yield from entries
    elif wanted := context.settings.box_classes:
        yield from _of_classes(entries, wanted, source, context)
    elif context.whole:
        yield from _of_texts(list(_with_true_texts(entries, source, context)), source, context)
    else:
        yield from _with_true_texts(entries, source, context)


def _of_classes(entries: Iterable[Entry], wanted: Sequence[str], source: Path, context: Context) -> Iterator[Entry]:
    seen: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, AnnotatedImage):
            seen.update(region.category for region in entry.regions if region.category)
            entry.regions = [region for region in entry.regions if region.category in (None, *wanted)]
            for region in entry.regions:
                # Whoever chooses among them has said that they are classes.
                if entry.box_columns and region.text == region.category and not context.settings.label_column:
                    region.text = None
        yield entry
    if not seen.keys() & set(wanted):
        raise RefusedError(
            f"No box of {source} has a class in `box_classes`. Choose from its classes: {_listed(seen)}."
        )
    if missing := [name for name in wanted if name not in seen]:
        context.note(f"No box of {source} has the class {', '.join(missing)}. Its classes: {_listed(seen)}.")


def _with_true_texts(entries: Iterable[Entry], source: Path, context: Context) -> Iterator[Entry]:
    """A table's column `label` holds texts for some tools, and classes for others."""
    names: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, AnnotatedImage) and entry.box_columns and not context.settings.label_column:
            names.update(region.text for region in entry.regions if region.text and region.text == region.category)
        yield entry
    if names and names.total() >= _LEAST_USES * len(names) and not are_codes_or_many(names):
        raise RefusedError(
            f"The {names.total():,} boxes of {source} have only {count(len(names), 'label')} among them, as classes "
            f"would: {_listed(names)}. If they are classes, give --whole with --set label_column={NO_TEXTS}. "
            "If they are the texts, name their column with --set label_column=..."
        )


def _of_texts(entries: list[Entry], source: Path, context: Context) -> Iterator[Entry]:
    """With no class named, the texts tell which are meant: a plate has one, and the car around it has none."""
    images = [entry for entry in entries if isinstance(entry, AnnotatedImage)]
    # A name that serves as the text is no class to choose from.
    boxes = [r for image in images for r in image.regions if r.category not in (None, r.text) and not r.ignored]
    seen = Counter(str(box.category) for box in boxes)
    with_texts = {box.category for box in boxes if box.text}
    if with_texts and (others := Counter({name: uses for name, uses in seen.items() if name not in with_texts})):
        context.note(
            f"Classes of {source} in which no box has a text, and which are left out: {_listed(others)}. "
            "If they hold text to be found, give --set box_classes=all."
        )
        for image in images:
            image.regions = [region for region in image.regions if region.category not in others]
    yield from entries
    if len(seen) > 1 and not with_texts:
        raise RefusedError(
            f"The boxes of {source} have several classes, and no texts that would tell which are to be read: "
            f"{_listed(seen)}. Name those with --set box_classes=NAME,NAME, or give --set box_classes=all. "
            "If the classes are the texts, give --set label_column=class."
        )


def _listed(names: Counter[str]) -> str:
    return list_names([name for name, _ in names.most_common()], most=20)
