"""Letting threads take turns at the work before and after a network.

That work is many short calls to numpy and OpenCV, each of which gives up Python's lock. Threads that do it at the same
time lose much of their time in waking each other.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph, Step, Symbols


def turns_for(threads: int) -> threading.Semaphore:
    """For half of them at a time, since large crops take long calls, which do gain from several threads."""
    return threading.Semaphore((threads + 1) // 2)


class GraphBetweenTurns:
    """For a thread that holds one of the `turns`. Another thread may have it while the network runs."""

    def __init__(self, graph: Graph, turns: threading.Semaphore) -> None:
        self._graph, self._turns = graph, turns

    def log_probs(self, crops: Pixels) -> Floats:
        with self._out_of_turn():
            return self._graph.log_probs(crops)

    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        with self._out_of_turn():
            return self._graph.encode(crops)

    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        with self._out_of_turn():
            return self._graph.step(memory, state, previous)

    @contextmanager
    def _out_of_turn(self) -> Iterator[None]:
        self._turns.release()
        try:
            yield
        finally:
            self._turns.acquire()
