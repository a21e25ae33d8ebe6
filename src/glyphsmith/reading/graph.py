"""A network as the decoders see it, whether ONNX Runtime or torch runs it."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.spec import INPUT_NAME, OUTPUT_NAME, STEP_INPUTS, STEP_OUTPUTS

Floats = NDArray[np.float32]
Symbols = NDArray[np.int64]


class Step(NamedTuple):
    """`attention` is (batch, rows, columns) over the crop, or empty if the network's positions lie on no grid."""

    log_probs: Floats
    state: Floats
    attention: Floats


class Graph(Protocol):
    def log_probs(self, crops: Pixels) -> Floats:
        """The whole output of a `ctc` or `class` network."""

    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        """A `steps` network's memory of each crop, and its decoder's first state."""

    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        """The symbol that follows `previous`, which at the start is 0."""


class OnnxGraph:
    def __init__(self, session: Any) -> None:
        self._session = session
        # A `steps` graph encodes if it is given crops, and else takes a step. The other branch's inputs stay empty.
        self._empty = {
            entry.name: np.zeros(
                [size if isinstance(size, int) else 0 for size in entry.shape],
                entry.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32"),
            )
            for entry in session.get_inputs()
        }

    def log_probs(self, crops: Pixels) -> Floats:
        log_probs: Floats = self._session.run([OUTPUT_NAME], {INPUT_NAME: crops})[0]
        return log_probs

    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        memory, state = self._session.run(STEP_OUTPUTS[:2], self._empty | {INPUT_NAME: crops})
        return memory, state

    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        inputs = dict(zip(STEP_INPUTS, (memory, state, previous), strict=True))
        return Step(*self._session.run([OUTPUT_NAME, *STEP_OUTPUTS[1:]], self._empty | inputs))
