"""A regular expression's structure: its sequences, alternatives and repeats. Python's `re` has no public tree.

`re` still says whether a pattern is sound, and which characters each of its single parts matches.
"""

import re
from dataclasses import dataclass
from functools import cached_property

_ESCAPE = r"\\(?:x..|u....|U........|N\{[^}]*\}|[0-7]{1,3}|.)"
_TOKEN = rf"""(?sx)
      (?P<nothing> \(\?\#(?:\\.|[^)])*\) | \(\?[a-zA-Z]+\) )
    | (?P<open> \( (?: \?P<[^>]*> | \?(?P<on>[a-z]*)-?(?P<off>[a-z]*): | (?!\?) ) )
    | (?P<repeat> (?: [*+?] | \{{(?!\}})(?P<fewest>[0-9]*)(?P<comma>,?)(?P<most>[0-9]*)\}} ) (?P<manner>[?+]?) )
    | (?P<anchor> [$^] | \\[AZz] )
    | (?P<unsupported> \( | \\[bB] | \\(?![0-7]{{3}})[1-9] )
    | \[\^?\]?(?:\\.|[^]\\])*\] | {_ESCAPE} | .
"""
_VERBOSE_GAP = r"(?:[ \t\n\r\v\f]|#(?:\\.|[^\n])*)*"
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


class UnsupportedError(Exception):
    """The pattern is sound, but has a part that no automaton can follow."""


@dataclass(frozen=True)
class Characters:
    """The part of a pattern that matches one character: a literal, a dot, a class or a set."""

    regex: re.Pattern[str]

    @cached_property
    def choices(self) -> list[str]:
        """What a random match may have here. Beyond printable ASCII, that is only what the pattern lists."""
        candidates, source = set(map(chr, range(0x20, 0x7F))), self.regex.pattern
        members = source[1:-1].removeprefix("^") if source.startswith("[") else source
        for first, last in re.findall(rf"(?s)({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", members):
            if last:
                candidates.update(filter(str.isprintable, map(chr, range(_code(first), _code(last) + 1))))
            else:
                candidates.add(chr(_code(first)))
        return sorted(filter(self.regex.match, candidates))


@dataclass(frozen=True)
class Anchor:
    is_end: bool


@dataclass(frozen=True)
class Group:
    alternatives: "list[list[Node]]"


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    fewest: int
    most: int | None


Node = Characters | Anchor | Group | Repeat


def parse(pattern: str) -> Group:
    """Raises what `re.compile` does, or `UnsupportedError`."""
    whole, place = Group([[]]), 0
    open_groups = [(whole, re.compile(pattern).flags & ~re.UNICODE)]
    while True:
        group, flags = open_groups[-1]
        if flags & re.VERBOSE and (gap := re.compile(_VERBOSE_GAP, re.DOTALL).match(pattern, place)):
            place = gap.end()
        if not (token := re.compile(_TOKEN).match(pattern, place)):
            return whole
        place, nodes = token.end(), group.alternatives[-1]
        if token["unsupported"] or token["manner"] == "+":
            raise UnsupportedError
        if token["open"]:
            nodes.append(inner := Group([[]]))
            # Unicode is what there is without ASCII.
            added, removed = token["on"] or "", (token["off"] or "") + "a" * ("u" in (token["on"] or ""))
            open_groups.append((inner, (flags | _flags(added)) & ~_flags(removed)))
        elif token[0] == ")":
            open_groups.pop()
        elif token[0] == "|":
            group.alternatives.append([])
        elif token["repeat"]:
            nodes.append(Repeat(nodes.pop(), *_counts(token)))
        elif token["anchor"]:
            nodes.append(Anchor(is_end=token[0] not in ("^", r"\A")))
        elif not token["nothing"]:
            nodes.append(Characters(re.compile(token[0], flags)))


def _flags(letters: str) -> int:
    return sum(flag for letter, flag in _FLAGS.items() if letter in letters)


def _counts(token: re.Match[str]) -> tuple[int, int | None]:
    if token["fewest"] is None:
        return _COUNTS[token[0][0]]
    most = token["most"] if token["comma"] else token["fewest"]
    return int(token["fewest"] or 0), int(most) if most else None


def _code(member: str) -> int:
    """Python's strings have the same escapes for single characters. A class gives its letter, which does no harm."""
    is_named = re.match(r"\\[abfnrtvxuUN0-7]", member)
    return ord(member.encode().decode("unicode_escape") if is_named else member[-1])
