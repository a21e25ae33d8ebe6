"""`glyphsmith.demo`: the whole job, on made-up serial numbers that need only the font that comes with Pillow."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from glyphsmith.core.files import PathLike
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.outputs import OutputFiles, Outputs, is_predictions
from glyphsmith.core.settings.config import load_settings
from glyphsmith.formats import LABELS_FILE, WHOLE_LABELS_FILE
from glyphsmith.formats.writers.labels import label_rows, whole_label_rows
from glyphsmith.jobs.evaluate import Evaluation, evaluate
from glyphsmith.jobs.train import train
from glyphsmith.synth.fonts import Font, FontPicker
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import scenes_of, whole_files
from glyphsmith.synth.texts import from_pattern
from glyphsmith.training.runs.run_folder import RunFolder

PREDICTIONS_FILE = "predictions.jsonl"
# Marks a demo's folder that has no record of its files.
_MARKER = ".glyphsmith-demo"
_DEFAULT_STEPS, _DEFAULT_WHOLE_STEPS = 150, 300
_LETTERS = list("ABCEFHKLMNPRTXZ")
_PATTERN = f"[{''.join(_LETTERS)}]{{2}}-[0-9]{{3,4}}"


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


def _serial(rng: np.random.Generator) -> str:
    return f"{''.join(rng.choice(_LETTERS, 2))}{rng.choice(['-', ' '])}{rng.integers(100, 100_000)}"


def _crop(text: str, rng: np.random.Generator) -> Image.Image:
    font = ImageFont.load_default(size=int(rng.integers(24, 32)))
    paper, ink = tuple(rng.integers(160, 256, 3).tolist()), tuple(rng.integers(0, 90, 3).tolist())
    image = Image.new("RGB", (round(font.getlength(text) + rng.integers(14, 30)), 44), paper)
    pen = ImageDraw.Draw(image)
    pen.text((image.width / 2, 22 + rng.uniform(-2, 2)), text, ink, font, anchor="mm", stroke_width=rng.uniform(0, 0.7))
    ends = [(0, int(rng.integers(44))), (image.width, int(rng.integers(44)))]
    pen.line(ends, tuple(rng.integers(90, 200, 3).tolist()))
    image = image.rotate(rng.uniform(-3, 3), Image.Resampling.BICUBIC, fillcolor=paper)
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1))))
    return Image.fromarray((blurred + rng.normal(0, 6, blurred.shape)).clip(0, 255).astype(np.uint8))


def serial_files(folder: Path, count: int, seed: int) -> dict[Path, bytes]:
    """The content of the images and of their labels.tsv."""
    rng = np.random.default_rng(seed)
    labels = {folder / f"{index:04}.png": _serial(rng) for index in range(count)}
    files = {}
    for path, label in labels.items():
        content = io.BytesIO()
        _crop(label, rng).save(content, "PNG")
        files[path] = content.getvalue()
    files[folder / LABELS_FILE] = label_rows([(path.name, label) for path, label in labels.items()]).encode()
    return files


def serial_scene_files(folder: Path, count: int, seed: int) -> dict[Path, bytes]:
    """The content of the images and of their labels.jsonl. The numbers are on stickers, among other words."""
    numbers = Renderer(
        from_pattern(_PATTERN), FontPicker([Font()]), ["print"], ("line",) * 3 + ("rotated",), 36, seed=seed
    )
    scenes = replace(scenes_of(numbers, (480, 360)), heights=(20, 36), panel_share=1)
    rendered = list(whole_files(scenes.render, count))
    labels = whole_label_rows((name, page) for name, _, page in rendered)
    return {folder / name: content for name, content, _ in rendered} | {folder / WHOLE_LABELS_FILE: labels.encode()}
