"""Training again as labels arrive and change."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.files import write_whole
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import count, log
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.text.alphabet import characters_of
from glyphsmith.web.labelling.labels import Label, texts_of
from glyphsmith.web.labelling.session import Session
from glyphsmith.web.labelling.training_process import scratch_folder, train_apart

_FIRST_TEXTS = 8
# Each new label adds less than the one before.
_NEW_SHARE, _MOST_NEW = 0.4, 200
# After so long a pause, a single correction is worth a new model.
_IDLE_SECONDS = 60
_SECONDS_BETWEEN_LOOKS = 1.0
_MOST_UNLABELLED = 1000


class Retrainer(threading.Thread):
    """A model of crops always starts from the base, so that no early mistake is carried along.

    One of whole images needs longer than anyone would wait, so it starts from the one before.
    """

    def __init__(self, session: Session, base: str, is_paused: Callable[[], bool] = lambda: False) -> None:
        super().__init__(daemon=True)
        self._session, self._base_name, self._base, self._is_paused = session, base, session.model, is_paused
        self._stopping = threading.Event()
        self._latest: ModelFile | None = None
        # The labels of the last training, even if it failed.
        self._tried: Mapping[str, Label] = {}
        if kept := session.kept.model(self._base):
            self._latest, self._tried = kept
            session.suggest_with(self._constrained(self._latest))
            session.status = f"The model has learned from {self._counted(self._tried)}."

    def run(self) -> None:
        session = self._session
        # The page reports a label file that cannot be read.
        with suppress(GlyphsmithError):
            session.adopt(session.model)
        if find_spec("torch") is None:
            session.status = "The model does not learn from your labels, since the `train` extra is not installed."
            return
        session.status = session.status or f"The model starts to learn at {_FIRST_TEXTS} texts."
        while not self._stopping.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                self.train_if_due()
            except GlyphsmithError as error:
                status = f"The model could not learn, and will try again after more labels. {error}"
                if status != session.status:
                    log.warning("%s", status)
                session.status = status

    def stop(self) -> None:
        self._stopping.set()
        self.join(5)

    def train_if_due(self) -> None:
        session, labels = self._session, self._session.labels()
        if self._is_paused() or not self._is_due(labels):
            return
        before, self._tried = (self._tried, session.status), labels
        session.status = f"Learning from {self._counted(labels)}."
        with scratch_folder() as scratch:
            arguments = self._arguments(labels, scratch)
            if not train_apart(arguments, max(1, usable_cores() - 1), self._should_stop, scratch):
                self._tried, session.status = before
                return
            self._latest = session.kept.keep_model(ModelFile(arguments["out"]), self._base, labels)
        session.adopt(self._constrained(self._latest))
        session.status = f"The model has learned from {self._counted(labels)}."

    def budget_for(self, texts: list[str]) -> dict[str, Any]:
        """Short at first, when a better model is wanted soonest."""
        characters = sum(map(len, texts))
        if self._session.whole:
            return {"time": min(240, 40 + characters // 10)}
        return {"time": min(120, 10 + characters // 40)}

    def _should_stop(self) -> bool:
        return self._stopping.is_set() or self._is_paused()

    def _is_due(self, labels: Mapping[str, Label]) -> bool:
        tried = self._tried
        if labels == tried:
            return False
        changes = sum(labels.get(name) != tried.get(name) for name in labels.keys() | tried.keys())
        if changes < min(_NEW_SHARE * len(tried), _MOST_NEW) and self._session.idle_seconds < _IDLE_SECONDS:
            return False
        return sum(len(texts_of(label)) for label in labels.values()) >= _FIRST_TEXTS

    def _arguments(self, labels: Mapping[str, Label], scratch: Path) -> dict[str, Any]:
        session = self._session
        texts = [text for label in labels.values() for text in texts_of(label)]
        settings = {"validations": 3} | self.budget_for(texts)
        if self._base.spec.reads_text:
            # The base's other characters stay, so that one which no label has yet can still be suggested.
            lines = [line for text in texts for line in text.split("\n")]
            settings["alphabet"] = "".join(characters_of([*lines, *self._base.spec.alphabet]))
        listed = scratch / session.file.path.name
        arguments = {"data": listed, "out": scratch / "run", "base": self._base_name, "settings": settings}
        write_whole(listed, session.file.new_file_of(labels))
        if session.whole:
            left = session.unlabelled()
            chosen = session.files_of(Random(len(labels)).sample(left, min(_MOST_UNLABELLED, len(left))))
            arguments |= {"whole": True, "unlabelled": chosen} | ({"base": self._latest.path} if self._latest else {})
        return arguments

    def _constrained(self, model: ModelFile) -> ModelFile:
        return model.constrained(self._base.spec.constraint)

    def _counted(self, labels: Mapping[str, Label]) -> str:
        return count(len(labels), "image" if self._session.whole else "label")
