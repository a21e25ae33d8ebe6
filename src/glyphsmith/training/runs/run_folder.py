"""The files of a run, and the rule that an existing run is never overwritten unasked."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from glyphsmith.core.files import PathLike, as_bytes
from glyphsmith.core.messages import MessageFormatter, RefusedError, also_logging_to, log
from glyphsmith.core.outputs import (
    Outputs,
    first_input,
    has_signature,
    is_page,
    is_predictions,
    is_summary,
    refuse_inputs,
)
from glyphsmith.core.settings.config import read_yaml
from glyphsmith.evaluation.results import Summary
from glyphsmith.formats import WHOLE_LABELS_FILE
from glyphsmith.modelfile.metadata import MODEL_FILE, is_model_file
from glyphsmith.modelfile.opening import ModelFile

_STEP_CHECKPOINT = re.compile(r"step-[0-9]{8,}\.safetensors")
# A run states every setting, where `migrate` and people state a few.
_ALWAYS_STATED = {"format_version", "data", "valid", "valid_share", "seed", "batch_size", "device", "workers"}
_LOG_LINE = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} Found [\d,]+ samples? in ")
_STEP = re.compile(r"step-[0-9]{8,}\.(safetensors|damaged)")
_EVENTS = re.compile(r"events\.out\.tfevents\.[0-9]+\..*\.[0-9]{19}")
_PSEUDO_LABEL_FILE = re.compile(r"[0-9]{7}\.\w+|labels\.tsv")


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
            _adopt_run(outputs)
        return outputs

    @cached_property
    def pseudo_label_outputs(self) -> Outputs:
        outputs = Outputs(self.path, "shrink")
        # Without a record, the run's settings can still show that `shrink` made them.
        trained_on = () if outputs.recorded() else _settings_in(self.path).get("train_only") or ()
        if any(Path(str(path)).name == self.pseudo_labels.name for path in trained_on):
            outputs.adopt(path for path in self.pseudo_labels.glob("*") if _PSEUDO_LABEL_FILE.fullmatch(path.name))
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
        own = filter(self.outputs.owns, self._named_as_steps())
        return sorted(own, key=lambda path: int(path.stem.removeprefix("step-")))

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
            if not ours or _PSEUDO_LABEL_FILE.fullmatch(path.name) or path.name == "lexicon.txt":
                in_the_way.append(path)
        if in_the_way:
            raise RefusedError(
                f"{min(in_the_way)} is in the way, and was not written by `shrink`. "
                "Move it, or give another folder with --out."
            )

    def _all_but_config(self) -> list[Path]:
        return [path for path in self.outputs.files() if path not in (self._usual_config, self._spare_config)]

    def locked(self, patience_seconds: float) -> AbstractContextManager[object]:
        """The system lets go of the lock however this process ends."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            return FileLock(self.path / ".lock").acquire(timeout=patience_seconds)
        except Timeout:
            raise RefusedError(
                f"Another process is training in {self.path}. Wait for it or stop it, or give another --out."
            ) from None
        except OSError as error:
            raise RefusedError(f"Cannot write in {self.path}: {error.strerror}. Give another --out.") from error

    def start(self, config_text: str, given_config: Path | None, is_new: bool) -> None:
        """Remove the files that no longer hold, and write the settings."""
        given = [given_config] if given_config else []
        config = self._usual_config
        is_written = config.is_file() and config.read_bytes() == as_bytes(config_text)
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


def _adopt_run(outputs: Outputs) -> None:
    """Know the files of a run that has no record of them, by their names and their content together.

    Such a folder was written by version 0.1.0 before it kept records, or was copied without its hidden files.
    """
    folder = outputs.folder
    settings = _settings_in(folder)
    names = [name for name in settings.get("valid_names") or () if isinstance(name, str) and "/" not in name]
    bests = [folder / "checkpoints" / f"best{name}.safetensors" for name in ("", *(f"-{name}" for name in names))]
    bests = [path for path in bests if has_signature(path, _is_checkpoint)]
    steps = [path for path in folder.glob("checkpoints/step-*") if _STEP.fullmatch(path.name)]
    # The newest may be damaged past knowing, and must still be set aside. One that has been set aside can stay.
    steps = [path for path in steps if path.suffix == ".safetensors" or has_signature(path, _is_checkpoint)]
    logs = [path for path in [folder / "train.log"] if has_signature(path, lambda head: bool(_LOG_LINE.match(head)))]
    signatures = {folder / "report.html": is_page, folder / "summary.json": is_summary}
    signatures |= {folder / f"validation-{name}.jsonl": is_predictions for name in names or ["held-out"]}
    results = [path for path, signature in signatures.items() if has_signature(path, signature)]
    # A config and a model are often copied into a project of the user's own.
    has_trained = logs or bests or any(has_signature(path, _is_checkpoint) for path in steps)
    if not ((folder / "config.yaml").is_file() and has_trained):
        return
    variants = product(("", *(f"-{name}" for name in names)), ("", "-int8"), ("", "-rapidocr"))
    models = [folder / f"model{''.join(parts)}.onnx" for parts in variants]
    events = [path for path in folder.glob("tensorboard/*") if _EVENTS.fullmatch(path.name)]
    outputs.adopt([*results, *filter(is_model_file, models), *([folder / "config.yaml"] if settings else [])])
    outputs.adopt([*bests, *steps, *logs, *events], by_name=True)


def _settings_in(folder: Path) -> dict[str, Any]:
    """Empty unless its config.yaml looks as a run writes it."""
    config = folder / "config.yaml"
    if not has_signature(config, lambda head: head.startswith(b"format_version:") and b"\n#" not in head):
        return {}
    try:
        settings = read_yaml(config)
    except RefusedError:
        return {}
    return settings if settings.keys() >= _ALWAYS_STATED else {}


def _is_checkpoint(head: bytes) -> bool:
    """The metadata comes first, in any order, and a long alphabet or history can fill the head."""
    return b'"__metadata__"' in head and any(key in head for key in (b'"glyphsmith":', b'{\\"identity\\"'))
