"""The files of a run, and the rule that an existing run is never overwritten unasked."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import MessageFormatter, also_logging_to, log
from glyphsmith.core.outputs import Outputs, first_input, refuse_inputs
from glyphsmith.evaluation.results import Summary
from glyphsmith.formats import WHOLE_LABELS_FILE
from glyphsmith.modelfile.metadata import MODEL_FILE
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.runs.unrecorded_run import PSEUDO_LABEL_FILE, adopt_pseudo_labels, adopt_run

_STEP_CHECKPOINT = re.compile(r"step-([0-9]{8,})\.safetensors")


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """A full disk is reported once, by the next checkpoint. The terminal still has every message."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / MODEL_FILE
        self.report = path / "report.html"
        self.summary = path / "summary.json"
        self.log = path / "train.log"
        self.tensorboard = path / "tensorboard"
        self.found_boxes = path / "found-boxes" / WHOLE_LABELS_FILE
        # Crops that a teacher model has labelled, for `shrink`.
        self.pseudo_labels = path / "model-labelled"
        self.checkpoints = path / "checkpoints"
        # Stands in for the best one, if another program had that open as the run ended.
        self.final_checkpoint = self.checkpoints / "final.safetensors"
        self._usual_config = path / "config.yaml"
        # For when config.yaml has been edited, or is the run's own input.
        self._spare_config = path / "config-used.yaml"

    @cached_property
    def outputs(self) -> Outputs:
        """Everything that is written or deleted here goes through this."""
        outputs = Outputs(self.path, "train")
        if not outputs.recorded():
            adopt_run(outputs)
        return outputs

    @cached_property
    def pseudo_label_outputs(self) -> Outputs:
        outputs = Outputs(self.path, "shrink")
        if not outputs.recorded():
            adopt_pseudo_labels(outputs, self.pseudo_labels)
        return outputs

    @property
    def config(self) -> Path:
        """The settings as they were used."""
        return self._spare_config if self.outputs.owns(self._spare_config) else self._usual_config

    def best_checkpoint(self, set_name: str | None = None) -> Path:
        return self.checkpoints / (f"best-{set_name}.safetensors" if set_name else "best.safetensors")

    def step_checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:08d}.safetensors"

    def step_checkpoints(self) -> list[Path]:
        """The run's own, the oldest first."""
        found = {path: int(match[1]) for path in self._named_as_steps() if (match := _STEP_CHECKPOINT.match(path.name))}
        return sorted(filter(self.outputs.owns, found), key=found.__getitem__)

    def _named_as_steps(self) -> list[Path]:
        return [path for path in self.checkpoints.glob("step-*") if _STEP_CHECKPOINT.fullmatch(path.name)]

    def results(self, set_name: str) -> Path:
        return self.path / f"validation-{set_name}.jsonl"

    def stored_summary(self) -> Summary | None:
        """A run has one only once it has finished."""
        try:
            return Summary.model_validate_json(self.summary.read_bytes())
        except (OSError, ValueError):
            return None

    def stored_model(self) -> ModelFile | None:
        """model.onnx, if that is the run's own."""
        try:
            return ModelFile(self.model, threads=1) if self.outputs.owns(self.model) else None
        except RefusedError:
            return None

    def check_free(self, overwrite: bool) -> None:
        """Other files may lie in the folder, and are left alone. Only a run's own are ever replaced."""
        if self.path.exists() and not self.path.is_dir():
            raise RefusedError(f"{self.path} is a file. Give a folder for the run with --out.")
        is_run = bool(self.outputs.files())
        files = self.model, self.report, self.summary, self._usual_config, self.log
        usual = *files, self.checkpoints, self.tensorboard
        if not is_run and (taken := [entry.name for entry in usual if entry.exists() and not _is_empty_folder(entry)]):
            raise RefusedError(
                f"{self.path} is not a run, but already has {', '.join(taken)}, which a run would replace. "
                "Give another folder with --out."
            )
        if is_run and not overwrite:
            raise RefusedError(
                f"{self.path} already holds a run. Add --resume to go on with it, or --overwrite to replace it; "
                "or give another folder with --out."
            )

    def claim(
        self, set_names: Sequence[str], inputs: Iterable[PathLike], is_new: bool, finds_boxes: bool = False
    ) -> None:
        """Refuse now, and not after the training, if a file that the run will write or delete is not its to touch."""
        written = [self.model, self.report, self.summary, self.log, self.best_checkpoint(), *self._named_as_steps()]
        written += map(self.results, set_names)
        if finds_boxes:
            written.append(self.found_boxes)
        if len(set_names) > 1:
            written += map(self.best_checkpoint, set_names)
        deleted = self._all_but_config() if is_new else []
        refuse_inputs(written + deleted, inputs)
        for path in written:
            self.outputs.claim(path)
        for folder in (self.checkpoints, self.tensorboard):
            if folder.exists() and not folder.is_dir():
                raise RefusedError(f"{folder} is a file, where the run needs a folder. Move it, or give another --out.")

    def claim_pseudo_labels(self, inputs: Iterable[PathLike]) -> None:
        ours = set(self.pseudo_label_outputs.files())
        refuse_inputs(ours, inputs)
        in_the_way = [self.pseudo_labels] if self.pseudo_labels.is_file() else []
        for path in set(self.pseudo_labels.glob("*")) - ours:
            if not ours or PSEUDO_LABEL_FILE.fullmatch(path.name) or path.name == "lexicon.txt":
                in_the_way.append(path)
        if in_the_way:
            raise RefusedError(
                f"{min(in_the_way)} is in the way, and was not written by `shrink`. "
                "Move it, or give another folder with --out."
            )

    def _all_but_config(self) -> list[Path]:
        return [path for path in self.outputs.files() if path not in (self._usual_config, self._spare_config)]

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
            raise RefusedError(f"Cannot write in {self.path}: {error.strerror}. Give another --out.") from error
        try:
            yield
        finally:
            lock.release()

    def start(self, config_text: str, given_config: Path | None, is_new: bool) -> None:
        """Remove the files that no longer hold, and write the settings."""
        given = [given_config] if given_config else []
        config = self._usual_config
        is_written = config.is_file() and config.read_bytes() == config_text.encode(errors="backslashreplace")
        if not is_written and (first_input([config], given) or not self.outputs.may_write(config)):
            refuse_inputs([self._spare_config], given)
            self.outputs.claim(self._spare_config)
            log.warning("%s is left as it is. This run's settings are in %s.", config, self._spare_config)
            config = self._spare_config
        self.outputs.remove(self._all_but_config() if is_new else [self.summary, self.final_checkpoint])
        self.outputs.remove_partials()
        if config != self._spare_config and not first_input([self._spare_config], given):
            self.outputs.remove([self._spare_config])
        if not is_written:
            self.outputs.write(config, config_text)

    @contextmanager
    def keeping_log(self) -> Iterator[None]:
        handler = _LogFile(self.outputs.reserve(self.log), encoding="utf-8", errors="backslashreplace")
        handler.setFormatter(MessageFormatter("%(asctime)s %(message)s"))
        try:
            with also_logging_to(handler):
                yield
        finally:
            with suppress(OSError):
                handler.close()


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
