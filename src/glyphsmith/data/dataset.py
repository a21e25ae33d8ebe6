"""A data set: labelled pages, whether crops or whole images, and the rows that give none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.checking import check_sets, refuse_if_mostly_bad
from glyphsmith.data.sample import Row, files_of
from glyphsmith.data.source import read_source
from glyphsmith.data.sources import Source
from glyphsmith.data.whole_images import check_whole_sets
from glyphsmith.document.page import Page, Problem


@dataclass(frozen=True)
class Dataset:
    name: str
    format: str
    notes: list[str]
    rows: list[Row]
    whole: bool = False
    has_boxes: bool = False

    @cached_property
    def pages(self) -> list[Page]:
        return [row for row in self.rows if isinstance(row, Page)]

    @cached_property
    def problems(self) -> list[Problem]:
        return [row for row in self.rows if isinstance(row, Problem)]

    def files(self) -> Iterator[str]:
        return files_of(self.rows)

    def refuse_if_mostly_bad(self) -> None:
        usable = sum(max(1, len(page.regions)) for page in self.pages)
        refuse_if_mostly_bad(self.problems, usable, f"{'boxes and images' if self.whole else 'rows'} of {self.name}")


def load_datasets(
    sources: Sequence[Source],
    settings: DataSettings,
    *,
    whole: bool = False,
    keep_outside_charset: bool = False,
    opened: Literal["all", "none"] = "all",
) -> list[Dataset]:
    if whole:
        sets = check_whole_sets(sources, settings, keep_outside_charset=keep_outside_charset)
        return [Dataset(str(s.path), s.format, s.notes, [*s.images, *s.problems], whole) for s in sets]
    if opened == "none":
        read = [read_source(source, settings, keep_outside_charset) for source in sources]
        return [Dataset(str(s.path), s.format, s.notes, s.rows, whole, s.has_boxes) for s in read]
    checked = check_sets(sources, settings, keep_outside_charset=keep_outside_charset)
    return [Dataset(str(s.path), s.format, s.notes, [*s.samples, *s.problems], whole, s.has_boxes) for s in checked]
