"""A model's graph: the names of its inputs and outputs, and running it with ONNX Runtime."""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.metadata import MODEL_FILE

OPSET = 17
INPUT_NAME = "crops"
OUTPUT_NAME = "log_probs"
# What a `steps` graph takes and gives besides those two.
STEP_INPUTS = ("memory", "state", "previous")
STEP_OUTPUTS = ("new_memory", "new_state", "attention")
DETECTOR_INPUT, DETECTOR_OUTPUT = "images", "maps"
STANDALONE_INPUT, STANDALONE_OUTPUTS = "image", ("text", "confidence", "points")

Floats = NDArray[np.float32]
Symbols = NDArray[np.int64]


class Step(NamedTuple):
    """`attention` is (batch, rows, columns) over the crop, or empty if the network's positions lie on no grid."""

    log_probs: Floats
    state: Floats
    attention: Floats


class Graph(Protocol):
    """A network as the decoders see it, whether ONNX Runtime or torch runs it."""

    def log_probs(self, crops: Pixels) -> Floats:
        """The whole output of a `ctc` or `class` network."""

    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        """A `steps` network's memory of each crop, and its decoder's first state."""

    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        """The symbol that follows `previous`, which at the start is 0."""


class OnnxGraph:
    def __init__(self, content: bytes, path: Path, threads: int = 1, provider: str | None = None) -> None:
        """`path` is only for error messages."""
        self._session = session = open_session(content, path, threads, provider)
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        # DirectML forbids two threads to run one session at once.
        self._lock = threading.Lock() if "DmlExecutionProvider" in session.get_providers() else nullcontext()
        # A `steps` graph encodes if it is given crops, and else takes a step. The other branch's inputs stay empty.
        self._empty = {
            entry.name: np.zeros(
                [size if isinstance(size, int) else 0 for size in entry.shape],
                entry.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32"),
            )
            for entry in session.get_inputs()
        }

    def log_probs(self, crops: Pixels) -> Floats:
        return self._run([OUTPUT_NAME], {INPUT_NAME: crops})[0]

    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        memory, state = self._run(STEP_OUTPUTS[:2], self._empty | {INPUT_NAME: crops})
        return memory, state

    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        inputs = dict(zip(STEP_INPUTS, (memory, state, previous), strict=True))
        return Step(*self._run([OUTPUT_NAME, *STEP_OUTPUTS[1:]], self._empty | inputs))

    def maps(self, images: Pixels) -> Floats:
        """Of a detector's graph."""
        return self._run([DETECTOR_OUTPUT], {DETECTOR_INPUT: images})[0]

    def _run(self, outputs: Sequence[str], inputs: dict[str, Any]) -> list[Floats]:
        with self._lock:
            results: list[Floats] = self._session.run(outputs, inputs)
        return results


def not_a_model(path: Path) -> RefusedError:
    return RefusedError(
        f"{path} is not an ONNX model that can be loaded. It may be another kind of file, or cut short. "
        f"Give the {MODEL_FILE} that `glyphsmith train` wrote."
    )


def open_session(model: bytes, path: Path, threads: int = 1, provider: str | None = None) -> Any:
    """An `onnxruntime.InferenceSession`, for any ONNX file."""
    # Official builds send telemetry unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Failures arrive as exceptions; the log would repeat them.
    options.intra_op_num_threads = threads
    # A plan for each shape of input would grow with the number of shapes.
    options.enable_mem_pattern = False
    # Idle threads that spin take the cores from image decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    offered = {name.removesuffix("ExecutionProvider").lower(): name for name in onnxruntime.get_available_providers()}
    # This one calls a remote service, and runs no model.
    offered.pop("azure", None)
    wanted = (provider or "cpu").removesuffix("ExecutionProvider").lower()
    if wanted not in offered:
        raise RefusedError(
            f"This ONNX Runtime has no provider `{provider}`, only {', '.join(offered)}. "
            "Install a build that has it in place of onnxruntime, such as onnxruntime-gpu for cuda."
        )
    not_started = f"The provider {wanted} did not start. Check its driver and libraries, or leave it unset."
    if wanted in ("cuda", "tensorrt"):
        # Finds CUDA's libraries in NVIDIA's and torch's packages. It prints what it misses.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    try:
        # With its fallback, a provider that fails is named on standard output, and the CPU goes on in its place.
        session = onnxruntime.InferenceSession(
            model, options, providers=list(dict.fromkeys([offered[wanted], offered["cpu"]])), enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        if wanted == "cpu":
            raise not_a_model(path) from error
        # Blames the file, if that is at fault.
        open_session(model, path)
        raise RefusedError(f"{not_started} It said: {' '.join(str(error).split())[:300]}") from error
    if offered[wanted] not in session.get_providers():
        raise RefusedError(not_started)
    return session
