"""What the decoders of all kinds of output have in common: choosing among texts, and saying how sure that is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from glyphsmith.document.page import Character, Evidence, Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.constraints import guide_for
from glyphsmith.pipeline.decoding.guides import Guide, Ids, LanguageGuide
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.direction import has_rtl_letters, is_order_open, to_logical, to_visual

# Texts with the network's probability for each.
Found = dict[Ids, float]

# No search can better a text that holds over half of all the probability. A language model seldom betters this.
_UNBEATABLE, UNBEATABLE_BY_LANGUAGE = 0.5, 0.95
EITHER_ORDER = 0.5
_OPEN_ORDER = "the confidence is at most a half, since this mix of directions looks the same if typed in another order."


class CropOutput(NamedTuple):
    """Of one crop: its greedy text, a search with a beam of a given width, and any text's characters."""

    greedy: Ids
    probability: float
    search: Callable[[int], Found]
    spell: Callable[[Ids], list[Character]]
    log_probs: Floats | None = None


class Decoder(ABC):
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._alphabet = Alphabet(spec.alphabet)
        self._guide = self._new_guide()

    @abstractmethod
    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        """A region without points for each of (batch, height, width, channels)."""

    def _new_guide(self) -> Guide:
        guide, language = guide_for(self._spec), self._spec.language
        return LanguageGuide(self._alphabet, language, guide) if language else guide

    def _text(self, ids: Ids) -> str:
        text = self._alphabet.decode(ids)
        if self._may_reorder:
            text = self._as_typed.get(text) or to_logical(text, self._spec.direction)
        return normalise(text)

    @cached_property
    def _may_reorder(self) -> bool:
        return has_rtl_letters("".join(self._spec.alphabet))

    @cached_property
    def _as_typed(self) -> dict[str, str]:
        """A lexicon tells in which order its entries are typed."""
        entries = (self._spec.constraint and self._spec.constraint.lexicon) or ()
        return {to_visual(entry, self._spec.direction): entry for entry in entries if not entry.isascii()}

    def _has_open_order(self, ids: Ids) -> bool:
        if not (self._may_reorder and self._spec.reads_text):
            return False
        visual = self._alphabet.decode(ids)
        return visual not in self._as_typed and is_order_open(visual, self._spec.direction)

    def _log_weight(self, ids: Ids) -> float:
        return self._guide.log_weight(ids) if self._spec.constraint or self._spec.language else 0.0

    def _region(self, output: CropOutput, options: ReadOptions) -> Region:
        """Asking for more never changes the reading itself."""
        spec, width = self._spec, max(self._spec.beam_width, self._guide.beam_width)
        is_forced = spec.constraint is not None and self._log_weight(output.greedy) == -math.inf
        best, probability, log_probs = (
            output.greedy,
            output.probability,
            output.log_probs if options.log_probs else None,
        )
        if is_forced or self._may_be_beaten(probability):
            ranked = self._ranked(output.search(width) | {best: probability})
            if is_forced and not ranked:
                return Region("", 0.0, constraint="unmet", evidence=Evidence("", 0.0, None, log_probs))
            best, probability = ranked[0] if ranked else (best, probability)
        confidence, hint = spec.calibration.apply(probability) if spec.calibration else probability, None
        constraint: Literal["met", "forced"] | None = "met" if spec.constraint else None
        if is_forced:
            # The calibration was fitted to readings that the network chose itself.
            confidence, constraint = min(confidence, probability), "forced"
        if self._has_open_order(best):
            confidence, hint = min(confidence, EITHER_ORDER), _OPEN_ORDER
        alternatives: tuple[Region, ...] = ()
        if options.top > 1:
            others = [pair for pair in self._ranked(output.search(max(width, 2 * options.top))) if pair[0] != best]
            # They share what the reading leaves, in the network's proportions.
            scale = (1 - confidence) / max(1 - probability, sum(share for _, share in others), 1e-12)
            alternatives = tuple(Region(self._text(ids), share * scale) for ids, share in others[: options.top - 1])
        text, characters = self._text(best), tuple(output.spell(best)) if options.characters else ()
        evidence = Evidence(text, confidence, hint, log_probs)
        return Region(text, confidence, (), alternatives, characters, constraint, evidence=evidence)

    def _may_be_beaten(self, greedy_probability: float) -> bool:
        if self._spec.language:
            return greedy_probability <= UNBEATABLE_BY_LANGUAGE
        return self._spec.beam_width > 1 and greedy_probability <= _UNBEATABLE

    def _ranked(self, found: Found) -> list[tuple[Ids, float]]:
        """The best first, without those that are impossible or not allowed."""
        scores = {
            ids: math.log(probability) + self._log_weight(ids) for ids, probability in found.items() if probability
        }
        return [(ids, found[ids]) for ids in sorted(scores, key=lambda ids: -scores[ids]) if scores[ids] > -math.inf]
