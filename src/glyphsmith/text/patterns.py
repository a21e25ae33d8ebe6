"""Regular expressions as trees: an automaton made of one guides decoding, and a random walk gives texts to render.

A pattern means what it means to `re.fullmatch`. `re` has no public tree, but still says whether a pattern is sound,
and which characters each of its single parts matches. interegular knows only ASCII's digits and letters, and cannot be
stopped when it explodes. The libraries that make random matches take characters from unordered sets, so a seed
would not always give the same texts.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from random import Random

from glyphsmith.core.messages import RefusedError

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

_MOST_NFA_STATES, _MOST_DFA_STATES, _MOST_WORK = 20_000, 5000, 2_000_000
# A walk never visits sets of states, so it can afford a larger pattern.
_MOST_NODES_WALKED = 100_000
# In a random match, * and + go up to this far beyond their fewest repeats.
_OPEN_REPEATS = 7
_TOO_LARGE = "needs too large an automaton. Lower its repeat counts, or give a list of words instead."
_UNSUPPORTED = (
    "has a lookaround, a back-reference, a word boundary or a possessive part. "
    "Keep to characters, sets, groups, | and repeats."
)


@dataclass(frozen=True)
class _Anchor:
    is_end: bool


@dataclass(frozen=True)
class _Group:
    alternatives: "list[list[_Node]]"


@dataclass(frozen=True)
class _Repeat:
    body: "_Node"
    fewest: int
    most: int | None

    @property
    def random_counts(self) -> range:
        return range(self.fewest, (self.fewest + _OPEN_REPEATS if self.most is None else self.most) + 1)


# A compiled pattern matches one character: it is a literal, a dot, a class or a set.
_Node = re.Pattern[str] | _Anchor | _Group | _Repeat


def _refusal(pattern: str, reason: str) -> RefusedError:
    return RefusedError(f"The pattern `{pattern}` {reason}")


@contextmanager
def _refusing_faults(pattern: str) -> Iterator[None]:
    try:
        # Python warns of sets such as [[a], whose meaning it may change one day.
        with warnings.catch_warnings(action="ignore"):
            yield
    except (re.error, OverflowError, ValueError) as error:
        reason = f"is not a regular expression ({error}). Write one such as [A-Z]{{2}}\\d{{4}}."
        raise _refusal(pattern, reason) from None
    except RecursionError:
        raise _refusal(pattern, "is too large: its groups are nested too deeply. Write it with fewer.") from None


def _parse(pattern: str) -> _Group:
    whole, place = _Group([[]]), 0
    open_groups = [(whole, re.compile(pattern).flags & ~re.UNICODE)]
    while True:
        group, flags = open_groups[-1]
        if flags & re.VERBOSE and (gap := re.compile(_VERBOSE_GAP, re.DOTALL).match(pattern, place)):
            place = gap.end()
        if not (token := re.compile(_TOKEN).match(pattern, place)):
            return whole
        place, nodes = token.end(), group.alternatives[-1]
        if token["unsupported"] or token["manner"] == "+":
            raise _refusal(pattern, _UNSUPPORTED)
        if token["open"]:
            nodes.append(inner := _Group([[]]))
            # Unicode is what there is without ASCII.
            added, removed = token["on"] or "", (token["off"] or "") + "a" * ("u" in (token["on"] or ""))
            open_groups.append((inner, (flags | _flags(added)) & ~_flags(removed)))
        elif token[0] == ")":
            open_groups.pop()
        elif token[0] == "|":
            group.alternatives.append([])
        elif token["repeat"]:
            nodes.append(_Repeat(nodes.pop(), *_counts(token)))
        elif token["anchor"]:
            nodes.append(_Anchor(is_end=token[0] not in ("^", r"\A")))
        elif not token["nothing"]:
            nodes.append(re.compile(token[0], flags))


def _flags(letters: str) -> int:
    return sum(flag for letter, flag in _FLAGS.items() if letter in letters)


def _counts(token: re.Match[str]) -> tuple[int, int | None]:
    if token["fewest"] is None:
        return _COUNTS[token[0][0]]
    most = token["most"] if token["comma"] else token["fewest"]
    return int(token["fewest"] or 0), int(most) if most else None


def random_matches(pattern: str) -> Callable[[Random], str]:
    """Each branch, each count of a repeat and each member of a set is as likely."""
    with _refusing_faults(pattern):
        tree = _parse(pattern)
        nodes = list(islice(_unrolled(tree), _MOST_NODES_WALKED))
    if len(nodes) == _MOST_NODES_WALKED:
        raise _refusal(pattern, _TOO_LARGE)
    if not all(_choices(node) for node in nodes if isinstance(node, re.Pattern)):
        raise _refusal(pattern, "has a set with no printable character. List some in it.")
    return partial(_random_match, tree)


def _unrolled(node: _Node) -> Iterator[_Node]:
    """It and all within it, as often as a random match may repeat them."""
    yield node
    if isinstance(node, _Group):
        for part in chain(*node.alternatives):
            yield from _unrolled(part)
    elif isinstance(node, _Repeat):
        for _ in range(node.random_counts[-1]):
            yield from _unrolled(node.body)


def _random_match(node: _Node, rng: Random) -> str:
    match node:
        case _Anchor():
            return ""
        case _Group(alternatives):
            parts = rng.choice(alternatives) if len(alternatives) > 1 else alternatives[0]
        case _Repeat(body):
            parts = [body] * rng.choice(node.random_counts)
        case _:
            return rng.choice(_choices(node))
    return "".join(map(partial(_random_match, rng=rng), parts))


@cache
def _choices(characters: re.Pattern[str]) -> list[str]:
    """What a random match may have here. Beyond printable ASCII, that is only what the pattern lists."""
    candidates, source = set(map(chr, range(0x20, 0x7F))), characters.pattern
    members = source[1:-1].removeprefix("^") if source.startswith("[") else source
    for first, last in re.findall(rf"(?s)({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", members):
        if last:
            candidates.update(filter(str.isprintable, map(chr, range(_code(first), _code(last) + 1))))
        else:
            candidates.add(chr(_code(first)))
    return sorted(filter(characters.match, candidates))


def _code(member: str) -> int:
    """Python's strings have the same escapes for single characters. A class gives its letter, which does no harm."""
    is_named = re.match(r"\\[abfnrtvxuUN0-7]", member)
    return ord(member.encode().decode("unicode_escape") if is_named else member[-1])


class _Nfa:
    """Thompson's construction, from the end. A state has one step over a set of characters, or jumps over none."""

    def __init__(self, pattern: str, backwards: bool) -> None:
        self._pattern, self._backwards = pattern, backwards
        self.steps: dict[int, tuple[re.Pattern[str], int]] = {}
        self._jumps: list[list[int]] = []
        self._work = 0
        self.end = self._new_state()
        self.start = self._before(_parse(pattern), self.end, at_start=True, at_end=True)

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK or len(self._jumps) > _MOST_NFA_STATES:
            raise _refusal(self._pattern, _TOO_LARGE)

    def closure(self, states: set[int]) -> frozenset[int]:
        reached, queue = set(states), list(states)
        for state in queue:
            new = [target for target in self._jumps[state] if target not in reached]
            reached.update(new)
            queue += new
        self.spend(len(queue))
        return frozenset(state for state in reached if state in self.steps or state == self.end)

    def _new_state(self, *targets: int) -> int:
        self.spend(1)
        self._jumps.append(list(targets))
        return len(self._jumps) - 1

    def _before(self, node: _Node, after: int, at_start: bool = False, at_end: bool = False) -> int:
        """A state from which `node` leads to `after`. The last two say whether it begins and ends the text."""
        match node:
            case _Anchor(is_end):
                if not (at_end if is_end else at_start):
                    raise _refusal(self._pattern, "has ^ or $ within it. Leave them out.")
                return after
            case _Group(alternatives):
                return self._new_state(*[self._sequence(nodes, after, at_start, at_end) for nodes in alternatives])
            case _Repeat(body, fewest, most):
                state = self._new_state(after)
                if most is None:
                    self._jumps[state].append(self._before(body, state))
                for _ in range(fewest, most or 0):
                    state = self._new_state(after, self._before(body, state))
                for _ in range(fewest):
                    state = self._before(body, state)
                return state
            case _:
                self.steps[state := self._new_state()] = node, after
                return state

    def _sequence(self, nodes: list[_Node], state: int, at_start: bool, at_end: bool) -> int:
        indices = range(len(nodes))
        for index in indices if self._backwards else reversed(indices):
            state = self._before(nodes[index], state, at_start and index == 0, at_end and index == indices[-1])
        return state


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
    """The subset construction, over a model's alphabet. With `backwards`, it accepts the matches reversed."""
    with _refusing_faults(pattern):
        nfa = _Nfa(pattern, backwards)
    sets = {characters for characters, _ in nfa.steps.values()}
    nfa.spend(len(sets) * (len(alphabet) // 2))
    members = {characters: set(filter(characters.match, alphabet)) for characters in sets}
    signatures: dict[tuple[bool, ...], int] = {}
    kinds = {}
    for char in alphabet:
        signature = tuple(char in chars for chars in members.values())
        kinds[char] = signatures.setdefault(signature, len(signatures))
    kinds_of = {characters: {kinds[char] for char in chars} for characters, chars in members.items()}

    subsets = [nfa.closure({nfa.start})]
    numbers = {subsets[0]: 0}
    moves: list[dict[int, int]] = []
    for subset in subsets:
        reached = defaultdict(set)
        for characters, target in filter(None, map(nfa.steps.get, subset)):
            nfa.spend(len(kinds_of[characters]))
            for kind in kinds_of[characters]:
                reached[kind].add(target)
        moves.append({})
        for kind, targets in sorted(reached.items()):
            if (after := nfa.closure(targets)) not in numbers:
                numbers[after] = len(subsets)
                subsets.append(after)
            moves[-1][kind] = numbers[after]
        if len(subsets) > _MOST_DFA_STATES:
            raise _refusal(pattern, _TOO_LARGE)

    remaining = _distances(moves, [number for number, subset in enumerate(subsets) if nfa.end in subset])
    live = [{kind: target for kind, target in row.items() if target in remaining} for row in moves]
    if not live[0]:
        raise _refusal(
            pattern,
            "matches no text in the characters that the model has and may give. `glyphsmith info` shows its alphabet.",
        )
    return Automaton(kinds, live, [remaining.get(number, -1) for number in range(len(subsets))])


def _distances(moves: list[dict[int, int]], ends: list[int]) -> dict[int, int]:
    """The fewest moves to one of the `ends`, for each state that can reach one."""
    sources = defaultdict(set)
    for state, row in enumerate(moves):
        for target in row.values():
            sources[target].add(state)
    distances, queue = dict.fromkeys(ends, 0), list(ends)
    for state in queue:
        for source in sources[state] - distances.keys():
            distances[source] = distances[state] + 1
            queue.append(source)
    return distances
