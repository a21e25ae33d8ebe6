"""What steers a search from one symbol to the next: a pattern, a lexicon, a language model, or two of them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphsmith.modelfile.spec import LanguageModel
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.language import CharacterModel
from glyphsmith.text.patterns import Automaton

Ids = tuple[int, ...]
Factors = NDArray[np.float64]

_CACHED_NUMBERS = 2_000_000
# A lexicon up to this size is scored word by word, which is exact and costs no more than a search.
_FEW_WORDS = 200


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


class LanguageGuide(Guide):
    """A language model, on top of what another guide allows."""

    def __init__(self, alphabet: Alphabet, language: LanguageModel, within: Guide) -> None:
        super().__init__(alphabet)
        self._language, self._within = language, within
        self._model = CharacterModel(language.grams, alphabet.characters)
        self.start, self.beam_width, self.texts = (
            (self._model.start, within.start),
            max(8, within.beam_width),
            within.texts,
        )

    def _factors(self, state: tuple[str, Any]) -> Factors:
        likelihoods = self._model.following(state[0]) ** self._language.weight * math.exp(self._language.bonus)
        return np.asarray(likelihoods * self._within.factors(state[1]))

    def after(self, state: tuple[str, Any], symbol: int) -> tuple[str, Any]:
        return self._model.after(state[0], self._alphabet.characters[symbol - 1]), self._within.after(state[1], symbol)

    def remaining(self, state: tuple[str, Any]) -> int:
        return self._within.remaining(state[1])

    def completion(self, state: tuple[str, Any]) -> Ids:
        return self._within.completion(state[1])
