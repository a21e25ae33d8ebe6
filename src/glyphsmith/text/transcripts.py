"""Which part of a page's transcript each of its lines shows, going by imperfect readings of the lines.

Each line is looked for by itself, so the transcript may have other line breaks, another order, and more or less text.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

# Chance leaves about two thirds of a line's characters wrong.
MOST_ERROR = 0.45
# A shorter reading could be found anywhere.
_LEAST_SEARCHED, _LEAST_SCORE = 10, 58
# In wrong characters: what it costs to end a line between two words, and within one.
_AT_SPACE, _IN_WORD = 0.9, 2.6
_REACH, _TAKEN = 7, "\0"
_LEAST_CHARACTERS, _LONGEST_LABEL = 100, 40
# The search grows with the square of a transcript's length.
MOST_CHARACTERS = 50_000


class TextSpan(NamedTuple):
    """Of the transcript. `error` is the share of its characters that the reading has wrong."""

    start: int
    end: int
    error: float = 0


def is_transcript(texts: Sequence[str]) -> bool:
    """Rather than the few short texts of a photograph."""
    return sum(map(len, texts)) >= _LEAST_CHARACTERS or any(len(text) > _LONGEST_LABEL for text in texts)


@cache
def _plain(char: str) -> str:
    return " " if char.isspace() else unicodedata.normalize("NFKD", char)[0].lower()[0]


def plain(text: str) -> str:
    """Without case and accents, and of the same length."""
    return "".join(map(_plain, text))


def spans_of(transcript: str, readings: Sequence[str]) -> dict[int, TextSpan]:
    """For those of the readings, in reading order, that it has. No two spans overlap."""
    alignment = _Alignment(transcript, readings)
    alignment.find_long_lines()
    alignment.meet_neighbours()
    alignment.find_other_lines()
    spans = {at: alignment.trimmed(at) for at in sorted(alignment.spans)}
    return {at: span for at, span in spans.items() if span.end > span.start and span.error <= MOST_ERROR}


def pieces_of(transcript: str, spans: dict[int, TextSpan]) -> list[tuple[int | None, str]]:
    """All its text in order: each span with its key, and with None each line of what lies between them."""
    pieces: list[tuple[int | None, str]] = []
    done = 0
    for at, span in sorted(spans.items(), key=lambda pair: pair[1]):
        pieces += [(None, line) for line in transcript[done : span.start].split("\n")]
        pieces.append((at, transcript[span.start : span.end].replace("\n", " ")))
        done = span.end
    pieces += [(None, line) for line in transcript[done:].split("\n")]
    return [(at, text.strip()) for at, text in pieces if text.strip()]


def broken_like(lines: Sequence[str], readings: Sequence[str]) -> Sequence[str]:
    """A transcript with the page's line breaks, if it has mostly other ones or none."""
    transcript = "\n".join(lines)
    if len(transcript) > MOST_CHARACTERS:
        return lines
    spans = spans_of(transcript, readings)
    at_breaks = sum(transcript[span.end : span.end + 1] in ("\n", "") for span in spans.values())
    if 2 * at_breaks >= len(spans):
        return lines
    return [text for _, text in pieces_of(transcript.replace("\n", " "), spans)]


class _Alignment:
    def __init__(self, transcript: str, readings: Sequence[str]) -> None:
        self._transcript, self._text = transcript, plain(transcript)
        self._lines = [plain(reading).strip() for reading in readings]
        self.spans: dict[int, TextSpan] = {}

    def find_long_lines(self) -> None:
        """The clearest first, and each in what the others have left."""
        long = [at for at, line in enumerate(self._lines) if len(line) >= _LEAST_SEARCHED]
        scores = {at: fuzz.partial_ratio(self._lines[at], self._text) for at in long}
        left = self._text
        for at in sorted(long, key=lambda at: -(scores[at] - _LEAST_SCORE) * len(self._lines[at])):
            found = fuzz.partial_ratio_alignment(self._lines[at], left, score_cutoff=_LEAST_SCORE)
            if not found:
                continue
            start, end = self._with_best_ends(self._lines[at], found.dest_start, found.dest_end, left)
            if self._error(at, start, end) <= MOST_ERROR:
                self.spans[at], left = TextSpan(start, end), left[:start] + _TAKEN * (end - start) + left[end:]

    def _with_best_ends(self, line: str, start: int, end: int, left: str) -> tuple[int, int]:
        def cost(first: int, last: int) -> float:
            return Levenshtein.distance(line, left[first:last].strip()) + self._cut_cost(first) + self._cut_cost(last)

        middle = (start + end) // 2
        earliest, latest = left.rfind(_TAKEN, 0, middle) + 1, (left + _TAKEN).find(_TAKEN, middle)
        start, end = max(start, earliest), min(end, latest)
        start = min(range(max(earliest, start - _REACH), min(middle, start + _REACH) + 1), key=lambda at: cost(at, end))
        end = min(range(max(middle, end - _REACH), min(latest, end + _REACH) + 1), key=lambda at: cost(start, at))
        return start, end

    def meet_neighbours(self) -> None:
        """Where one line ends and the next begins is best decided by both."""
        for first, second in pairwise(sorted(self.spans, key=self.spans.__getitem__)):
            (start, gap_start, _), (gap_end, end, _) = self.spans[first], self.spans[second]
            if (
                second != first + 1
                or gap_end - gap_start > _REACH
                or self._transcript.count("\n", start + 1, end - 1) > 1
            ):
                continue
            places = range(max(start + 1, gap_start - _REACH), min(end, gap_end + _REACH))
            costs = [
                self._distance(first, start, cut) + self._distance(second, cut, end) + 2 * self._cut_cost(cut)
                for cut in places
            ]
            cut = places[costs.index(min(costs))]
            self.spans[first], self.spans[second] = TextSpan(start, cut), TextSpan(cut, end)

    def find_other_lines(self) -> None:
        """Among the pieces that are left. One that does not adjoin a neighbour's has to be read without fault."""
        edges = [0, *(edge for span in sorted(self.spans.values()) for edge in span[:2]), len(self._text)]
        pieces = [
            TextSpan(*piece.span())
            for start, end in zip(edges[::2], edges[1::2], strict=True)
            for piece in re.compile(r"\S(.*\S)?").finditer(self._transcript, start, end)
        ]
        for at in range(len(self._lines)):
            if at in self.spans:
                continue
            errors = {piece: self._error(at, *piece[:2]) for piece in pieces}
            fitting = [piece for piece in pieces if errors[piece] <= (MOST_ERROR if self._adjoins(at, piece) else 0)]
            if fitting:
                self.spans[at] = min(fitting, key=errors.__getitem__)
                pieces.remove(self.spans[at])

    def _adjoins(self, at: int, piece: TextSpan) -> bool:
        before, after = self.spans.get(at - 1), self.spans.get(at + 1)
        return bool((before and 0 <= piece.start - before.end <= 2) or (after and 0 <= after.start - piece.end <= 2))

    def trimmed(self, at: int) -> TextSpan:
        start, end, _ = self.spans[at]
        text = self._text[start:end]
        start, end = end - len(text.lstrip()), start + len(text.rstrip())
        return TextSpan(start, end, self._error(at, start, end))

    def _cut_cost(self, place: int) -> float:
        around = self._transcript[max(0, place - 1) : place + 1]
        if len(around) < 2 or "\n" in around:
            return 0
        return _AT_SPACE if " " in around else _IN_WORD

    def _distance(self, at: int, start: int, end: int) -> int:
        return Levenshtein.distance(self._lines[at], self._text[start:end].strip())

    def _error(self, at: int, start: int, end: int) -> float:
        return self._distance(at, start, end) / max(1, end - start, len(self._lines[at]))
