"""Which pages show the same thing, so that validating on one would flatter a model that learned another."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Literal

from glyphsmith.document.page import Page
from glyphsmith.formats.marks import original_of

# The setting `keep_together`. Each value includes those after it.
KeepTogether = Literal["codes", "copies", "none"]

_DIGIT = re.compile(r"\d")
_SHORTEST_CODE = 3
# An image with more texts is a page or a form, and shares a year or a price with others by chance.
_MOST_CODES = 4
# What so many images show, and such a share of all, is a common value or a class, not one thing.
_MANY, _LARGE_SHARE = 5, 0.05
_FEWEST_LEFT = 10


def tie(keys: Sequence[int | None], pages: Sequence[Page], keep_together: KeepTogether) -> list[int | None]:
    """The same key for related pages, and for all that share a key with those. Other keys stay as they are."""
    families = _Families(keys, is_fair=keep_together != "none")
    copies = defaultdict(set)
    for key, page in zip(keys, pages, strict=True):
        if key is not None:
            if page.copy_key:
                copies[page.copy_key].add(key)
            if keep_together != "none" and (original := original_of(page.name)):
                copies[original].add(key)
    for related in copies.values():
        families.join(related)
    tied = families.keys()
    if keep_together != "codes":
        return tied
    families = _Families(tied, is_fair=True)
    most = max(_MANY, _LARGE_SHARE * len(families))
    for related in _sharing_a_code(tied, pages):
        families.join(related, most)
    return families.keys() if len(families) >= _FEWEST_LEFT else tied


def _sharing_a_code(keys: Sequence[int | None], pages: Sequence[Page]) -> Iterator[set[int]]:
    """Words recur, but a plate, a serial number or a reading seldom does unless it is the same one."""

    def shown() -> Iterator[tuple[str, int]]:
        for key, page in zip(keys, pages, strict=True):
            # A group that the user gave says what belongs together.
            if key is not None and page.group is None:
                yield from zip(page.text.split("\n"), repeat(key))

    # Only those that recur are kept in sets, which for a million would take 200 MB.
    codes = sorted(text for text, _ in shown() if len(text) >= _SHORTEST_CODE and _DIGIT.search(text))
    recurring = {code for code, following in pairwise(codes) if code == following}
    sharing = {key for text, key in shown() if text in recurring}
    texts = {(text, key) for text, key in shown() if key in sharing}
    texts_of, showing = Counter(key for _, key in texts), defaultdict(set)
    for text, key in texts:
        if text in recurring and texts_of[key] <= _MOST_CODES:
            showing[text].add(key)
    return (showing[text] for text in sorted(showing))


class _Families:
    """Disjoint sets of keys, each known by one of its own.

    Low keys are held out. So a family that took its lowest key would be held out more often the larger it is,
    and a fair one chooses by the key's other end.
    """

    def __init__(self, keys: Sequence[int | None], is_fair: bool) -> None:
        self._keys, self._is_fair = keys, is_fair
        self._joined_to: dict[int, int] = {}
        self._sizes: dict[int, int] = {}

    def __len__(self) -> int:
        return len(set(self._keys) - {None}) - len(self._joined_to)

    def join(self, keys: set[int], most: float | None = None) -> None:
        """Unless the family would get more than `most` keys."""
        if len(keys) < 2:
            return
        heads = set(map(self._head, keys))
        size = sum(self._sizes.get(head, 1) for head in heads)
        if most is None or size <= most:
            first = min(heads, key=lambda head: (head % 2**16 if self._is_fair else 0, head))
            self._joined_to |= dict.fromkeys(heads - {first}, first)
            self._sizes[first] = size

    def keys(self) -> list[int | None]:
        return [self._head(key) if key in self._joined_to else key for key in self._keys]

    def _head(self, key: int) -> int:
        while key in self._joined_to:
            key = self._joined_to[key]
        return key
