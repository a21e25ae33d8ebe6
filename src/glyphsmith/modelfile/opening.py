"""Finding a model file and opening it."""

import copy
import os
import threading
from pathlib import Path
from typing import Self

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.machine import usable_cores
from glyphsmith.modelfile.graph import OnnxGraph, not_a_model
from glyphsmith.modelfile.locator import LocatorSpec
from glyphsmith.modelfile.metadata import MODEL_FILE, from_metadata, locator_graph_in, with_spec
from glyphsmith.modelfile.spec import Constraint

MINI, TINY = "mini", "tiny"
EMBEDDED = {name: Path(__file__).parents[1] / f"{name}.onnx" for name in (MINI, TINY)}
LOCATOR_FILE = EMBEDDED[MINI].with_name("locator.onnx")
# Loading takes several times a model's size, and the largest network here has under a quarter of this.
_MOST_MODEL_BYTES = 1_500_000_000
# Python's own share of the work bounds what more threads can add.
_MOST_THREADS = 8
# One crop is too little work for a small network to spread over more threads than this.
_SMALL_MODEL_BYTES, _MOST_THREADS_IF_SMALL = 6_000_000, 2


def is_embedded(name: str | os.PathLike[str]) -> bool:
    """A user's own model could be called `tiny` before there was an embedded one, so it keeps that name."""
    if name == TINY:
        return not (Path(TINY).is_file() or Path(TINY, MODEL_FILE).is_file())
    return name == MINI


def find_model(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names: itself, the one in a run folder, or an embedded one."""
    if is_embedded(path):
        return EMBEDDED[str(path)]
    given = Path(path)
    if given.is_dir() and not (given / MODEL_FILE).is_file():
        raise RefusedError(
            f"{given} holds no {MODEL_FILE}. Give a finished run or a model file. "
            "If this run was interrupted, `glyphsmith export` writes its best model so far."
        )
    if not given.exists():
        raise RefusedError(f"There is no model at {given}. Give a {MODEL_FILE}, or the run folder that holds it.")
    file = given / MODEL_FILE if given.is_dir() else given
    if not file.is_file() or (file.suffix != ".safetensors" and file.stat().st_size > _MOST_MODEL_BYTES):
        raise not_a_model(file)
    return file


def read_model_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


class ModelFile:
    """An open model: its spec, and its graph, ready to run. Threads may share one."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        threads: int | None = None,
        provider: str | None = None,
        content: bytes | None = None,
    ) -> None:
        """`content` is a model that is yet to be written to `path`."""
        if threads is not None and threads < 1:
            raise RefusedError(f"`threads` cannot be {threads}. Give 1 or more, or leave it unset.")
        self.path = Path(path) if content else find_model(path)
        self.content = content or read_model_bytes(self.path)
        self.threads = threads or default_threads()
        self.is_small = len(self.content) <= _SMALL_MODEL_BYTES
        spread = self.threads
        if provider:
            spread = 1
        elif self.is_small:
            spread = min(spread, _MOST_THREADS_IF_SMALL)
        # Spreads one batch over several threads, which is fastest for a few crops.
        self.graph = OnnxGraph(self.content, self.path, spread, provider)
        self.spec = from_metadata(self.graph.metadata, self.path)
        self._by_threads = {spread: self.graph}
        self._spread, self._provider = spread, provider
        self._locators: dict[int, OnnxGraph] = {}
        self._opening = threading.Lock()

    def single_threaded_graph(self) -> OnnxGraph:
        """Many crops are read fastest by threads that each run the network alone."""
        with self._opening:
            if 1 not in self._by_threads:
                self._by_threads[1] = OnnxGraph(self.content, self.path)
        return self._by_threads[1]

    @property
    def locator(self) -> LocatorSpec:
        """The model's own, or else the embedded one's."""
        return self.spec.locator or LocatorSpec()

    def locator_content(self) -> bytes:
        return locator_graph_in(self.graph.metadata, self.path) if self.spec.locator else read_model_bytes(LOCATOR_FILE)

    def locator_graph(self, single_threaded: bool = False) -> OnnxGraph:
        threads = 1 if single_threaded else self._spread
        with self._opening:
            if threads not in self._locators:
                self._locators[threads] = OnnxGraph(self.locator_content(), self.path, threads, self._provider)
        return self._locators[threads]

    def changed(self, **fields: object) -> Self:
        """The same open network, with other values for fields of its spec."""
        other = copy.copy(self)
        other.spec = self.spec.model_copy(update=fields)
        return other

    def constrained(self, constraint: Constraint | None, language_model: bool = True) -> Self:
        """A constraint takes the place of the stored one. With None, that one stays."""
        language = self.spec.language if language_model else None
        return self.changed(constraint=constraint or self.spec.constraint, language=language)

    def to_bytes(self) -> bytes:
        """With the spec as it is now."""
        return with_spec(self.content, self.spec)


def default_threads() -> int:
    return min(_MOST_THREADS, usable_cores())
