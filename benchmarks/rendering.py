"""Word crops rendered in a second on one core, for each style: python benchmarks/rendering.py"""

import time

import cv2

from glyphsmith.synth.renderer import STYLES, SynthOptions, make_renderer

CROPS = 1000


def crops_per_second(style: str | None, *, for_training: bool) -> float:
    pattern = r"\d{4,8}" if style == "seven-segment" else "[A-Za-z][a-z]{3,7}"
    options = SynthOptions(pattern=pattern, styles=[style] if style else [])
    renderer = make_renderer(
        options, height=32 if for_training else 48, colour="grey" if for_training else "rgb", seed=0
    )
    # Each font draws a glyph once, when it is first needed. That cost does not grow with the count.
    for number in range(CROPS):
        renderer.render(CROPS + number)
    started = time.perf_counter()
    for number in range(CROPS):
        renderer.render(number)
    return CROPS / (time.perf_counter() - started)


def main() -> None:
    cv2.setNumThreads(1)
    print("| Style | Grey, 32 high | Colour, 48 high |\n|---|---|---|")
    for style in [*STYLES, None]:
        rates = (f"{crops_per_second(style, for_training=small):,.0f}" for small in (True, False))
        print(f"| {style or 'the default mix'} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
