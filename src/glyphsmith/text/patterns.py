"""A regular expression as a deterministic automaton over a model's alphabet.

This walks the tree from Python's own parser, so a pattern means what it means to `re.fullmatch`. interegular
would build the automaton too, but knows only ASCII's digits and letters, and cannot be stopped when it explodes.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from glyphsmith.core.errors import RefusedError

_SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_MOST_PLACES = 20_000
_MOST_STATES = 5000
_MOST_WORK = 2_000_000


def parse_pattern(pattern: str) -> Any:
    try:
        # Python warns of sets such as [[a], whose meaning it may change one day.
        with warnings.catch_warnings(action="ignore"):
            return _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise RefusedError(
            f"The pattern `{pattern}` is not a regular expression ({error}). Write one such as [A-Z]{{2}}\\d{{4}}."
        ) from error


def unsupported(pattern: str) -> RefusedError:
    return RefusedError(
        f"The pattern `{pattern}` has a lookaround, a back-reference, a word boundary or a possessive part. "
        "Keep to characters, sets, groups, | and repeats."
    )


@dataclass(frozen=True)
class Automaton:
    """It starts in state 0, and every move leads to a state from which it can still accept.

    Characters that the pattern never tells apart are of one kind, and `moves` go by kind.
    `remaining` is the fewest characters from each state to the end: 0 where it accepts.
    """

    kinds: dict[str, int]
    moves: list[dict[int, int]]
    remaining: list[int]

    def accepts(self, text: str) -> bool:
        state: int | None = 0
        for char in text:
            state = None if state is None else self.moves[state].get(self.kinds.get(char, -1))
        return state is not None and self.remaining[state] == 0

    def characters(self) -> list[str]:
        """Those that some match has."""
        used = {kind for moves in self.moves for kind in moves}
        return [char for char, kind in self.kinds.items() if kind in used]


def compile_pattern(pattern: str, alphabet: Sequence[str], backwards: bool = False) -> Automaton:
    """With `backwards`, it accepts the matches reversed."""
    try:
        places = _Places(pattern, "".join(alphabet), backwards)
    except RecursionError:
        raise _explosive(pattern) from None
    signatures: dict[tuple[bool, ...], int] = {}
    sets = list(dict.fromkeys(places.sets.values()))
    kinds = {char: signatures.setdefault(tuple(char in own for own in sets), len(signatures)) for char in alphabet}
    kinds_of = {own: {kinds[char] for char in own} for own in sets}
    states, moves = [places.closure({0})], list[dict[int, int]]()
    numbers = {states[0]: 0}
    for state in states:
        reached = defaultdict(set)
        for characters, target in filter(None, map(places.steps.get, state)):
            places.spend(len(kinds_of[characters]))
            for kind in kinds_of[characters]:
                reached[kind].add(target)
        moves.append({})
        for kind, targets in sorted(reached.items()):
            if (after := places.closure(targets)) not in numbers:
                numbers[after] = len(states)
                states.append(after)
            moves[-1][kind] = numbers[after]
        if len(states) > _MOST_STATES:
            raise _explosive(pattern)
    remaining = _distances(moves, [number for number, state in enumerate(states) if places.end in state])
    live = [{kind: after for kind, after in own.items() if after in remaining} for own in moves]
    if not live[0]:
        raise RefusedError(
            f"The pattern `{pattern}` matches no text in the characters that the model has and may give. "
            "`glyphsmith info` shows its alphabet."
        )
    return Automaton(kinds, live, [remaining.get(number, -1) for number in range(len(states))])


def _distances(moves: list[dict[int, int]], ends: list[int]) -> dict[int, int]:
    sources = defaultdict(set)
    for state, own in enumerate(moves):
        for after in own.values():
            sources[after].add(state)
    distances, queue = dict.fromkeys(ends, 0), list(ends)
    for state in queue:
        for source in sources[state] - distances.keys():
            distances[source] = distances[state] + 1
            queue.append(source)
    return distances


def _explosive(pattern: str) -> RefusedError:
    return RefusedError(
        f"The pattern `{pattern}` needs too large an automaton. Lower its repeat counts, or give a lexicon instead."
    )


class _Places:
    """Thompson's construction. From a place there is one step over a set of characters, or jumps over none."""

    def __init__(self, pattern: str, alphabet: str, backwards: bool) -> None:
        self._pattern, self._alphabet, self._backwards = pattern, alphabet, backwards
        self.steps: dict[int, tuple[frozenset[str], int]] = {}
        self.sets: dict[str, frozenset[str]] = {}
        self._jumps: list[list[int]] = [[]]
        self._work = 0
        tree = parse_pattern(pattern)
        self.end = self._sequence(tree, 0, tree.state.flags, (True, True))

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK or len(self._jumps) > _MOST_PLACES:
            raise _explosive(self._pattern)

    def closure(self, places: set[int]) -> frozenset[int]:
        reached, queue = set(places), list(places)
        for place in queue:
            new = [target for target in self._jumps[place] if target not in reached]
            reached.update(new)
            queue += new
        self.spend(len(queue))
        return frozenset(place for place in reached if place in self.steps or place == self.end)

    def _new(self, *sources: int) -> int:
        self.spend(1)
        self._jumps.append([])
        for source in sources:
            self._jumps[source].append(len(self._jumps) - 1)
        return len(self._jumps) - 1

    def _sequence(self, nodes: Any, place: int, flags: int, edges: tuple[bool, bool]) -> int:
        """Returns the place after them. `edges` say whether they begin and end the whole text."""
        numbered = list(enumerate(nodes))
        for number, (kind, value) in numbered[:: -1 if self._backwards else 1]:
            own_edges = edges[0] and number == 0, edges[1] and number == len(numbered) - 1
            place = self._node(kind, value, self._new(place), flags, own_edges)
        return place

    def _node(self, kind: Any, value: Any, place: int, flags: int, edges: tuple[bool, bool]) -> int:
        match str(kind):
            case "AT" if "BOUNDARY" not in str(value):
                if not edges["END" in str(value)]:
                    raise RefusedError(f"The pattern `{self._pattern}` has ^ or $ within it. Leave them out.")
                return place
            case "SUBPATTERN":
                return self._sequence(value[3], place, (flags | value[1]) & ~value[2], edges)
            case "BRANCH":
                return self._new(*(self._sequence(branch, place, flags, edges) for branch in value[1]))
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeat(value[0], value[1], value[2], place, flags)
            case name if name in _SINGLE:
                self.steps[place] = self._characters(kind, value, flags), self._new()
                return self.steps[place][1]
        raise unsupported(self._pattern)

    def _repeat(self, fewest: int, most: int, body: Any, place: int, flags: int) -> int:
        for _ in range(fewest):
            place = self._new(self._sequence(body, place, flags, (False, False)))
        if most == _parser.MAXREPEAT:
            self._jumps[self._sequence(body, place, flags, (False, False))].append(place)
            return self._new(place)
        ends = [place]
        for _ in range(most - fewest):
            ends.append(self._new(self._sequence(body, ends[-1], flags, (False, False))))
        return self._new(*ends)

    def _characters(self, kind: Any, value: Any, flags: int) -> frozenset[str]:
        if (key := repr((kind, value, flags))) not in self.sets:
            self.spend(len(self._alphabet) // 2)
            alone = _parser.SubPattern(_parser.State(), [(kind, value)])
            self.sets[key] = frozenset(_compiler.compile(alone, flags).findall(self._alphabet))
        return self.sets[key]
