"""Crops and scenes of made-up serial numbers for the demo. They need only the font that comes with Pillow."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from glyphsmith.formats.parsers.json_labels import WHOLE_LABELS_FILE
from glyphsmith.formats.parsers.list_layout import LABELS_FILE
from glyphsmith.formats.writers.labels import whole_label_rows
from glyphsmith.synth.fonts import Font, FontPicker
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.texts import from_pattern
from glyphsmith.synth.whole import scenes_of, whole_files

_LETTERS = list("ABCEFHKLMNPRTXZ")
_PATTERN = f"[{''.join(_LETTERS)}]{{2}}-[0-9]{{3,4}}"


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
    files[folder / LABELS_FILE] = "".join(f"{path.name}\t{label}\n" for path, label in labels.items()).encode()
    return files


def serial_scene_files(folder: Path, count: int, seed: int) -> dict[Path, bytes]:
    """The content of the images and of their labels.jsonl. The numbers are on stickers, among other words."""
    numbers = Renderer(
        from_pattern(_PATTERN), FontPicker([Font()]), ["print"], ("line",) * 3 + ("rotated",), 36, seed=seed
    )
    scenes = replace(scenes_of(numbers, (480, 360)), heights=(20, 36), panel_share=1)
    rendered = list(whole_files(scenes, count))
    labels = whole_label_rows((name, page) for name, _, page in rendered)
    return {folder / name: content for name, content, _ in rendered} | {folder / WHOLE_LABELS_FILE: labels.encode()}
