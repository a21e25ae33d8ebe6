"""`glyphsmith.train`: its arguments, and the checks that are quick enough to make before torch loads."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.settings.config import load_settings
from glyphsmith.core.settings.recipes import with_recipe
from glyphsmith.evaluation.summary import Summary
from glyphsmith.learning.runs.request import Request
from glyphsmith.learning.runs.run_folder import RunFolder


def train(
    data: PathLike | Iterable[PathLike] = (),
    out: PathLike | None = None,
    *,
    valid: PathLike | Iterable[PathLike] = (),
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    recipe: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    devices: int | None = None,
    progress: bool = True,
) -> Summary:
    """Train on labelled crops, and write model.onnx, a report and a summary to the folder `out`.

    >>> summary = train("crops", "run", time="120s")
    >>> summary.model, summary.after.accuracy
    (PosixPath('run/model.onnx'), 0.97)

    `time` is in seconds, or a duration such as "5m". `base` is "none", "mini", "ppocr-v6-small", "resnet18"
    or a path. The named arguments win over `settings`, which win over the `config` file and then the `recipe`;
    what is left open is derived from the data. `resume` goes on with the run in `out`, if there is one.
    `devices` is how many processes train on this machine. Without `progress`, only warnings are printed.
    """
    if out is None:
        raise RefusedError("No run folder was given. Name one with `out`.")
    named = {
        "data": as_paths(data) or None,
        "valid": as_paths(valid) or None,
        "time": time,
        "steps": steps,
        "seed": seed,
        "recipe": recipe,
        "base": None if base is None else str(base),
    }
    overrides = {**(settings or {}), **{key: value for key, value in named.items() if value is not None}}
    config = None if config is None else Path(config)
    chosen = load_settings(config, overrides)
    if not chosen.data and not resume:
        raise RefusedError("No data was given. Name a folder, a file or a glob of labelled crops.")
    if resume and overwrite:
        raise RefusedError("--resume goes on with a run, and --overwrite replaces it. Choose one.")
    if devices is not None and (devices < 1 or (devices > 1 and int(os.environ.get("WORLD_SIZE", 1)) > 1)):
        raise RefusedError(
            f"--devices cannot be {devices}. Give 1 or more; under torchrun, use --nproc-per-node instead."
        )
    if not resume:
        with_recipe(chosen)
    if is_leader():
        RunFolder(Path(out)).check_free(overwrite or resume)
    require_training()

    from glyphsmith.learning.runs.launching import launch

    started = devices if devices and devices > 1 else 0
    return launch(
        Request(
            settings=chosen,
            config=config,
            out=Path(out),
            resume=resume,
            overwrite=overwrite,
            progress=progress,
            devices=started,
        )
    )


def is_leader() -> bool:
    """False in all of torchrun's processes but the first."""
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK", "0") == "0"
