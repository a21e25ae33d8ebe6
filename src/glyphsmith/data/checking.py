"""Opening the images before the first step, and saying what cannot be used."""

import hashlib
import heapq
import statistics
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from glyphsmith.core.console import tracked
from glyphsmith.core.messages import ImageError, RefusedError, log
from glyphsmith.data.relatives import KeepTogether, tie
from glyphsmith.document.page import Page, Problem, Row
from glyphsmith.media.loading import load_grey_or_rgb

MOST_NAMED = 20
# Of a run with more rows than the first, only about as many as the second are opened before it starts.
LARGE = 50_000
OPENED_OF_LARGE = 5000


def digest_of(content: bytes) -> int:
    """The first 64 bits of the SHA-256."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def refuse_if_mostly_bad(problems: Sequence[Problem], usable: int, what: str) -> None:
    if len(problems) > usable:
        raise RefusedError(
            f"{len(problems):,} of the {len(problems) + usable:,} {what} cannot be used. The first is {problems[0]}"
        )


def open_crops(rows: list[Row], chosen: Sequence[Page], name: str) -> tuple[list[Row], list[str]]:
    """The rows, with the notes on the images. The `chosen` crops get their sizes and digests, and others a guess."""
    notes: list[str] = []
    failed = {id(crop): problem for crop in tracked(chosen, len(chosen), "images") if (problem := _open(crop, notes))}
    rows = [failed.get(id(row), row) for row in rows] if failed else rows
    if unopened := [row for row in rows if isinstance(row, Page) and not row.digest]:
        usable = [crop for crop in chosen if crop.digest]
        refuse_if_mostly_bad(list(failed.values()), len(usable), f"images tried from {name}")
        _guess_sizes(unopened, usable)
    return rows, notes


def choose_crops(crops: list[Page], rows: int, by_page: bool, keep_together: KeepTogether) -> list[Page]:
    """Those to open, in a run of so many `rows`. It goes by hashes, so it holds as data is added."""
    if rows <= LARGE or not crops:
        return crops
    keys = []
    for crop in crops:
        file_name = crop.name[crop.name.replace("\\", "/").rfind("/") + 1 :]
        page = crop.cut_from if by_page else None
        keys.append(zlib.crc32((crop.group or page or file_name).encode(errors="replace")))
    if keep_together != "none":
        keys = [key or 0 for key in tie(keys, crops, keep_together)]
    last = heapq.nsmallest(max(100, round(OPENED_OF_LARGE / rows * len(crops))), keys)[-1]
    return [crop for crop, key in zip(crops, keys, strict=True) if key <= last]


def _open(crop: Page, notes: list[str]) -> Problem | None:
    try:
        content = crop.image.read()
        # One that was cut from a page has its size, and is known to be whole.
        if not crop.width:
            pixels = load_grey_or_rgb(content, note=lambda note: notes.append(f"{crop.name}: {note}"))
            crop.height, crop.width, _ = pixels.shape
    except ImageError as error:
        return crop.problem(str(error))
    crop.digest = digest_of(content)
    return None


def _guess_sizes(unopened: Sequence[Page], opened: Sequence[Page]) -> None:
    """The typical size of the opened images, for each length of label."""
    by_length = defaultdict(list)
    for crop in opened:
        by_length[len(crop.text)].append(crop)
    lengths = sorted(by_length)

    @cache
    def size_for(length: int) -> tuple[int, int]:
        known = lengths[min(bisect_left(lengths, length), len(lengths) - 1)]
        hundredths = round(100 * statistics.median(crop.aspect for crop in by_length[known])) or 1
        height = by_length[known][0].height
        return max(1, hundredths * height * max(1, length) // (100 * max(1, known))), height

    for crop in unopened:
        crop.width, crop.height = size_for(len(crop.text))


def name_problems(problems: Sequence[Problem], rest_are_in: str) -> None:
    for problem in problems[:MOST_NAMED]:
        log.warning("%s", problem)
    if len(problems) > MOST_NAMED:
        log.warning("%s more rows cannot be used; %s lists them all.", f"{len(problems) - MOST_NAMED:,}", rest_are_in)
