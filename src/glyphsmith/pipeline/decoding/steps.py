"""Decoding one symbol at a time, each from those before it. Symbol 0 starts a text and ends it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from glyphsmith.document.page import Character, Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph, Step
from glyphsmith.pipeline.decoding.decoder import CropOutput, Decoder, Found
from glyphsmith.pipeline.decoding.guides import Ids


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
