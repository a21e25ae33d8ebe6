"""From a network's output to text. Written once, in numpy, whether ONNX Runtime or torch runs the network."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphsmith.document.page import Character, Evidence, Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph, Step
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.constraints import Guide, Ids, LanguageGuide, allowed_classes, guide_for
from glyphsmith.pipeline.decoding.ctc import frames_of, likeliest, probabilities_of, search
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


class CtcDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        return self.decode(graph.log_probs(crops), options)

    def decode(self, log_probs: Floats, options: ReadOptions = PLAIN) -> list[Region]:
        """Take the likeliest class of each frame in (batch, frames, classes), merge repeats and drop blanks."""
        used = log_probs
        if not log_probs[0, -1, 0]:
            # Frames at the end that are certainly blank change nothing. So are those of a row without text.
            used = log_probs[:, : np.flatnonzero(log_probs[:, :, 0].any(axis=0)).max(initial=0) + 1]
        texts = [tuple([symbol for symbol, _ in groupby(row) if symbol]) for row in used.argmax(axis=2).tolist()]
        if self._has_language_alone:
            width = max(self._spec.beam_width, self._guide.beam_width)
            for row in np.flatnonzero(used.max(axis=2).sum(axis=1) <= math.log(UNBEATABLE_BY_LANGUAGE)):
                texts[row] = likeliest(used[row], self._guide, width)
        return [
            self._region(
                CropOutput(ids, probability, partial(self._search, frames), partial(self._spell, frames), frames),
                options,
            )
            for frames, ids, probability in zip(log_probs, texts, probabilities_of(used, texts), strict=True)
        ]

    @cached_property
    def _has_language_alone(self) -> bool:
        return self._spec.language is not None and self._spec.constraint is None

    def _may_be_beaten(self, greedy_probability: float) -> bool:
        return not self._has_language_alone and super()._may_be_beaten(greedy_probability)

    def _search(self, log_probs: Floats, width: int) -> Found:
        found = self._guide.texts or search(log_probs, self._guide, width, is_strict=self._spec.constraint is not None)
        found = [ids for ids in found if len(ids) <= len(log_probs)]
        return dict(zip(found, probabilities_of(log_probs[None], found), strict=True)) if found else {}

    def _spell(self, log_probs: Floats, ids: Ids) -> list[Character]:
        across = len(log_probs) // self._spec.text_rows
        return [
            Character(
                self._alphabet.decode([symbol]), math.exp(log_probs[frame, symbol]), (frame % across + 0.5) / across
            )
            for symbol, frame in zip(ids, frames_of(log_probs, ids), strict=True)
        ]


class ClassDecoder(Decoder):
    def _new_guide(self) -> Guide:
        self._is_allowed = np.array(allowed_classes(self._spec))
        return Guide(self._alphabet)

    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        return [
            self._region(
                CropOutput((int(row.argmax()),), float(row.max()), partial(self._search, row), lambda _: []), options
            )
            for row in np.nan_to_num(np.exp(graph.log_probs(crops), dtype=np.float64)).clip(0, 1)
        ]

    def _search(self, probabilities: NDArray[np.float64], width: int) -> Found:
        likeliest = np.argsort(-probabilities * self._is_allowed, kind="stable")[:width]
        return {(index,): float(probabilities[index]) for index in likeliest.tolist()}

    def _text(self, ids: Ids) -> str:
        return self._spec.alphabet[ids[0]]

    def _log_weight(self, ids: Ids) -> float:
        return 0.0 if self._is_allowed[ids[0]] else -math.inf


class StepsDecoder(Decoder):
    """A text that reaches `max_length` ends there, with the small probability that the network gives to that end."""

    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        memory, state = graph.encode(crops)
        regions = []
        for row, (ids, probability) in enumerate(self._greedy(graph, memory, state)):
            context = graph, memory[row, None], state[row, None]
            output = CropOutput(ids, probability, partial(self._search, *context), partial(self._spell, *context))
            regions.append(self._region(output, options))
        return regions

    def attention(self, graph: Graph, crop: Pixels) -> list[tuple[str, Floats]]:
        """Each character of the greedy reading, in visual order, with where the decoder looked, if it can tell."""
        memory, state = graph.encode(crop[None])
        ((ids, _),) = self._greedy(graph, memory, state)
        steps = _along(graph, memory, state, ids)
        return [(self._alphabet.decode([symbol]), step.attention[0]) for symbol, step in steps if step.attention.size]

    def _spell(self, graph: Graph, memory: Floats, state: Floats, ids: Ids) -> list[Character]:
        characters = []
        for symbol, step in _along(graph, memory, state, ids):
            columns = step.attention[0].sum(axis=0)
            position = (int(columns.argmax()) + 0.5) / len(columns) if len(columns) else None
            characters.append(Character(self._alphabet.decode([symbol]), math.exp(step.log_probs[0, symbol]), position))
        return characters

    def _greedy(self, graph: Graph, memory: Floats, state: Floats) -> list[tuple[Ids, float]]:
        texts: list[Ids] = [()] * len(memory)
        totals = np.zeros(len(memory))
        rows, symbols = np.arange(len(memory)), np.zeros(len(memory), np.int64)
        for length in range(self._spec.max_length + 1):
            log_probs, state, _ = graph.step(memory, state, symbols)
            symbols = log_probs.argmax(axis=1)
            if length == self._spec.max_length:
                symbols[:] = 0
            totals[rows] += log_probs[np.arange(len(rows)), symbols]
            if not symbols.all():
                rows, memory, state, symbols = (part[symbols != 0] for part in (rows, memory, state, symbols))
            if not len(rows):
                break
            for row, symbol in zip(rows, symbols.tolist(), strict=True):
                texts[row] += (symbol,)
        return list(zip(texts, np.nan_to_num(np.exp(totals)).clip(0, 1).tolist(), strict=True))

    def _search(self, graph: Graph, memory: Floats, state: Floats, width: int) -> Found:
        """Beam search for one crop."""
        guide, memories = self._guide, np.repeat(memory, width, axis=0)
        ended: Found = {}
        texts: list[Ids] = [()]
        places, probabilities, symbols = [guide.start], np.ones(1), np.zeros(1, np.int64)
        for _ in range(self._spec.max_length + 1):
            log_probs, state, _ = graph.step(memories[: len(texts)], state, symbols)
            grown = probabilities[:, None] * np.nan_to_num(np.exp(log_probs, dtype=np.float64)).clip(0, 1)
            grown *= np.array([guide.factors(place) for place in places])
            ended |= zip(texts, grown[:, 0].tolist(), strict=True)
            grown[:, 0] = 0
            parents, symbols = np.unravel_index(np.argsort(-grown, axis=None)[:width], grown.shape)
            # A text only grows less likely, so one that half a beam of ended texts already beat is dropped.
            is_hopeful = grown[parents, symbols] > [*sorted(ended.values(), reverse=True), *[0] * width][width // 2]
            parents, symbols = parents[is_hopeful], symbols[is_hopeful]
            if not len(parents):
                break
            moves = list(zip(parents.tolist(), symbols.tolist(), strict=True))
            texts = [(*texts[parent], symbol) for parent, symbol in moves]
            places = [guide.after(places[parent], symbol) for parent, symbol in moves]
            probabilities, state = grown[parents, symbols], state[parents]
        return ended


def _along(graph: Graph, memory: Floats, state: Floats, ids: Ids) -> Iterator[tuple[int, Step]]:
    """Each symbol of one crop's text, with the step that gives it."""
    for previous, symbol in zip((0, *ids), ids, strict=False):
        step = graph.step(memory, state, np.array([previous], np.int64))
        state = step.state
        yield symbol, step


# The most columns in one batch. It bounds memory whatever the crops' widths.
BATCH_COLUMNS = 2048
# A small network gains from fewer calls. A large one loses, since its maps no longer fit the cache.
BATCH_COLUMNS_IF_SMALL = 4608

_DECODERS: dict[str, type[Decoder]] = {"ctc": CtcDecoder, "class": ClassDecoder, "steps": StepsDecoder}


def decoder_for(spec: ModelSpec) -> Decoder:
    return _DECODERS[spec.output](spec)


def batches_of_equal_shape(crops: Sequence[Pixels], columns: int = BATCH_COLUMNS) -> Iterator[tuple[list[int], Pixels]]:
    """Yield positions in `crops` with those crops, stacked to (batch, height, width, channels)."""
    by_width: dict[int, list[int]] = defaultdict(list)
    for position, crop in enumerate(crops):
        by_width[crop.shape[1]].append(position)
    for width, positions in by_width.items():
        size = max(1, columns // width)
        for start in range(0, len(positions), size):
            chosen = positions[start : start + size]
            yield chosen, np.array([crops[position] for position in chosen])
