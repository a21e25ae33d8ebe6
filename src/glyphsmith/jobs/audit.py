"""`glyphsmith.audit`: the labels that are most likely wrong."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.outputs import OutputFiles, is_page
from glyphsmith.core.settings.config import load_settings
from glyphsmith.evaluation.summary import Audit


def audit(
    data: PathLike | Iterable[PathLike],
    *,
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    page: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Audit:
    """Rank all samples, the most suspect label first, and write their pictures to the HTML file `page`.

    >>> audit("crops", time="120s").suspects[0]
    Suspect(file='crops/17.png', label='AB 1284', text='AB 1234', score=11.3)

    Each is judged by a model that was trained without it, so memorising cannot hide a wrong label.
    `time` and `steps` are for all those models together. The other arguments are as for `train`.
    """
    named = {"data": as_paths(data), "time": time, "steps": steps, "seed": seed, "base": base and str(base)}
    chosen = load_settings(
        None, {**(settings or {}), **{key: value for key, value in named.items() if value is not None}}
    )
    if not chosen.data or chosen.valid or chosen.shares:
        raise RefusedError("An audit takes labelled data, and no `valid` or `shares`. Name every set as DATA.")
    outputs = OutputFiles("audit")
    if page is not None:
        outputs.claim(Path(page), is_page)
    require_training()

    from glyphsmith.jobs.cross_fitting import run_audit

    return run_audit(chosen, None if page is None else Path(page), outputs, progress)
