"""Decoding one symbol at a time, each from those before it. Symbol 0 starts a text and ends it."""

from functools import partial

import numpy as np

from glyphsmith.images.loading import Pixels
from glyphsmith.reading.decoder import Decoder, Found, Ids, Reading
from glyphsmith.reading.graph import Floats, Graph


class StepsDecoder(Decoder):
    """A text that reaches `max_length` ends there, with the small probability that the network gives to that end."""

    def read(self, graph: Graph, crops: Pixels, top: int = 1) -> list[Reading]:
        memory, state = graph.encode(crops)
        return [
            self._reading({ids: probability}, partial(self._search, graph, memory[row, None], state[row, None]), top)
            for row, (ids, probability) in enumerate(self._greedy(graph, memory, state))
        ]

    def attention(self, graph: Graph, crop: Pixels) -> list[tuple[str, Floats]]:
        """Each character of the greedy reading, in visual order, with where the decoder looked for it."""
        memory, state = graph.encode(crop[None])
        ((ids, _),) = self._greedy(graph, memory, state)
        looks = []
        for previous, symbol in zip((0, *ids), ids, strict=False):
            _, state, attention = graph.step(memory, state, np.array([previous], np.int64))
            looks.append((self._alphabet.decode([symbol]), attention[0]))
        return looks

    def _greedy(self, graph: Graph, memory: Floats, state: Floats) -> list[tuple[Ids, float]]:
        texts: list[Ids] = [()] * len(memory)
        totals = np.zeros(len(memory))
        rows, symbols = np.arange(len(memory)), np.zeros(len(memory), np.int64)
        for length in range(self._spec.max_length + 1):
            log_probs, state, _ = graph.step(memory, state, symbols)
            symbols = log_probs.argmax(axis=1) * (length < self._spec.max_length)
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
        memories = np.repeat(memory, width, axis=0)
        ended: Found = {}
        texts: list[Ids] = [()]
        probabilities, symbols = np.ones(1), np.zeros(1, np.int64)
        for _ in range(self._spec.max_length + 1):
            log_probs, state, _ = graph.step(memories[: len(texts)], state, symbols)
            grown = probabilities[:, None] * np.nan_to_num(np.exp(log_probs)).clip(0, 1)
            ended |= zip(texts, grown[:, 0].tolist(), strict=True)
            grown[:, 0] = 0
            parents, symbols = np.unravel_index(np.argsort(-grown, axis=None)[:width], grown.shape)
            # A text only grows less likely, so one that half a beam of ended texts already beat is dropped.
            is_hopeful = grown[parents, symbols] > [*sorted(ended.values(), reverse=True), *[0] * width][width // 2]
            parents, symbols = parents[is_hopeful], symbols[is_hopeful]
            if not len(parents):
                break
            texts = [(*texts[parent], symbol) for parent, symbol in zip(parents, symbols.tolist(), strict=True)]
            probabilities, state = grown[parents, symbols], state[parents]
        return ended
