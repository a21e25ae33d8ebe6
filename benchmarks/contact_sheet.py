"""Draw a row of crops for each style and layout: python benchmarks/contact_sheet.py OUT.jpg [FONT_FOLDER]..."""

import sys
from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw

from glyphsmith.synth.renderer import STYLES, SynthOptions, make_renderer
from glyphsmith.synth.typesetting import LAYOUTS

WIDTH, HEIGHT, GAP, CAPTION = 1000, 44, 4, 120
WORDS = "Harbour|Market|OPEN|Library|garden|EXIT|Bakery|STATION|north|Hotel"
LINES = "(the old|a small|in the|near our) (harbour|market|garden|library)( of Lyon| today| again)?"
PATTERNS = {
    "print": LINES,
    "old-print": LINES,
    "handwriting": LINES,
    "receipt": r"(TOTAL|Milk|Bread|VAT) \d{1,2}\.\d\d",
    "seven-segment": r"\d{3,5}(\.\d)?",
    "dot-matrix": r"LOT \d{3}|EXP \d\d/\d\d|Gate \d",
    "plate": r"[A-Z]{2,3} \d{3,4}",
    "code": "[a-z2-9]{5}",
}


def main() -> None:
    rows = [(style, style, "line") for style in STYLES]
    rows += [(layout, "plate" if layout == "two-row" else "sign", layout) for layout in LAYOUTS[1:]]
    sheet = Image.new("RGB", (WIDTH, len(rows) * (HEIGHT + GAP)), "white")
    for index, (name, style, layout) in enumerate(rows):
        options = SynthOptions(
            pattern=PATTERNS.get(style, WORDS), fonts=list(map(Path, sys.argv[2:])), styles=[style], layouts=[layout]
        )
        renderer = make_renderer(options, height=HEIGHT, colour="rgb", seed=index)
        x, y = CAPTION, index * (HEIGHT + GAP)
        ImageDraw.Draw(sheet).text((6, y + HEIGHT / 2), name, "black", anchor="lm", font_size=15)
        for number in count():
            crop = Image.fromarray(renderer.render(number).pixels)
            if x + crop.width > WIDTH:
                break
            sheet.paste(crop, (x, y))
            x += crop.width + GAP
    sheet.save(sys.argv[1], quality=88)


if __name__ == "__main__":
    main()
