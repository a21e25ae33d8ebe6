"""The models that the labelling page trains: again and again as labels arrive, and a final one when it is asked to."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any, Literal

from glyphsmith.core.files import write_whole
from glyphsmith.core.machine import require_training, usable_cores
from glyphsmith.core.messages import GlyphsmithError, RefusedError, count, duration, log
from glyphsmith.core.settings.config import load_settings
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.text.alphabet import characters_of
from glyphsmith.training.runs.run_folder import RunFolder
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
        is_idle = time.monotonic() - self._session.decided_at >= _IDLE_SECONDS
        if changes < min(_NEW_SHARE * len(tried), _MOST_NEW) and not is_idle:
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


@dataclass(frozen=True)
class TrainingStatus:
    """`share` is how much of it is done, where that is known."""

    state: Literal["none", "running", "done", "failed"] = "none"
    message: str = ""
    share: float | None = None


class FinalModel:
    """It is what `glyphsmith train` would make of the folder. Each run gets a folder that is not there yet."""

    def __init__(self, session: Session, base: str, out: Path, settings: dict[str, Any] | None = None) -> None:
        self._session, self._base, self._out, self._settings = session, base, out, settings
        self._run = RunFolder(out)
        self._outcome = TrainingStatus()
        self._budget: float | None = None
        self._thread: threading.Thread | None = None
        self._stopping, self._lock = threading.Event(), threading.Lock()

    @property
    def report(self) -> Path | None:
        return self._run.report if self._outcome.state == "done" else None

    def is_running(self) -> bool:
        return self._outcome.state == "running"

    def start(self) -> None:
        require_training()
        session, labels = self._session, self._session.labels()
        if not labels:
            raise RefusedError("There is nothing to train on yet. Label some images first.")
        arguments = {"data": session.folder, "whole": session.whole, "base": self._base, "settings": self._settings}
        # A few leftovers are mostly images that nobody could read, and not worth the time.
        left = session.files_of(session.unlabelled())
        if len(left) >= len(labels) / 4 and any(map(texts_of, labels.values())):
            # The run's config names these, and a folder is shorter than a list.
            arguments["unlabelled"] = left if session.has_unreadable() else session.folder
        with self._lock:
            if self.is_running():
                return
            self._run, self._outcome, self._budget = RunFolder(_free_name(self._out)), TrainingStatus("running"), None
            self._thread = threading.Thread(target=self._train, args=[arguments | {"out": self._run.path}], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(5)

    def training(self) -> TrainingStatus:
        if not self.is_running():
            return self._outcome
        run = self._run
        # A run writes its settings as it begins, with the time that it has chosen.
        with suppress(GlyphsmithError, OSError):
            spent = time.time() - run.config.stat().st_mtime
            self._budget = budget = self._budget or load_settings(run.config, None).time
            if budget:
                rest = f"about {duration(round(budget - spent))} left" if budget - spent >= 1 else "writing the model"
                return TrainingStatus("running", f"Training in {run.path}: {rest}.", min(1, spent / budget))
        return TrainingStatus("running", f"Preparing to train in {run.path}.")

    def _train(self, arguments: dict[str, Any]) -> None:
        try:
            with scratch_folder() as scratch:
                is_done = train_apart(arguments, usable_cores(), self._stopping.is_set, scratch)
            if is_done:
                self._outcome = TrainingStatus("done", f"The model is {self._run.model}.", 1)
        except GlyphsmithError as error:
            self._outcome = TrainingStatus("failed", f"Training failed. {error}")


def _free_name(out: Path) -> Path:
    if not out.exists():
        return out
    return next(path for number in itertools.count(2) if not (path := Path(f"{out.resolve()}-{number}")).exists())
