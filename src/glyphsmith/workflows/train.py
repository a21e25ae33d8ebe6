"""`glyphsmith.train`: its arguments, and the checks that are quick enough to make before torch loads."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike, as_paths
from glyphsmith.reports.summary import Summary
from glyphsmith.settings.config import load_settings
from glyphsmith.workflows.extras import require_training
from glyphsmith.workflows.run_folder import RunFolder


def train(
    data: PathLike | Iterable[PathLike] = (),
    out: PathLike | None = None,
    *,
    valid: PathLike | Iterable[PathLike] = (),
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Summary:
    """Train on labelled crops, and write model.onnx, a report and a summary to the folder `out`.

    >>> summary = train("crops", "run", time="120s")
    >>> summary.model, summary.after.accuracy
    (PosixPath('run/model.onnx'), 0.97)

    `time` is in seconds, or a duration such as "5m". `base` is "none", "mini", "ppocr-v6-small" or a path.
    The named arguments win over `settings`, which win over the `config` file; what is left open is
    derived from the data. Without `progress`, only warnings are printed.
    """
    if out is None:
        raise RefusedError("No run folder was given. Name one with `out`.")
    named = {
        "data": as_paths(data) or None,
        "valid": as_paths(valid) or None,
        "time": time,
        "steps": steps,
        "seed": seed,
        "base": None if base is None else str(base),
    }
    overrides = {**(settings or {}), **{key: value for key, value in named.items() if value is not None}}
    chosen = load_settings(None if config is None else Path(config), overrides)
    if not chosen.data:
        raise RefusedError("No data was given. Name a folder, a file or a glob of labelled crops.")
    folder = RunFolder(Path(out))
    folder.check_free(overwrite)
    require_training()

    from glyphsmith.workflows.training_run import run_training

    return run_training(chosen, folder, progress)
