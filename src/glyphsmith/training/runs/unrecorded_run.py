"""Knowing the files of a run folder that has no record of them, by their names and their content together.

Such a folder was written by version 0.1.0 before it kept records, or was copied without its hidden files.
"""

import re
from itertools import product
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.outputs import Outputs, has_signature, is_page, is_predictions, is_summary
from glyphsmith.core.settings.config import read_yaml
from glyphsmith.modelfile.metadata import is_model_file

# A run states every setting, where `migrate` and people state a few.
_ALWAYS_STATED = {"format_version", "data", "valid", "valid_share", "seed", "batch_size", "device", "workers"}
_LOG_LINE = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} Found [\d,]+ samples? in ")
_STEP = re.compile(r"step-[0-9]{8,}\.(safetensors|damaged)")
_EVENTS = re.compile(r"events\.out\.tfevents\.[0-9]+\..*\.[0-9]{19}")
PSEUDO_LABEL_FILE = re.compile(r"[0-9]{7}\.\w+|labels\.tsv")


def adopt_run(outputs: Outputs) -> None:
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


def adopt_pseudo_labels(outputs: Outputs, pseudo_labels: Path) -> None:
    """If the run's settings show that `shrink` made them."""
    if any(Path(str(path)).name == pseudo_labels.name for path in _settings_in(outputs.folder).get("train_only") or ()):
        outputs.adopt(path for path in pseudo_labels.glob("*") if PSEUDO_LABEL_FILE.fullmatch(path.name))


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
