"""Random strings that match a regular expression.

This walks the tree from Python's own parser, so a pattern means what it means to `re`. The libraries that
do the same take characters from unordered sets, which would give other strings for the same seed.
"""

import re
from collections.abc import Callable
from random import Random
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.text.patterns import parse_pattern, unsupported

# What a dot, a negated set or a class such as \w may stand for.
_PRINTABLE = [chr(code) for code in range(0x20, 0x7F)]
_CLASSES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "WORD": r"\w", "NOT_WORD": r"\W", "SPACE": r"\s", "NOT_SPACE": r"\S"}
# How far * and + go beyond their fewest repeats.
_OPEN_REPEATS = 7

_Part = Callable[[Random], str]


class _TooLongError(Exception):
    pass


class Matches:
    def __init__(self, pattern: str, longest: int) -> None:
        self._pattern, self._longest = pattern, longest
        try:
            self._whole = self._sequence(parse_pattern(pattern))
        except RecursionError:
            raise RefusedError(f"The pattern `{pattern}` is nested too deeply. Write it with fewer groups.") from None
        self._steps_left = 0

    def sample(self, rng: Random) -> str | None:
        """None if this try ran past the longest text."""
        # Nested repeats of nothing give no text, so the work is bounded as well as the length.
        self._steps_left = 20 * self._longest
        try:
            text = self._whole(rng)
        except _TooLongError:
            return None
        return text if len(text) <= self._longest else None

    def _sequence(self, nodes: Any) -> _Part:
        parts = [self._part(str(kind), value) for kind, value in nodes]

        def sequence(rng: Random) -> str:
            self._steps_left -= 1
            if self._steps_left < 0:
                raise _TooLongError
            return "".join(part(rng) for part in parts)

        return sequence

    def _part(self, kind: str, value: Any) -> _Part:
        if kind == "AT" and "BOUNDARY" not in str(value):
            return lambda rng: ""
        if kind == "SUBPATTERN":
            return self._sequence(value[-1])
        if kind == "BRANCH":
            branches = [self._sequence(branch) for branch in value[1]]
            return lambda rng: rng.choice(branches)(rng)
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            fewest, most, body = value[0], value[1], self._sequence(value[2])
            most = fewest + _OPEN_REPEATS if most == _parser.MAXREPEAT else most
            return lambda rng: "".join(body(rng) for _ in range(rng.randint(fewest, most)))
        characters = self._characters(kind, value)
        if not characters:
            raise RefusedError(f"The pattern `{self._pattern}` has a set with no printable character. List some in it.")
        return lambda rng: rng.choice(characters)

    def _characters(self, kind: str, value: Any) -> list[str]:
        if kind == "LITERAL":
            return [chr(value)]
        if kind == "RANGE":
            return [char for char in map(chr, range(value[0], value[1] + 1)) if char.isprintable()]
        if kind in ("ANY", "NOT_LITERAL"):
            return [char for char in _PRINTABLE if ord(char) != value]
        if kind == "CATEGORY":
            return [char for char in _PRINTABLE if re.match(_CLASSES[str(value).removeprefix("CATEGORY_")], char)]
        if kind == "IN":
            is_negated = str(value[0][0]) == "NEGATE"
            listed = {char for item, detail in value[is_negated:] for char in self._characters(str(item), detail)}
            return sorted(set(_PRINTABLE) - listed if is_negated else listed)
        raise unsupported(self._pattern)
