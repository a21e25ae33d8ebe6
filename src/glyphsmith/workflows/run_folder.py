"""The files of a run, and the rule that an existing run is never overwritten unasked."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.messages import MessageFormatter, log
from glyphsmith.reading.spec import MODEL_FILE

_RUN_FILES = (MODEL_FILE, "report.html", "summary.json", "config.yaml", "train.log", "checkpoints", "tensorboard")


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
    def best_checkpoint(self) -> Path:
        return self.path / "checkpoints" / "best.safetensors"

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
        taken = [name for name in _RUN_FILES if (self.path / name).exists()]
        if taken and not (self.config.is_file() and self.config.read_bytes().startswith(b"format_version:")):
            raise RefusedError(
                f"{self.path} is not a run, but already has {', '.join(taken)}, which a run would replace. "
                "Give another folder with --out."
            )
        if taken and not overwrite:
            raise RefusedError(
                f"{self.path} already holds a run. Give another folder with --out, or add --overwrite to replace it."
            )

    def start(self, config_text: str) -> None:
        """Remove an earlier run's files, and write config.yaml, by which the folder is known as a run."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for entry in (self.path / name for name in _RUN_FILES):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink(missing_ok=True)
            self.config.write_text(config_text, encoding="utf-8")
        except OSError as error:
            raise RefusedError(f"Cannot write in {self.path}: {error.strerror}. Give another --out.") from error

    @contextmanager
    def keeping_log(self) -> Iterator[None]:
        handler = logging.FileHandler(self.log, encoding="utf-8")
        handler.setFormatter(MessageFormatter("%(asctime)s %(message)s"))
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)
            handler.close()
