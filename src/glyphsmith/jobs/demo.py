"""`glyphsmith.demo`: the whole job, on images that it renders itself."""

from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.core.machine import require_training
from glyphsmith.core.outputs import OutputFiles, Outputs, is_predictions
from glyphsmith.core.settings.config import load_settings
from glyphsmith.jobs.evaluate import Evaluation, evaluate
from glyphsmith.jobs.train import train
from glyphsmith.synth.serials import serial_files, serial_scene_files
from glyphsmith.training.runs.run_folder import RunFolder

PREDICTIONS_FILE = "predictions.jsonl"
# Marks a demo's folder that has no record of its files.
_MARKER = ".glyphsmith-demo"
_DEFAULT_STEPS, _DEFAULT_WHOLE_STEPS = 150, 300


def demo(
    out: PathLike = "demo",
    *,
    time: float | str | None = None,
    steps: int | None = None,
    progress: bool = True,
    whole: bool = False,
) -> Evaluation:
    """Render serial numbers into OUT/train and OUT/test, train OUT/run on the first, and score it on the second.

    >>> demo().pooled.accuracy
    1.0

    With `whole`, they stand in scenes among other words, and the model learns to detect them too.
    """
    folder = Path(out)
    outputs = Outputs(folder, "demo")
    is_unrecorded = not outputs.recorded() and (folder / _MARKER).exists()
    if folder.exists() and not (outputs.recorded() or is_unrecorded) and (folder.is_file() or any(folder.iterdir())):
        raise RefusedError(f"{folder} already holds something other than the demo. Give another folder with --out.")
    # Steps, not seconds, so that a slow machine ends with as good a model.
    if time is None and steps is None:
        steps = _DEFAULT_WHOLE_STEPS if whole else _DEFAULT_STEPS
    load_settings(None, {"time": time, "steps": steps})  # Refuses a bad budget before anything is written.
    require_training()
    render, for_training, for_test = (serial_scene_files, 200, 50) if whole else (serial_files, 1200, 200)
    files = render(folder / "train", for_training, seed=0) | render(folder / "test", for_test, seed=1)
    if is_unrecorded:
        # Another Pillow renders other bytes. The labels are always the same, unless somebody has changed them.
        there = (path for path in files if path.is_file())
        outputs.adopt(path for path in there if path.suffix == ".png" or path.read_bytes() == files[path])
    for path in files:
        outputs.claim(path)
    OutputFiles("eval").claim(folder / PREDICTIONS_FILE, is_predictions)
    RunFolder(folder / "run").check_free(overwrite=True)
    # The other kind of demo's labels would hide these.
    outputs.remove(path for path in outputs.files() if path not in files)
    outputs.write_many(files)
    summary = train(
        folder / "train", folder / "run", time=time, steps=steps, overwrite=True, progress=progress, whole=whole
    )
    return evaluate(summary.model, folder / "test", predictions=folder / PREDICTIONS_FILE, progress=progress)
