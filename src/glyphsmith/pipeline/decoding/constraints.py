"""What steers a search from one symbol to the next: what a user allows, a language model, or both."""

import math
import os
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path
from typing import Any
from unicodedata import bidirectional

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.files import PathLike, lines_of, read_text
from glyphsmith.core.messages import RefusedError, list_names, log
from glyphsmith.modelfile.spec import Constraint, LanguageModel, ModelSpec
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.checks import Check, check_named
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import CharacterModel
from glyphsmith.text.patterns import Automaton, compile_pattern

Ids = tuple[int, ...]
Factors = NDArray[np.float64]
Lexicon = PathLike | Iterable[str]

_CACHED_NUMBERS = 2_000_000
# A lexicon up to this size is scored word by word, which is exact and costs no more than a search.
_FEW_WORDS = 200
_SEE_INFO = "`glyphsmith info` shows what it has."


class Guide:
    """This one allows everything."""

    start: Any = None
    beam_width = 1
    # All that it allows, if that is little.
    texts: Sequence[Ids] = ()

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet, self._size = alphabet, len(alphabet) + 1
        self.factors = lru_cache(max(64, _CACHED_NUMBERS // self._size))(self._factors)

    def _factors(self, state: Any) -> Factors:
        """What each symbol's probability is multiplied by, where symbol 0 is the end of the text."""
        return np.ones(self._size)

    def after(self, state: Any, symbol: int) -> Any:
        return state

    def remaining(self, state: Any) -> int:
        """At least so many more symbols are needed."""
        return 0

    def completion(self, state: Any) -> Ids:
        """Symbols with which a text can end."""
        return ()

    def log_weight(self, ids: Ids) -> float:
        """Of a whole text: minus infinity if it is not allowed."""
        state, total = self.start, 0.0
        for symbol in (*ids, 0):
            if not (factor := self.factors(state)[symbol]):
                return -math.inf
            total += math.log(factor)
            state = self.after(state, symbol) if symbol else None
        return total


class PatternGuide(Guide):
    start = 0
    beam_width = 16

    def __init__(self, alphabet: Alphabet, automaton: Automaton) -> None:
        super().__init__(alphabet)
        self._automaton = automaton
        self._kinds = np.array([-1, *(automaton.kinds.get(char, -1) for char in alphabet.characters)])

    def _factors(self, state: int) -> Factors:
        factors = np.isin(self._kinds, list(self._automaton.moves[state])).astype(float)
        factors[0] = self.remaining(state) == 0
        return factors

    def after(self, state: int, symbol: int) -> int:
        return self._automaton.moves[state][self._kinds[symbol]]

    def remaining(self, state: int) -> int:
        return self._automaton.remaining[state]

    def completion(self, state: int) -> Ids:
        ids = []
        while self.remaining(state):
            kind, state = min(self._automaton.moves[state].items(), key=lambda move: self.remaining(move[1]))
            ids.append(int(np.argmax(self._kinds == kind)))
        return tuple(ids)


class LexiconGuide(Guide):
    """The sorted words are the trie, so none is built. A state is a prefix."""

    start = ""
    beam_width = 32

    def __init__(self, alphabet: Alphabet, words: Sequence[str]) -> None:
        super().__init__(alphabet)
        self._words = sorted(set(words))
        self.texts = [tuple(alphabet.encode(word)) for word in self._words] if len(self._words) <= _FEW_WORDS else ()

    def _factors(self, state: str) -> Factors:
        factors, place = np.zeros(self._size), bisect_left(self._words, state)
        while place < len(self._words) and (word := self._words[place]).startswith(state):
            char = word[len(state) : len(state) + 1]
            factors[self._alphabet.ids.get(char, 0)] = 1
            place = bisect_left(self._words, state + char + "\U0010ffff", place + 1) if char else place + 1
        return factors

    def after(self, state: str, symbol: int) -> str:
        return state + self._alphabet.characters[symbol - 1]

    def remaining(self, state: str) -> int:
        return int(not self.factors(state)[0])

    def completion(self, state: str) -> Ids:
        return tuple(self._alphabet.encode(self._words[bisect_left(self._words, state)][len(state) :]))


class ClassGuide(Guide):
    """A classifier's text is one symbol, and has no end."""

    def __init__(self, alphabet: Alphabet, allowed: Container[str]) -> None:
        super().__init__(alphabet)
        self._allowed = allowed

    def _factors(self, state: None) -> Factors:
        return np.array([name in self._allowed for name in self._alphabet.characters], float)

    def log_weight(self, ids: Ids) -> float:
        return 0.0 if self.factors(None)[ids[0]] else -math.inf


class LanguageGuide(Guide):
    """A language model, on top of what another guide allows."""

    def __init__(self, alphabet: Alphabet, language: LanguageModel, within: Guide) -> None:
        super().__init__(alphabet)
        self._language, self._within = language, within
        self._model = CharacterModel(language.grams, alphabet.characters)
        self.start = self._model.start, within.start
        self.beam_width, self.texts = max(8, within.beam_width), within.texts

    def _factors(self, state: tuple[str, Any]) -> Factors:
        likelihoods = self._model.following(state[0]) ** self._language.weight * math.exp(self._language.bonus)
        return np.asarray(likelihoods * self._within.factors(state[1]))

    def after(self, state: tuple[str, Any], symbol: int) -> tuple[str, Any]:
        return self._model.after(state[0], self._alphabet.characters[symbol - 1]), self._within.after(state[1], symbol)

    def log_weight(self, ids: Ids) -> float:
        language, as_words = self._language, super().log_weight(ids)
        if not language.code_symbols or as_words == -math.inf:
            return as_words
        return max(as_words, (len(ids) + 1) * (language.bonus - language.weight * math.log(language.code_symbols)))

    def remaining(self, state: tuple[str, Any]) -> int:
        return self._within.remaining(state[1])

    def completion(self, state: tuple[str, Any]) -> Ids:
        return self._within.completion(state[1])


def constraint_from(
    allow: str | None, pattern: str | None, lexicon: Lexicon | None, check: str | Check | None
) -> Constraint | None:
    """`lexicon` is a file with an entry on each line, or the entries themselves."""
    if all(own is None for own in (allow, pattern, lexicon, check)):
        return None
    if isinstance(check, str):
        check_named(check)
    elif not (check is None or callable(check)):
        raise RefusedError('`check` must be a name such as "iban", or a function that says whether a text is valid.')
    for name, value, example in (("allow", allow, "0123456789"), ("pattern", pattern, "[A-Z]{2}[0-9]+")):
        if not isinstance(value, str | None):
            raise RefusedError(f'`{name}` must be one string, such as "{example}".')
    words = None
    if lexicon is not None:
        lines = lines_of(read_text(Path(lexicon))) if isinstance(lexicon, str | os.PathLike) else list(lexicon)
        if others := [line for line in lines if not isinstance(line, str)]:
            raise RefusedError(f"The lexicon has {others[0]!r}, which is no text. Give each entry as a string.")
        if not (words := tuple(dict.fromkeys(filter(None, (normalise(line.strip()) for line in lines))))):
            raise RefusedError("The lexicon is empty. Give a file with one word or phrase on each line.")
    allow, pattern = allow and normalise(allow), pattern and normalise(pattern)
    return Constraint(allow=allow, pattern=pattern, lexicon=words, check=check)


def guide_for(spec: ModelSpec) -> Guide:
    alphabet = Alphabet(spec.alphabet)
    if not spec.reads_text:
        return ClassGuide(alphabet, set(_allowed_classes(spec)))
    guide = _guide_within(spec.constraint, alphabet, spec) if spec.constraint else Guide(alphabet)
    return LanguageGuide(alphabet, spec.language, guide) if spec.language else guide


def _guide_within(constraint: Constraint, alphabet: Alphabet, spec: ModelSpec) -> Guide:
    allowed = [char for char in spec.alphabet if constraint.allow is None or char in constraint.allow]
    if not allowed:
        raise RefusedError(f"The model has none of the allowed characters. {_SEE_INFO}")
    pattern = ".*" if constraint.pattern is None else constraint.pattern
    automaton = compile_pattern(pattern, allowed)
    if constraint.lexicon is None:
        if constraint.pattern is not None:
            automaton = _in_visual_order(automaton, pattern, allowed, spec)
        return PatternGuide(alphabet, automaton)
    words = _usable(constraint.lexicon, set(spec.alphabet).issuperset)
    if (constraint.allow, constraint.pattern) != (None, None) and not (words := list(filter(automaton.accepts, words))):
        raise RefusedError("No entry of the lexicon fits the pattern and the allowed characters. Widen one of them.")
    return LexiconGuide(alphabet, [to_visual(word, spec.direction) for word in words])


def _allowed_classes(spec: ModelSpec) -> Sequence[str]:
    if (constraint := spec.constraint) is None:
        return spec.alphabet
    if constraint.lexicon is None or (constraint.allow, constraint.pattern, constraint.check) != (None,) * 3:
        raise RefusedError("A classifier gives whole names, not characters. List the allowed classes in a lexicon.")
    return _usable(constraint.lexicon, set(spec.alphabet).__contains__)


def _usable(lexicon: Sequence[str], can_give: Callable[[str], bool]) -> list[str]:
    if not (usable := list(filter(can_give, lexicon))):
        raise RefusedError(f"The model can give no entry of the lexicon, such as `{lexicon[0]}`. {_SEE_INFO}")
    if others := list(filterfalse(can_give, lexicon)):
        log.warning("Lexicon entries that the model cannot give: %s.", list_names(others, 5))
    return usable


def _in_visual_order(automaton: Automaton, pattern: str, allowed: Sequence[str], spec: ModelSpec) -> Automaton:
    """A network reads from left to right, so a right-to-left pattern runs backwards."""
    classes = set(map(bidirectional, automaton.characters()))
    if spec.direction == "visual" or classes.isdisjoint({"R", "AL"}):
        return automaton
    if classes.isdisjoint({"L", "EN", "AN"}) and spec.direction != "ltr":
        return compile_pattern(pattern, allowed, backwards=True)
    raise RefusedError(
        f"The pattern `{pattern}` lets right-to-left letters mix with digits or other text, whose order on the page "
        "then varies. Narrow it to one direction, or give a lexicon or the allowed characters."
    )
