"""Finding a model file and opening it."""

import copy
import os
import threading
from pathlib import Path
from typing import Self

from glyphsmith.core.machine import require_published, usable_cores
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.model_names import MINI, PPOCR, TINY
from glyphsmith.modelfile.graph import OnnxGraph, not_a_model
from glyphsmith.modelfile.metadata import (
    DETECTOR,
    MODEL_FILE,
    PPOCR_FILE,
    RECOGNISER,
    assemble,
    graphs_in,
    is_model_file,
    spec_in,
)
from glyphsmith.modelfile.spec import Constraint, DetectorSpec

EMBEDDED = {name: Path(__file__).parents[1] / f"{name}.onnx" for name in (MINI, TINY)}
DETECTOR_FILE = EMBEDDED[MINI].with_name("detector.onnx")
_BUILT_IN_GRAPHS = {DETECTOR: DETECTOR_FILE}
# Loading takes several times a model's size, and the largest network here has under a quarter of this.
_MOST_MODEL_BYTES = 1_500_000_000
# Python's own share of the work bounds what more threads can add.
_MOST_THREADS = 8
# One crop is too little work for a small network to spread over more threads than this.
_SMALL_MODEL_BYTES, _MOST_THREADS_IF_SMALL = 6_000_000, 2


def is_model_name(name: str | os.PathLike[str]) -> bool:
    """Only the bare name means a built-in or published model. `./tiny` and `Path("tiny")` are the user's own."""
    return isinstance(name, str) and (name in EMBEDDED or name == PPOCR)


def as_base_name(base: str | os.PathLike[str] | None) -> str | None:
    """As a setting, which is text, and in which `Path("tiny")` must stay the user's own."""
    if base is None or isinstance(base, str):
        return base
    return os.path.join(os.curdir, base) if is_model_name(os.fspath(base)) else os.fspath(base)  # noqa: PTH118


def find_model(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names: itself, the one in a run folder, or a built-in or published one."""
    if is_model_name(path):
        if Path(path).is_file() or Path(path, MODEL_FILE).is_file():
            log.warning("`%s` is the built-in model. For your own of that name, write ./%s.", path, path)
        if path in EMBEDDED:
            return EMBEDDED[str(path)]
        require_published()
        from glyphsmith.modelfile.published import download

        path = download(PPOCR)
    given = Path(path)
    if given.is_dir() and not (given / MODEL_FILE).is_file():
        if (given / PPOCR_FILE).is_file():
            return given / PPOCR_FILE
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


def _from_ppocr(content: bytes, path: Path) -> bytes:
    require_published()
    from glyphsmith.modelfile.published import from_ppocr

    return from_ppocr(content, path)


class ModelFile:
    """An open model: its spec, and its named graphs, ready to run. Threads may share one.

    A built-in or published one `is_general`: it has met no images of the user's.
    """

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
        self.is_general = self.path in EMBEDDED.values()
        if self.path.name == PPOCR_FILE and not (content or is_model_file(self.path)):
            self.content, self.is_general = _from_ppocr(self.content, self.path), True
        self.threads = threads or default_threads()
        self.is_small = len(self.content) <= _SMALL_MODEL_BYTES
        self._provider, self._opening = provider, threading.Lock()
        self._sessions: dict[tuple[str, int], OnnxGraph] = {}
        self.spec = spec_in(self.graph().metadata, self.path)

    def graph(self, name: str = RECOGNISER, *, single_threaded: bool = False) -> OnnxGraph:
        """Many images are read fastest by threads that each run a graph alone, and a few by one that spreads it."""
        threads = min(self.threads, _MOST_THREADS_IF_SMALL) if self.is_small else self.threads
        key = name, 1 if single_threaded or self._provider else threads
        if key not in self._sessions:
            content = self.graph_content(name)
            with self._opening:
                if key not in self._sessions:
                    self._sessions[key] = OnnxGraph(content, self.path, key[1], self._provider)
        return self._sessions[key]

    def graph_content(self, name: str) -> bytes:
        """As an ONNX file. A model of crops borrows the built-in detector."""
        if name == RECOGNISER:
            return self.content
        return self.graphs().get(name) or read_model_bytes(_BUILT_IN_GRAPHS[name])

    def graphs(self) -> dict[str, bytes]:
        """Its own, by their names."""
        return {RECOGNISER: self.content, **graphs_in(self.graph().metadata, self.path)}

    @property
    def detector(self) -> DetectorSpec:
        return self.spec.any_detector

    def changed(self, **fields: object) -> Self:
        """The same open network, with other values for fields of its spec."""
        other = copy.copy(self)
        other.spec = self.spec.model_copy(update=fields)
        return other

    def constrained(self, constraint: Constraint | None, language_model: bool = True) -> Self:
        """A constraint takes the place of the stored one. With None, that one stays."""
        language = self.spec.language if language_model else None
        other = self.changed(constraint=constraint or self.spec.constraint, language=language)
        if other.spec != self.spec:
            # They were measured on other readings.
            other.spec = other.spec.with_coverage(None)
        return other

    def to_bytes(self) -> bytes:
        """With the spec as it is now."""
        return assemble(self.spec, self.graphs())


def default_threads() -> int:
    return min(_MOST_THREADS, usable_cores())
