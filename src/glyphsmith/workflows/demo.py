"""`glyphsmith.demo`: the whole job, on crops that it draws itself."""

from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike, write_whole
from glyphsmith.reports.evaluation import Evaluation, evaluate
from glyphsmith.settings.config import load_settings
from glyphsmith.synth.serials import write_serials
from glyphsmith.workflows.extras import require_training
from glyphsmith.workflows.train import train

PREDICTIONS_FILE = "predictions.jsonl"
# Marks a folder whose content the demo made, and may therefore make again.
_MARKER = ".glyphsmith-demo"
_DEFAULT_STEPS = 150


def demo(
    out: PathLike = "demo", *, time: float | str | None = None, steps: int | None = None, progress: bool = True
) -> Evaluation:
    """Draw serial numbers into OUT/train and OUT/test, train OUT/run on the first, and score it on the second.

    >>> demo().pooled.accuracy
    1.0
    """
    folder = Path(out)
    if folder.exists() and not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise RefusedError(f"{folder} already holds something other than the demo. Give another folder with --out.")
    # Steps, not seconds, so that a slow machine ends with as good a model.
    steps = _DEFAULT_STEPS if time is None and steps is None else steps
    load_settings(None, {"time": time, "steps": steps})  # Refuses a bad budget before anything is written.
    require_training()
    write_whole(folder / _MARKER, "")
    write_serials(folder / "train", 1200, seed=0)
    write_serials(folder / "test", 200, seed=1)
    summary = train(folder / "train", folder / "run", time=time, steps=steps, overwrite=True, progress=progress)
    return evaluate(summary.model, folder / "test", predictions=folder / PREDICTIONS_FILE)
