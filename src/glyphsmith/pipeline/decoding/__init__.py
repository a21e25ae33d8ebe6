"""From a network's output to text. Written once, in numpy, whether ONNX Runtime or torch runs the network.

A decoder for each kind of output gives a greedy text, and can search for others. Choosing among those, and saying
how sure that is, they have in common.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from glyphsmith.document.page import Character, Evidence, Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph, Step
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.constraints import Ids, guide_for
from glyphsmith.pipeline.decoding.ctc import frames_of, greedy_texts, likeliest, probabilities_of, search
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.checks import check_named
from glyphsmith.text.direction import has_rtl_letters, is_order_open, to_logical, to_visual

# Texts with the network's probability for each.
_Texts = dict[Ids, float]
# A `steps` network, with its memory of some crops and its decoder's state for each.
_Encoded = tuple[Graph, Floats, Floats]

# The most columns in one batch. It bounds memory whatever the crops' widths.
BATCH_COLUMNS = 2048
# A small network gains from fewer calls. A large one loses, since its maps no longer fit the cache.
BATCH_COLUMNS_IF_SMALL = 4608
# No search can better a text that holds over half of all the probability. A language model seldom betters this.
_UNBEATABLE, _UNBEATABLE_BY_LANGUAGE = 0.5, 0.95
# A check digit lets one wrong text in ten pass. So many of the likeliest texts are tried against it.
_CHANCE_OF_PASSING, _CHECKED_TEXTS = 0.1, 32
# A network is too sure of what a text is not, which this power on its probabilities makes up for.
_TEMPERING = 0.8
# The probability that it overlooked the true text altogether, and that the image shows one which fails the check.
_OVERLOOKED, _TRULY_INVALID = 0.02, 0.01
# A less likely repair is a guess that only looks valid.
_LEAST_REPAIR = 0.01
EITHER_ORDER = 0.5
_OPEN_ORDER = "the confidence is at most a half, since this mix of directions looks the same if typed in another order."


class Decoder(ABC):
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._alphabet, self._guide = spec, Alphabet(spec.alphabet), guide_for(spec)
        self._width = max(spec.beam_width, self._guide.beam_width)
        # A greedy text that is no likelier than this is searched past.
        self._beatable = _UNBEATABLE_BY_LANGUAGE if spec.language else _UNBEATABLE if spec.beam_width > 1 else -1
        check = spec.constraint.check if spec.constraint else None
        self._check = check_named(check) if isinstance(check, str) else check
        if self._check:
            self._width, self._beatable = max(self._width, _CHECKED_TEXTS), _UNBEATABLE_BY_LANGUAGE
        self._may_reorder = spec.reads_text and has_rtl_letters("".join(spec.alphabet))
        # A lexicon tells in which order its entries are typed.
        entries = (self._may_reorder and spec.constraint and spec.constraint.lexicon) or ()
        self._as_typed = {to_visual(entry, spec.direction): entry for entry in entries if not entry.isascii()}

    @cached_property
    def without_language(self) -> "Decoder":
        """For readings that are only compared. A language model takes longest over what is no text."""
        return decoder_for(self._spec.model_copy(update={"language": None})) if self._spec.language else self

    @abstractmethod
    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        """A region without points for each of (batch, height, width, channels)."""

    @abstractmethod
    def _search(self, output: Any, width: int) -> _Texts:
        """With a beam of this width, in one crop's output."""

    def _spell(self, output: Any, ids: Ids) -> list[Character]:
        """Of any text. The name of a class has none."""
        return []

    def _text(self, ids: Ids) -> str:
        text = self._alphabet.decode(ids)
        if self._may_reorder:
            text = self._as_typed.get(text) or to_logical(text, self._spec.direction)
        return normalise(text)

    def _region(self, output: Any, best: Ids, probability: float, options: ReadOptions) -> Region:
        """From one crop's output and its greedy text. Asking for more never changes the reading itself."""
        spec, frames = self._spec, output if options.log_probs and self._spec.output == "ctc" else None
        is_forced = spec.constraint is not None and not (
            self._guide.log_weight(best) > -math.inf and self._passes(best)
        )
        if is_forced or probability <= self._beatable:
            ranked = self._ranked(self._search(output, self._width) | {best: probability}, best)
            if is_forced and not ranked:
                return Region("", 0.0, constraint="unmet", evidence=Evidence("", 0.0, None, frames))
            best, probability = ranked[0] if ranked else (best, probability)
        elif self._check:
            probability /= probability + _CHANCE_OF_PASSING * (1 - probability)
        confidence, hint = spec.calibration.apply(probability) if spec.calibration else probability, None
        constraint: Literal["met", "forced"] | None = "met" if spec.constraint else None
        if is_forced:
            # The calibration was fitted to readings that the network chose itself.
            confidence, constraint = min(confidence, probability), "forced"
        if self._may_reorder and self._has_open_order(self._alphabet.decode(best)):
            confidence, hint = min(confidence, EITHER_ORDER), _OPEN_ORDER
        alternatives: tuple[Region, ...] = ()
        if options.top > 1:
            ranked = self._ranked(self._search(output, max(self._width, 2 * options.top)), best)
            others = [pair for pair in ranked if pair[0] != best]
            # They share what the reading leaves, in the network's proportions.
            scale = (1 - confidence) / max(1 - probability, sum(share for _, share in others), 1e-12)
            alternatives = tuple(Region(self._text(ids), share * scale) for ids, share in others[: options.top - 1])
        text, characters = self._text(best), tuple(self._spell(output, best)) if options.characters else ()
        evidence = Evidence(text, confidence, hint, frames)
        return Region(text, confidence, (), alternatives, characters, constraint, evidence=evidence)

    def _has_open_order(self, visual: str) -> bool:
        return visual not in self._as_typed and is_order_open(visual, self._spec.direction)

    def _passes(self, ids: Ids) -> bool:
        return not self._check or bool(ids and self._check(self._text(ids)))

    def _ranked(self, texts: _Texts, greedy: Ids) -> list[tuple[Ids, float]]:
        """The best first, without those that are impossible or not allowed."""
        texts = self._given_check(texts, greedy) if self._check else texts
        scores = {ids: math.log(share) + self._guide.log_weight(ids) for ids, share in texts.items() if share}
        return [(ids, texts[ids]) for ids in sorted(scores, key=lambda ids: -scores[ids]) if scores[ids] > -math.inf]

    def _given_check(self, texts: _Texts, greedy: Ids) -> _Texts:
        """Those that pass, each with its probability given that the true text most likely does."""
        valid = {ids: share**_TEMPERING for ids, share in texts.items() if self._passes(ids)}
        unseen = max(0.0, 1 - sum(texts.values())) + _OVERLOOKED
        invalid = sum(share for ids, share in texts.items() if ids not in valid)
        total = sum(valid.values()) + _CHANCE_OF_PASSING * unseen + _TRULY_INVALID * invalid
        return {ids: own / total for ids, own in valid.items() if own >= _LEAST_REPAIR * total or ids == greedy}


class CtcDecoder(Decoder):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        # Then a quicker search gives the text to start from, and no other need follow.
        self._has_language_alone = spec.language is not None and spec.constraint is None
        if self._has_language_alone:
            self._beatable = -1

    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        return self.decode(graph.log_probs(crops), options)

    def decode(self, log_probs: Floats, options: ReadOptions = PLAIN) -> list[Region]:
        """Of (batch, frames, classes)."""
        used = log_probs
        if not log_probs[0, -1, 0]:
            # Frames at the end that are certainly blank change nothing. So are those of a row without text.
            used = log_probs[:, : np.flatnonzero(log_probs[:, :, 0].any(axis=0)).max(initial=0) + 1]
        texts = greedy_texts(used)
        if self._has_language_alone:
            for row in np.flatnonzero(used.max(axis=2).sum(axis=1) <= math.log(_UNBEATABLE_BY_LANGUAGE)):
                texts[row] = self._by_language(used[row], texts[row])
        return [
            self._region(*own, options) for own in zip(log_probs, texts, probabilities_of(used, texts), strict=True)
        ]

    def _by_language(self, output: Floats, greedy: Ids) -> Ids:
        """The search takes every text for words, so the greedy one may yet be likelier as a code."""
        best = likeliest(output, self._guide, self._width)
        if best == greedy or not (self._spec.language and self._spec.language.code_symbols):
            return best
        ranked = self._ranked(_with_probabilities(output, [best, greedy]), greedy)
        return ranked[0][0] if ranked else best

    def _search(self, output: Floats, width: int) -> _Texts:
        texts = self._guide.texts or search(output, self._guide, width, is_strict=self._spec.constraint is not None)
        return _with_probabilities(output, [ids for ids in texts if len(ids) <= len(output)])

    def _spell(self, output: Floats, ids: Ids) -> list[Character]:
        across = len(output) // self._spec.text_rows
        return [
            Character(self._alphabet.decode([symbol]), math.exp(output[frame, symbol]), (frame % across + 0.5) / across)
            for symbol, frame in zip(ids, frames_of(output, ids), strict=True)
        ]


def _with_probabilities(frames: Floats, texts: Sequence[Ids]) -> _Texts:
    return dict(zip(texts, probabilities_of(frames[None], texts), strict=True)) if texts else {}


class ClassDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        rows = _probabilities(graph.log_probs(crops))
        return [self._region(row, (int(row.argmax()),), float(row.max()), options) for row in rows]

    def _search(self, output: NDArray[np.float64], width: int) -> _Texts:
        best = np.argsort(-output * self._guide.factors(None), kind="stable")[:width]
        return {(index,): float(output[index]) for index in best.tolist()}

    def _text(self, ids: Ids) -> str:
        return self._spec.alphabet[ids[0]]


class StepsDecoder(Decoder):
    """One symbol at a time, each from those before it. Symbol 0 starts a text and ends it.

    A text that reaches `max_length` ends there, with the small probability that the network gives to that end.
    """

    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        memory, state = graph.encode(crops)
        return [
            self._region((graph, memory[row, None], state[row, None]), ids, probability, options)
            for row, (ids, probability) in enumerate(self._greedy(graph, memory, state))
        ]

    def attention(self, graph: Graph, crop: Pixels) -> list[tuple[str, Floats]]:
        """Each character of the greedy reading, in visual order, with where the decoder looked, if it can tell."""
        encoded = graph, *graph.encode(crop[None])
        ((ids, _),) = self._greedy(*encoded)
        steps = _along(*encoded, ids)
        return [(self._alphabet.decode([symbol]), step.attention[0]) for symbol, step in steps if step.attention.size]

    def _spell(self, output: _Encoded, ids: Ids) -> list[Character]:
        characters = []
        for symbol, step in _along(*output, ids):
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
        return list(zip(texts, _probabilities(totals).tolist(), strict=True))

    def _search(self, output: _Encoded, width: int) -> _Texts:
        graph, memory, state = output
        guide, memories = self._guide, np.repeat(memory, width, axis=0)
        ended: _Texts = {}
        texts: list[Ids] = [()]
        places, probabilities, symbols = [guide.start], np.ones(1), np.zeros(1, np.int64)
        for _ in range(self._spec.max_length + 1):
            log_probs, state, _ = graph.step(memories[: len(texts)], state, symbols)
            grown = probabilities[:, None] * _probabilities(log_probs)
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


def _probabilities(log_probs: Floats | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.nan_to_num(np.exp(log_probs, dtype=np.float64)).clip(0, 1)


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
