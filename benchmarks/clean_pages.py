"""Set a text as clean pages of one to three columns, with none of the product's code, for reading with no training.

    python benchmarks/clean_pages.py LICENSE clean FONT...

The pages are A4, at 150 to 300 dots an inch, in type of 9 to 12 points. Every other one has a heading.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

_A4_INCHES, _MARGIN_INCHES = (8.27, 11.69), 0.9


def lines_of(paragraphs: Iterator[list[str]], font: ImageFont.FreeTypeFont, width: float) -> Iterator[list[str]]:
    """An empty line follows each paragraph. A word that is wider than the column is left out."""
    for words in paragraphs:
        line: list[str] = []
        for word in words:
            if font.getlength(word) > width:
                continue
            if line and font.getlength(" ".join([*line, word])) > width:
                yield line
                line = []
            line.append(word)
        yield line
        yield []


def page(paragraphs: Iterator[list[str]], font_file: Path, number: int) -> tuple[Image.Image, list[str]]:
    rng, columns = Random(number), number % 3 + 1
    dpi = rng.choice((150, 200, 300))
    em, margin = rng.uniform(9, 12) * dpi / 72, _MARGIN_INCHES * dpi
    image = Image.new("L", (round(_A4_INCHES[0] * dpi), round(_A4_INCHES[1] * dpi)), 255)
    pen, font, top, texts = ImageDraw.Draw(image), ImageFont.truetype(font_file, em), margin, []
    if number % 2:
        large = ImageFont.truetype(font_file, 1.7 * em)
        texts.append(" ".join(next(lines_of(paragraphs, large, 0.7 * image.width))))
        pen.text((image.width / 2, top), texts[0], 0, large, "ma")
        top += 4 * em
    gutter, leading, is_justified = rng.uniform(1.5, 3) * em, rng.uniform(1.2, 1.5) * em, rng.random() < 0.5
    width = (image.width - 2 * margin + gutter) / columns - gutter
    lines = lines_of(paragraphs, font, width)
    for column in range(columns):
        for row in range(int((image.height - margin - top) / leading)):
            if not (words := next(lines)):
                continue
            x, space = margin + column * (width + gutter), font.getlength(" ")
            spread = (width - sum(map(font.getlength, words))) / max(1, len(words) - 1)
            for word in words:
                pen.text((x, top + row * leading), word, 0, font)
                x += font.getlength(word) + (spread if is_justified and spread < 3 * space else space)
            texts.append(" ".join(words))
    return image, texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("fonts", metavar="FONT", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=12)
    options = parser.parse_args()
    paragraphs = cycle(filter(None, map(str.split, options.text.read_text(encoding="utf-8").split("\n\n"))))
    options.out.mkdir(parents=True, exist_ok=True)
    with (options.out / "labels.jsonl").open("w", encoding="utf-8") as labels:
        for number in range(options.count):
            image, texts = page(paragraphs, options.fonts[number % len(options.fonts)], number)
            image.save(options.out / f"{number:02}.png")
            print(json.dumps({"file": f"{number:02}.png", "regions": [{"text": text} for text in texts]}), file=labels)


if __name__ == "__main__":
    main()
