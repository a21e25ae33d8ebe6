"""The files of a run, and the rule that an existing run is never overwritten unasked."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from glyphsmith.errors import RefusedError
from glyphsmith.files import write_whole
from glyphsmith.messages import MessageFormatter, log
from glyphsmith.reading.spec import MODEL_FILE

_RUN_FILES = (MODEL_FILE, "report.html", "summary.json", "config.yaml", "train.log", "checkpoints", "tensorboard")


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A full disk is reported once, by the next checkpoint. The terminal still has every message."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / MODEL_FILE

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def best_checkpoint(self, set_name: str | None = None) -> Path:
        return self.checkpoints / (f"best-{set_name}.safetensors" if set_name else "best.safetensors")

    @property
    def lessons(self) -> Path:
        return self.path / "model-labelled"

    def results(self, set_name: str) -> Path:
        return self.path / f"validation-{set_name}.jsonl"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    def check_free(self, overwrite: bool) -> None:
        """Other files may lie in the folder, and are left alone. Only a run's own are ever replaced."""
        if self.path.exists() and not self.path.is_dir():
            raise RefusedError(f"{self.path} is a file. Give a folder for the run with --out.")
        taken = [entry.name for entry in self._own_entries() if entry.exists()]
        if taken and not (self.config.is_file() and self.config.read_bytes().startswith(b"format_version:")):
            raise RefusedError(
                f"{self.path} is not a run, but already has {', '.join(taken)}, which a run would replace. "
                "Give another folder with --out."
            )
        if taken and not overwrite:
            raise RefusedError(
                f"{self.path} already holds a run. Add --resume to go on with it, or --overwrite to replace it; "
                "or give another folder with --out."
            )

    def _own_entries(self) -> list[Path]:
        return [*(self.path / name for name in _RUN_FILES), *self.path.glob(self.results("*").name)]

    @contextmanager
    def locked(self, patience_seconds: float) -> Iterator[None]:
        """The system lets go of the lock however this process ends."""
        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=patience_seconds)
        except Timeout:
            raise RefusedError(
                f"Another process is training in {self.path}. Wait for it or stop it, or give another --out."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            yield
        finally:
            lock.release()

    def start(self, config_text: str, is_new: bool) -> None:
        """Remove the files that no longer hold, and write config.yaml, by which the folder is known as a run."""
        stale = [entry for entry in self._own_entries() if entry != self.config] if is_new else [self.summary]
        # What a killed process was in the middle of writing.
        stale += [entry for place in (self.path, self.checkpoints) for entry in place.glob(".*.[0-9]*.partial")]
        try:
            for entry in stale:
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink(missing_ok=True)
        except OSError as error:
            raise self._unwritable(error) from error
        write_whole(self.config, config_text)

    def _unwritable(self, error: OSError) -> RefusedError:
        return RefusedError(f"Cannot write in {self.path}: {error.strerror}. Give another --out.")

    @contextmanager
    def keeping_log(self) -> Iterator[None]:
        handler = _LogFile(self.log, encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(MessageFormatter("%(asctime)s %(message)s"))
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()
