"""The characters that a run's labels happen to lack."""

import string
from collections import Counter
from collections.abc import Collection, Sequence

from glyphsmith.text.language import is_running_text

_KINDS = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
# The small letters of Latin, Cyrillic and Greek.
_SCRIPTS = (string.ascii_lowercase, "абвгдеёжзийклмнопрстуфхцчшщъыьэюя", "αβγδεζηθικλμνξοπρςστυφχψω")
_LEAST_SHARE_OF_SCRIPT = 0.1
# Codes that have these digits mostly avoid the letters that look like them.
_TAKEN_FOR = {"O": "0", "o": "0", "I": "1", "l": "1"}
_FEWEST_SEEN_ONCE, _LEAST_SHARE_OF_LABELS = 2, 0.02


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
