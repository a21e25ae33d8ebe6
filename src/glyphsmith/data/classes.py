"""Keeping the boxes of the wanted classes, since only some of a data set's may hold text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_names
from glyphsmith.data.regions import AnnotatedImage, Entry
from glyphsmith.data.sample import Context


def choose_classes(entries: Iterable[Entry], source: Path, context: Context) -> Iterator[Entry]:
    wanted = context.settings.box_classes
    seen: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, AnnotatedImage):
            # A name that serves as the text is no class to choose from.
            seen.update(r.category for r in entry.regions if r.category and (wanted or r.category != r.text))
            if wanted:
                entry.regions = [region for region in entry.regions if region.category in (None, *wanted)]
        yield entry
    listed = list_names([name for name, _ in seen.most_common()], most=20)
    if wanted and not seen.keys() & set(wanted):
        raise RefusedError(f"No box of {source} has a class in `box_classes`. Choose from its classes: {listed}.")
    if seen and (missing := [name for name in wanted if name not in seen]):
        context.note(f"No box of {source} has the class {', '.join(missing)}. Its classes: {listed}.")
    if len(seen) > 1 and not wanted:
        context.note(
            f"The boxes of {source} have several classes, and all are taken: {listed}. "
            "If only some hold the wanted text, give --set box_classes=NAME,NAME."
        )
