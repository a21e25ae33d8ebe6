"""Training the final model, when the page's button asks for it."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from glyphsmith.core.errors import GlyphsmithError, RefusedError
from glyphsmith.core.machine import require_training, usable_cores
from glyphsmith.core.messages import duration
from glyphsmith.core.settings.config import load_settings
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.web.labelling.labels import texts_of
from glyphsmith.web.labelling.session import Session
from glyphsmith.web.labelling.training_process import scratch_folder, train_apart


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
    return next(path for number in count(2) if not (path := Path(f"{out.resolve()}-{number}")).exists())
