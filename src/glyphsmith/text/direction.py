"""Between logical order, which people type, and visual order, which a network meets from left to right.

python-bidi goes from logical to visual order. The way back is a small search, checked against that
forward direction, because applying the algorithm twice is no inverse (`رقم 50%` would come back as
`رقم %50`). Brackets are moved but never mirrored, so each keeps its code point both ways.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations, groupby, islice, product
from typing import Literal
from unicodedata import bidirectional, category

from bidi import get_display

# Under `visual`, labels and readings give the characters from left to right as they stand.
# Under `mixed`, lines that have right-to-left letters run as under `rtl`, but pages run from left to right.
Direction = Literal["ltr", "rtl", "visual", "mixed"]

# One letter per bidirectional class, so that regular expressions can find runs. Any other class is ".".
_CLASS_LETTERS = {"R": "R", "AL": "R", "L": "L", "EN": "9", "AN": "8"}
# Real lines need a handful of tries. The limit keeps a garbled reading from taking exponential time.
_MOST_TRIES = 300
_MOST_BRACKET_TRIES = 14
_MOST_TRIES_FOR_ANOTHER = 40
# Fewer right-to-left labels than this share are strays.
_LEAST_FOR_MIXED = 0.01
# Between letters of the line's own direction, whatever has something of the other.
_RTL_STRETCHES, _LTR_STRETCHES = "[^R]*[L89][^R]*", "[^L]*[R89][^L]*"
_CONTEXTS = ("", "\N{ARABIC LETTER ALEF} ")


def _classes(text: str) -> str:
    return "".join(_CLASS_LETTERS.get(bidirectional(char), ".") for char in text)


def has_rtl_letters(text: str) -> bool:
    return not text.isascii() and "R" in _classes(text)


def direction_of(labels: Iterable[str]) -> Direction:
    """The direction in which most lines that hold right-to-left letters begin."""
    beyond_ascii = (label for label in labels if not label.isascii())
    starts = [classes.lstrip(".89")[0] for classes in map(_classes, beyond_ascii) if "R" in classes]
    return "rtl" if starts and 2 * starts.count("R") >= len(starts) else "ltr"


def direction_for_model(labels: Sequence[str]) -> Direction:
    """Right to left only if most labels with letters begin so, since that orders a page's columns too."""
    if direction_of(labels) == "ltr":
        return "ltr"
    starts = "".join(_classes(label).lstrip(".89")[:1] for label in labels)
    share = starts.count("R") / len(starts)
    return "rtl" if share >= 0.5 else "mixed" if share >= _LEAST_FOR_MIXED else "ltr"


def of_lines(direction: Direction) -> Direction:
    """The direction of a line that has right-to-left letters."""
    return "rtl" if direction == "mixed" else direction


def has_lone_rtl_letters(label: str) -> bool:
    """Whether it is a code in which right-to-left letters stand singly among digits or Latin letters."""
    classes = "" if label.isascii() else _classes(label)
    return "R" in classes and "RR" not in classes and bool(re.search("[L89]", classes))


def to_visual(logical: str, direction: Direction) -> str:
    """A line without right-to-left letters is taken to be written as it looks."""
    if direction == "visual" or not has_rtl_letters(logical):
        return logical
    return _display(logical, direction)


def to_logical(visual: str, direction: Direction) -> str:
    """A line that looks like `visual`. Where several do, the same one is always chosen."""
    if direction == "visual" or not has_rtl_letters(visual):
        return visual
    return _undo_ltr(visual) if direction == "ltr" else _undo_rtl(visual)


def is_order_open(visual: str, direction: Direction) -> bool:
    """Whether several lines look like `visual`, or the search finds none that does."""
    if direction == "visual" or not has_rtl_letters(visual):
        return False
    logical = to_logical(visual, direction)
    if _is_tangled(visual, direction) or _display(logical, direction) != visual:
        return True
    seen = visual if direction == "ltr" else visual[::-1]
    stretches, candidates = (
        (_LTR_STRETCHES, _ltr_candidates) if direction == "ltr" else (_RTL_STRETCHES, _rtl_candidates)
    )
    trials = (
        logical[: match.start()] + piece + logical[match.end() :]
        for match in re.finditer(stretches, _classes(seen))
        for piece in islice(candidates(seen[match.start() : match.end()]), _MOST_TRIES_FOR_ANOTHER)
    )
    return any(trial != logical and _display(trial, direction) == visual for trial in trials)


def _is_tangled(visual: str, direction: Direction) -> bool:
    """Among Latin letters, brackets and Arabic digits let numbers and phrases change places in too many ways to try."""
    classes, brackets = _classes(visual), sum(category(char) == "Ps" for char in visual)
    pieces = brackets + len(re.findall("[89]+", classes))
    return (direction == "ltr" or "L" in classes) and (brackets > 0 or "8" in classes) and pieces > 1


def _display(logical: str, direction: Direction) -> str:
    return str(get_display(logical, base_dir="L" if direction == "ltr" else "R"))


def _undo_rtl(visual: str) -> str:
    seen = visual[::-1]
    return _reorder(seen, _classes(seen), _RTL_STRETCHES, _rtl_candidates, lambda line: _display(line, "rtl")[::-1])


def _undo_ltr(visual: str) -> str:
    """A bracket may lie within a right-to-left phrase or stand between two, as a Latin letter would."""
    classes = _classes(visual)
    brackets = [index for index, char in enumerate(visual) if category(char) in ("Ps", "Pe")]
    some = (chosen for size in range(1, len(brackets)) for chosen in combinations(brackets, size))
    lines = []
    for between in chain([(), brackets], islice(some, _MOST_BRACKET_TRIES)):
        parted = "".join("L" if index in between else kind for index, kind in enumerate(classes))
        lines.append(_reorder(visual, parted, _LTR_STRETCHES, _ltr_candidates, lambda line: _display(line, "ltr")))
        if _display(lines[-1], "ltr") == visual:
            return lines[-1]
    return lines[0]


def _reorder(
    seen: str, classes: str, stretches: str, candidates: Callable[[str], Iterator[str]], show: Callable[[str], str]
) -> str:
    """Find a line for which `show(line) == seen`, by reordering where `stretches` matches `classes`.

    Letters of the line's own direction never move, so each stretch between them is solved alone.
    A bracket pair can tie two stretches together, which the second pass settles.
    Where nothing fits, as in a garbled reading, the likeliest candidate stands.
    """
    line = seen
    spans = [match.span() for match in re.finditer(stretches, classes)]
    for _ in range(2):
        for start, end in spans:
            trials = (line[:start] + piece + line[end:] for piece in islice(candidates(seen[start:end]), _MOST_TRIES))
            likeliest = next(trials)
            fitting = (trial for trial in chain([likeliest], trials) if show(trial)[start:end] == seen[start:end])
            line = next(fitting, likeliest)
        if show(line) == seen:
            break
    return line


def _rtl_candidates(stretch: str) -> Iterator[str]:
    """Ways to turn left-to-right runs back, within a reversed stretch, the likeliest first.

    Letters and digits always belong to such a run. Each other character may or may not.
    """
    classes = _classes(stretch)
    free = [index for index, kind in enumerate(classes) if kind == "."]
    # Three guesses: signs join a run between any of its characters, between letters only, or never.
    guesses = [
        re.sub(joining, lambda signs: "L" * len(signs[0]), classes)
        for joining in (r"(?<=[L89])\.+(?=[L89])", r"(?<=L)\.+(?=L)", "$^")
    ]
    for changes in range(len(free) + 1):
        for changed, guess in product(islice(combinations(free, changes), _MOST_TRIES), dict.fromkeys(guesses)):
            in_run = [(kind != ".") != (index in changed) for index, kind in enumerate(guess)]
            candidate = ""
            for is_run, piece in groupby(zip(in_run, stretch, strict=True), key=lambda pair: pair[0]):
                text = "".join(char for _, char in piece)
                candidate += text[::-1] if is_run else text
            yield candidate


def _ltr_candidates(stretch: str) -> Iterator[str]:
    """Ways to cut a right-to-left phrase out of a stretch of a left-to-right line, the shortest first."""
    classes = _classes(stretch)
    inside = [index for index, kind in enumerate(classes) if kind in "R8"]
    if not inside:
        # Bare numbers stay as they are, unless a phrase in brackets before them has turned them.
        yield stretch
        inside = [index for index, kind in enumerate(classes) if kind == "9"]
    cuts = product(range(inside[0] + 1), range(inside[-1] + 1, len(stretch) + 1))
    for start, end in sorted(cuts, key=lambda cut: cut[1] - cut[0]):
        # A number is ordered by the last letter before it, even one that lies outside the phrase.
        for context in _CONTEXTS:
            phrase = _undo_rtl(stretch[start:end] + context[::-1]).removeprefix(context)
            yield stretch[:start] + phrase + stretch[end:]
