"""Opening the images before the first step, and saying what cannot be used."""

import hashlib
import heapq
import statistics
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.messages import log
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.relatives import KeepTogether, tie
from glyphsmith.data.source import Source, log_notes, read_source
from glyphsmith.document.page import Page, Problem
from glyphsmith.media.loading import load_grey_or_rgb

MOST_NAMED = 20
# Of a run with more rows than the first, only about as many as the second are opened before it starts.
LARGE = 50_000
OPENED_OF_LARGE = 5000


@dataclass(frozen=True)
class CheckedSet:
    path: Path
    format: str
    notes: list[str]
    samples: list[Page]
    problems: list[Problem]
    has_boxes: bool = False


def digest_of(content: bytes) -> int:
    """The first 64 bits of the SHA-256."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def check_sets(
    paths: Sequence[Path],
    settings: DataSettings,
    *,
    may_sample: bool = False,
    by_page: bool = False,
    keep_together: KeepTogether = "none",
    keep_outside_charset: bool = False,
) -> list[CheckedSet]:
    """With `may_sample`, most images of large data stay unopened. The next two are as for the split that follows."""
    sources = [read_source(path, settings, keep_outside_charset) for path in paths]
    total = sum(len(source.rows) for source in sources)
    share = OPENED_OF_LARGE / total if may_sample and total > LARGE else 1.0
    return [_check_set(source, number, share, by_page, keep_together) for number, source in enumerate(sources)]


def refuse_if_mostly_bad(problems: Sequence[Problem], usable: int, what: str) -> None:
    if len(problems) > usable:
        raise RefusedError(
            f"{len(problems):,} of the {len(problems) + usable:,} {what} cannot be used. The first is {problems[0]}"
        )


def _check_set(source: Source, number: int, share: float, by_page: bool, keep_together: KeepTogether) -> CheckedSet:
    rows = source.rows
    samples = [row for row in rows if isinstance(row, Page)]
    chosen = _chosen(samples, share, by_page, keep_together)
    notes: list[str] = []
    opened = {id(sample): _open_sample(sample, number, notes) for sample in chosen}
    log_notes(notes)
    usable = [item for item in opened.values() if isinstance(item, Page)]
    if len(chosen) < len(samples):
        unusable = [item for item in opened.values() if isinstance(item, Problem)]
        refuse_if_mostly_bad(unusable, len(usable), f"images tried from {source.path}")
    sizes = _Sizes(usable if len(chosen) < len(samples) else [])
    checked = CheckedSet(source.path, source.format, source.notes + notes, [], [], source.has_boxes)
    for row in rows:
        item = opened.get(id(row), row)
        if isinstance(item, Problem):
            checked.problems.append(item)
        elif not item.digest:
            checked.samples.append(sizes.guess(item, number))
        else:
            checked.samples.append(item)
    return checked


def _chosen(samples: list[Page], share: float, by_page: bool, keep_together: KeepTogether) -> list[Page]:
    """By a hash of each group, page or name, so that the choice holds as data is added. Relatives go together."""
    if share >= 1 or not samples:
        return samples
    keys = []
    for sample in samples:
        file_name = sample.name[sample.name.replace("\\", "/").rfind("/") + 1 :]
        page = sample.cut_from if by_page else None
        keys.append(zlib.crc32((sample.group or page or file_name).encode(errors="replace")))
    if keep_together != "none":
        keys = [key or 0 for key in tie(keys, samples, keep_together)]
    last = heapq.nsmallest(max(100, round(share * len(samples))), keys)[-1]
    return [sample for sample, key in zip(samples, keys, strict=True) if key <= last]


class _Sizes:
    """The typical size of the opened images for each length of label."""

    def __init__(self, opened: Sequence[Page]) -> None:
        by_length = defaultdict(list)
        for item in opened:
            by_length[len(item.text)].append(item)
        self._sizes = {
            length: (round(100 * statistics.median(item.aspect for item in items)) or 1, items[0].height)
            for length, items in by_length.items()
        }
        self._lengths = sorted(self._sizes)

    def guess(self, sample: Page, source: int) -> Page:
        length = len(sample.text)
        known = self._lengths[min(bisect_left(self._lengths, length), len(self._lengths) - 1)]
        hundredths, height = self._sizes[known]
        width = hundredths * height * max(1, length) // (100 * max(1, known))
        sample.width, sample.height, sample.source = max(1, width), height, source
        return sample


def _open_sample(sample: Page, source: int, notes: list[str]) -> Page | Problem:
    try:
        content = sample.image.read()
        height, width, _ = load_grey_or_rgb(content, note=lambda note: notes.append(f"{sample.name}: {note}")).shape
    except ImageError as error:
        return sample.problem(str(error))
    sample.width, sample.height, sample.digest, sample.source = width, height, digest_of(content), source
    return sample


def name_problems(problems: Sequence[Problem], rest_are_in: str) -> None:
    for problem in problems[:MOST_NAMED]:
        log.warning("%s", problem)
    if len(problems) > MOST_NAMED:
        log.warning("%s more rows cannot be used; %s lists them all.", f"{len(problems) - MOST_NAMED:,}", rest_are_in)
