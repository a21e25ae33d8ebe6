"""Regular expressions as automata: a deterministic one guides decoding, and a random walk gives texts to render.

A pattern means what it means to `re.fullmatch`. interegular knows only ASCII's digits and letters, and cannot be
stopped when it explodes. The libraries that make random matches take characters from unordered sets, so a seed
would not always give the same texts.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from glyphsmith.core.errors import RefusedError
from glyphsmith.text.pattern_tree import Anchor, Characters, Group, Node, Repeat, UnsupportedError, parse

_MOST_DFA_STATES = 5000
_MOST_WORK = 2_000_000
# In a random match, * and + go up to this far beyond their fewest repeats.
_OPEN_REPEATS = 7
_TOO_LARGE = "needs too large an automaton. Lower its repeat counts, or give a list of words instead."


class _Nfa:
    """Thompson's construction. From a state there is one step over a set of characters, or jumps over none."""

    most_states = 20_000

    def __init__(self, pattern: str, backwards: bool = False) -> None:
        self._pattern, self._backwards = pattern, backwards
        self.steps: dict[int, tuple[Characters, int]] = {}
        self.sets: dict[Characters, Characters] = {}
        self.has_inner_anchor = False
        self._jumps: list[list[int]] = [[]]
        self._work = 0
        try:
            # Python warns of sets such as [[a], whose meaning it may change one day.
            with warnings.catch_warnings(action="ignore"):
                tree = parse(pattern)
            self.end = self._node(tree, 0, at_start=True, at_end=True)
        except (re.error, OverflowError, ValueError) as error:
            raise self.refusal(
                f"is not a regular expression ({error}). Write one such as [A-Z]{{2}}\\d{{4}}."
            ) from None
        except UnsupportedError:
            raise self.refusal(
                "has a lookaround, a back-reference, a word boundary or a possessive part. "
                "Keep to characters, sets, groups, | and repeats."
            ) from None
        except RecursionError:
            raise self.refusal("is too large: its groups are nested too deeply. Write it with fewer.") from None

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(f"The pattern `{self._pattern}` {reason}")

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK or len(self._jumps) > self.most_states:
            raise self.refusal(_TOO_LARGE)

    def closure(self, states: set[int]) -> frozenset[int]:
        reached, queue = set(states), list(states)
        for state in queue:
            new = [target for target in self._jumps[state] if target not in reached]
            reached.update(new)
            queue += new
        self.spend(len(queue))
        return frozenset(state for state in reached if state in self.steps or state == self.end)

    def _new_state(self, *sources: int) -> int:
        self.spend(1)
        self._jumps.append([])
        for source in sources:
            self._jumps[source].append(len(self._jumps) - 1)
        return len(self._jumps) - 1

    def _sequence(self, nodes: list[Node], state: int, at_start: bool, at_end: bool) -> int:
        if not nodes:
            # An empty branch needs a state of its own, to keep its place among the others.
            return self._new_state(state)
        indices = range(len(nodes))
        for index in reversed(indices) if self._backwards else indices:
            state = self._node(nodes[index], state, at_start and index == 0, at_end and index == indices[-1])
        return state

    def _node(self, node: Node, before: int, at_start: bool = False, at_end: bool = False) -> int:
        """Returns the state after the node. `at_start` and `at_end` say whether it begins and ends the text."""
        if isinstance(node, Group) and len(node.alternatives) == 1:
            return self._sequence(node.alternatives[0], before, at_start, at_end)
        state = self._new_state(before)
        match node:
            case Characters():
                self.steps[state] = self.sets.setdefault(node, node), self._new_state()
                return self.steps[state][1]
            case Anchor():
                self.has_inner_anchor |= not (at_end if node.is_end else at_start)
                return state
            case Group():
                return self._new_state(*(self._sequence(nodes, state, at_start, at_end) for nodes in node.alternatives))
            case Repeat():
                return self._repeat(node, state)

    def _repeat(self, repeat: Repeat, state: int) -> int:
        ends = self._copies(repeat.body, repeat.fewest if repeat.most is None else repeat.most, state)
        if repeat.most is None:
            self._jumps[self._node(repeat.body, ends[-1])].append(ends[-1])
        return self._new_state(*ends[repeat.fewest :])

    def _copies(self, body: Node, count: int, state: int) -> list[int]:
        """Adds copies of `body` in a row. Returns the state before the first of them, and the state after each."""
        states = [state]
        for _ in range(count):
            states.append(self._new_state(self._node(body, states[-1])))
        return states


class RandomMatches(_Nfa):
    """Random walks through a pattern. Each branch, each count of a repeat and each member of a set is as likely."""

    # A walk never visits sets of states, so it can afford more of them.
    most_states = 200_000

    def __init__(self, pattern: str) -> None:
        self._entries: dict[int, list[int]] = {}
        super().__init__(pattern)
        if not all(characters.choices for characters in self.sets.values()):
            raise self.refusal("has a set with no printable character. List some in it.")

    def sample(self, rng: Random) -> str:
        text, state = "", 0
        while state != self.end:
            if state in self.steps:
                characters, state = self.steps[state]
                text += rng.choice(characters.choices)
            elif state in self._entries:
                state = rng.choice(self._entries[state])
            else:
                jumps = self._jumps[state]
                state = rng.choice(jumps) if len(jumps) > 1 else jumps[0]
        return text

    def _repeat(self, repeat: Repeat, state: int) -> int:
        """A walk chooses where to enter the row of copies. Choosing when to leave would make long repeats rare."""
        most = repeat.fewest + _OPEN_REPEATS if repeat.most is None else repeat.most
        states = self._copies(repeat.body, most, self._new_state())
        self._entries[state] = states[most - repeat.fewest :: -1]
        return states[-1]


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
    nfa = _Nfa(pattern, backwards)
    if nfa.has_inner_anchor:
        raise nfa.refusal("has ^ or $ within it. Leave them out.")
    nfa.spend(len(nfa.sets) * (len(alphabet) // 2))
    members = {characters: set(filter(characters.regex.match, alphabet)) for characters in nfa.sets.values()}
    signatures: dict[tuple[bool, ...], int] = {}
    kinds = {}
    for char in alphabet:
        signature = tuple(char in chars for chars in members.values())
        kinds[char] = signatures.setdefault(signature, len(signatures))
    kinds_of = {characters: {kinds[char] for char in chars} for characters, chars in members.items()}

    subsets = [nfa.closure({0})]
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
            raise nfa.refusal(_TOO_LARGE)

    remaining = _distances(moves, [number for number, subset in enumerate(subsets) if nfa.end in subset])
    live = [{kind: target for kind, target in row.items() if target in remaining} for row in moves]
    if not live[0]:
        raise nfa.refusal(
            "matches no text in the characters that the model has and may give. `glyphsmith info` shows its alphabet."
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
