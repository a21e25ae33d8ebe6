"""Training again as labels arrive, in a process of its own, so that the page stays quick."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.files import write_whole
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import count, log
from glyphsmith.data.writing import label_rows
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.text.alphabet import characters_of
from glyphsmith.web.labelling.session import Session

_FIRST_LABELS = 8
# Each new label teaches less than the one before.
_GROWTH, _MOST_NEW = 1.4, 200
_SECONDS_BETWEEN_LOOKS = 1.0


class Retrainer(threading.Thread):
    """Each model starts from the session's first one, so that no early mistake is carried along."""

    def __init__(self, session: Session, base: str) -> None:
        super().__init__(daemon=True)
        self._session, self._base, self._spec = session, base, session.model.spec
        self._trained_on = 0
        self._stopping = threading.Event()
        self._process: subprocess.Popen[str] | None = None

    def run(self) -> None:
        session = self._session
        # The page reports a labels.tsv that cannot be read.
        with suppress(GlyphsmithError):
            session.adopt(session.model)
        if find_spec("torch") is None:
            session.status = "The model does not learn from your labels, since the `train` extra is not installed."
            return
        session.status = f"The model starts to learn at {_FIRST_LABELS} labels."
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
        if self._process:
            self._process.kill()
        self.join(5)

    def train_if_due(self) -> None:
        session, labels = self._session, self._session.labels()
        if len(labels) < max(_FIRST_LABELS, min(_GROWTH * self._trained_on, self._trained_on + _MOST_NEW)):
            return
        self._trained_on = len(labels)
        session.status = f"Learning from {count(len(labels), 'label')}."
        with tempfile.TemporaryDirectory() as scratch:
            listed, run = Path(scratch, "labels.tsv"), Path(scratch, "run")
            write_whole(
                listed, label_rows([(str((session.folder / name).absolute()), text) for name, text in labels.items()])
            )
            if self._train(listed, run, list(labels.values())):
                session.adopt(ModelFile(run).constrained(self._spec.constraint))
                session.status = f"The model has learned from {count(len(labels), 'label')}."

    @staticmethod
    def budget_for(labels: list[str]) -> str:
        """Short at first, when a better model is wanted soonest."""
        return f"--time={min(120, 10 + sum(map(len, labels)) // 40)}"

    def _train(self, listed: Path, run: Path, labels: list[str]) -> bool:
        """False if it was stopped."""
        command = [sys.executable, "-P", "-m", "glyphsmith", "train", str(listed), f"--out={run}"]
        command += [f"--base={self._base}", self.budget_for(labels), "--set=validations=3"]
        if self._spec.reads_text:
            # The base's other characters stay, so that one which no label has yet can still be suggested.
            command.append(f"--set=alphabet={''.join(characters_of([*labels, *self._spec.alphabet]))}")
        environment = {"OMP_NUM_THREADS": str(max(1, usable_cores() - 1))} | os.environ
        with subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=environment,
            start_new_session=True,
        ) as self._process:
            if self._stopping.is_set():
                self._process.kill()
            with suppress(AttributeError, OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 10)
            said = self._process.communicate()[1]
        if self._process.returncode and not self._stopping.is_set():
            raise GlyphsmithError(said.strip().rpartition("\n")[2].removeprefix("Error: "))
        return not self._stopping.is_set()
