"""A reading, and what the decoders of all kinds of output have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from glyphsmith.images.loading import Pixels
from glyphsmith.reading.graph import Graph
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.direction import to_logical

Ids = tuple[int, ...]
# Texts with their probabilities.
Found = dict[Ids, float]


@dataclass(frozen=True)
class Reading:
    """What a model read in one image: a text, or the name of a class.

    `confidence` is the network's probability for the whole text. `error` is set, by `Reader.read_many`
    alone, for an image that could not be read; the text is then empty and the confidence 0.
    `alternatives` are the next likeliest readings, if they were asked for.
    """

    text: str
    confidence: float
    error: str | None = None
    alternatives: tuple["Reading", ...] = ()


class Decoder(ABC):
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._alphabet = Alphabet(spec.alphabet)

    @abstractmethod
    def read(self, graph: Graph, crops: Pixels, top: int = 1) -> list[Reading]:
        """A reading for each of (batch, height, width, channels), with up to `top` - 1 alternatives."""

    def _text(self, ids: Ids) -> str:
        return normalise(to_logical(self._alphabet.decode(ids), self._spec.direction))

    def _reading(self, plain: Found, search: Callable[[int], Found], top: int) -> Reading:
        """`plain` is the greedy text, and `search` finds texts with a beam of the given width.

        Asking for alternatives never changes the reading itself.
        """
        # No search can better a text that holds over half of all the probability.
        may_gain = self._spec.beam_width > 1 and max(plain.values()) <= 0.5
        found = search(self._spec.beam_width) | plain if may_gain else plain
        best = max(found, key=found.__getitem__)
        others = search(max(self._spec.beam_width, 2 * top)) if top > 1 else {}
        ranked = [ids for ids in sorted(others, key=others.__getitem__, reverse=True) if ids != best][: top - 1]
        return Reading(
            self._text(best), found[best], None, tuple(Reading(self._text(ids), others[ids]) for ids in ranked)
        )
