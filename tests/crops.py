"""Crops for tests, drawn with the font that comes with Pillow."""

import json
import shutil

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glyphsmith.media.rectangles import Rectangle


def draw(text, size=None, seed=0):
    """Dark text on a light ground. The grain makes each seed's file differ."""
    font = ImageFont.load_default(size=24)
    image = Image.new("L", (round(font.getlength(text)) + 12, 32), 230)
    ImageDraw.Draw(image).text((6, 16), text, 20, font, anchor="lm")
    pixels = np.asarray(image.resize(size or image.size))
    return Image.fromarray(pixels + np.random.default_rng(seed).integers(0, 8, pixels.shape, dtype=np.uint8))


def write_set(folder, labels, drawn=None):
    """A folder with labels.tsv. `drawn` gives each crop's own text or image, where that is not its label."""
    folder.mkdir(parents=True)
    for index, picture in enumerate(drawn or labels):
        (draw(picture, seed=index) if isinstance(picture, str) else picture).save(folder / f"{index:03}.png")
    rows = "".join(f"{index:03}.png\t{label}\n" for index, label in enumerate(labels))
    (folder / "labels.tsv").write_text(rows, encoding="utf-8")
    return folder


def photograph(text, size=(640, 480), seed=0):
    """The text, small, among patches of every size."""
    rng = np.random.default_rng(seed)
    scales = (Image.fromarray(rng.integers(0, 256, (cells, cells), dtype=np.uint8)) for cells in (4, 16, 64))
    image = Image.fromarray(np.mean([own.resize(size) for own in scales], axis=0).astype(np.uint8))
    image.paste(draw(text), (int(rng.integers(size[0] - 100)), int(rng.integers(size[1] - 40))))
    return image


def random_labels(count, characters="0123456789", length=4, seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(characters), length)) for _ in range(count)]


def images_of(folder):
    return sorted(folder.glob("*.png"))


def scene(texts, size=(320, 240), type_size=24):
    """Dark texts on a light ground. Each comes with its centre and its clockwise angle in degrees."""
    image, font = Image.new("L", size, 225), ImageFont.load_default(size=type_size)
    for text, (x, y, degrees) in texts:
        side = round(font.getlength(text)) + 2 * type_size
        ink = Image.new("L", (side, side))
        ImageDraw.Draw(ink).text((side / 2, side / 2), text, 255, font, anchor="mm")
        image.paste(25, (round(x - side / 2), round(y - side / 2)), ink.rotate(-degrees, Image.Resampling.BICUBIC))
    return image


def write_scenes(folder, count, seed=0, with_texts=True):
    """A wanted number, always towards the top left, and a word that is not wanted."""
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), []
    for index in range(count):
        number, (x, y) = str(rng.integers(1000, 9999)), rng.uniform((50, 30), (90, 60))
        word = rng.choice(["Harbour", "market", "garden"]), (rng.uniform(60, 180), rng.uniform(110, 160), 0)
        scene([(number, (x, y, 0)), word], size=(240, 180)).save(folder / f"{index}.png")
        region = {"points": Rectangle(x, y, 60, 22, 0).corners().tolist()} | ({"text": number} if with_texts else {})
        rows.append(json.dumps({"file": f"{index}.png", "regions": [region]}) + "\n")
    (folder / "labels.jsonl").write_text("".join(rows))
    return folder


SENTENCES = [
    "The harbour market opens at seven",
    "and the garden closes after dark",
    "Fresh bread is sold near the bridge",
    "where the old mill used to stand",
    "Boats leave when the tide is high",
    "and return before the evening bell",
]


def page_of(lines=SENTENCES[:3], size=(400, 130), left=20):
    """Lines of print, one beneath the other."""
    image = Image.new("L", size, 255)
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((left, 36 + 32 * row), line, 0, ImageFont.load_default(size=20), anchor="ls")
    return image


def without_boxes(scenes, folder, keep=0, relabel=None):
    """A copy in which only the first images keep their boxes. `relabel` gives some images other texts, by number."""
    shutil.copytree(scenes, folder)
    rows = list(map(json.loads, (scenes / "labels.jsonl").read_text().splitlines()))
    for number, row in list(enumerate(rows))[keep:]:
        row["regions"] = [{"text": (relabel or {}).get(number, row["regions"][0]["text"])}]
    (folder / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder
