"""What labels suggest about the texts to come: a pattern that they follow, and characters that they happen to lack."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby

from glyphsmith.text.language import is_running_text

_FEWEST_LABELS = 20
_LEAST_SHARE = 0.98
_LONGEST = 24
_CLASSES = ("0-9", "A-Z", "a-z")
_MOST_LISTED = 6

_KINDS = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
# The small letters of Latin, Cyrillic and Greek.
_SCRIPTS = (string.ascii_lowercase, "абвгдеёжзийклмнопрстуфхцчшщъыьэюя", "αβγδεζηθικλμνξοπρςστυφχψω")
_LEAST_SHARE_OF_SCRIPT = 0.1
# Codes that have these digits mostly avoid the letters that look like them.
_TAKEN_FOR = {"O": "0", "o": "0", "I": "1", "l": "1"}
_FEWEST_SEEN_ONCE, _LEAST_SHARE_OF_LABELS = 2, 0.02


def shared_pattern(labels: Sequence[str]) -> str | None:
    """By position if the labels have one length; else by their runs of digits, letters and signs."""
    if len(labels) < _FEWEST_LABELS:
        return None
    length, uses = Counter(map(len, labels)).most_common(1)[0]
    if uses >= _LEAST_SHARE * len(labels) and 1 < length <= _LONGEST:
        columns = map(_set_of, zip(*(label for label in labels if len(label) == length), strict=True))
        return "".join(_repeated(part, [len(list(run))]) for part, run in groupby(columns))
    # For each sequence of classes, the lengths of the runs in each label that has it.
    shapes: dict[tuple[str, ...], list[list[int]]] = defaultdict(list)
    for label in labels:
        runs = [list(run) for _, run in groupby(map(_class_of, label[: 4 * _LONGEST]))]
        shapes[tuple(run[0] for run in runs)].append([len(run) for run in runs])
    shape, lengths = max(shapes.items(), key=lambda item: len(item[1]))
    # One run would say no more than the alphabet does.
    if len(lengths) < _LEAST_SHARE * len(labels) or not 1 < len(shape) <= _LONGEST:
        return None
    parts = [f"[{kind}]" if kind in _CLASSES else _escaped(kind) for kind in shape]
    return "".join(map(_repeated, parts, zip(*lengths, strict=True)))


def _escaped(char: str) -> str:
    return char if char == " " else re.escape(char)


def _class_of(char: str) -> str:
    return next((span for span in _CLASSES if span[0] <= char <= span[-1]), char)


def _set_of(characters: Sequence[str]) -> str:
    """Wider than what was seen: one capital stands for all of them, and one ideograph for any other letter."""
    present = set(map(_class_of, characters))
    spans, others = [span for span in _CLASSES if span in present], sorted(present.difference(_CLASSES))
    if len(others) > _MOST_LISTED or any(char.isalnum() for char in others):
        absent = "".join(span for span in _CLASSES if span not in present)
        return f"[^{absent}]" if absent else "."
    listed = "".join(spans) + "".join(map(_escaped, others))
    return listed if len(others) == 1 and not spans else f"[{listed}]"


def _repeated(part: str, counts: Sequence[int]) -> str:
    if min(counts) < max(counts):
        return f"{part}{{{min(counts)},{max(counts)}}}"
    return part if counts[0] == 1 else f"{part}{{{counts[0]}}}"


def rest_of_script(labels: Sequence[str], known: Collection[str]) -> list[str]:
    """Running text brings every digit and letter of its script in the end, however many pages go without one."""
    if not is_running_text(labels):
        return []
    uses = Counter("".join(labels))
    rest: set[str] = set()
    for script in _SCRIPTS:
        cases = (script, script.upper())
        if sum(uses[char] for char in "".join(cases)) >= _LEAST_SHARE_OF_SCRIPT * uses.total():
            # Labels may be kept to one case.
            rest.update(string.digits, *(letters for letters in cases if any(uses[char] for char in letters)))
    return sorted(char for char in rest if char in known and not uses[char])


def likely_unseen(labels: Sequence[str], known: Collection[str]) -> list[str]:
    """Those of the `known` digits, capitals and small letters that further labels would be likely to bring.

    After Good and Turing, as many more labels bring about as many new characters as have occurred just once.
    """
    uses = Counter("".join(labels))
    unseen = []
    for kind in _KINDS:
        seen_once = sum(uses[char] == 1 for char in kind)
        if seen_once >= max(_FEWEST_SEEN_ONCE, _LEAST_SHARE_OF_LABELS * len(labels)):
            unseen += [char for char in kind if char in known and not uses[char]]
    return [char for char in unseen if not uses[_TAKEN_FOR.get(char, char)]]
