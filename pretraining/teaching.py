"""Let a teacher label the sources that have no labels: photographs of packages, streets and barcodes, and receipts.

python -m pretraining.teaching my-medium/medium.onnx

A text is kept if the teacher is sure of it, and reads it alike in another cut. The recognisers then learn these
model-labelled lines from worse copies of them, and the detector learns their places.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.messages import ImageError, log
from glyphsmith.document.given import page_of
from glyphsmith.document.multipage import Document
from glyphsmith.document.page import Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import cut_level, resized
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from pretraining.cutting import STORED_HEIGHTS, grey, page_row
from pretraining.sources import Row, Source, packed, sources, write_rows

_MOST_IMAGES, _MOST_PIXELS = 450, 1_500_000
# For each character: to keep its text, and to believe that it is text at all.
_SURE, _IS_TEXT = 0.97, 0.8
_FEWEST_CHARACTERS, _MOST_COPIES = 3, 4
_OTHER_CUT, _MARGINS = (0.1, 0.1), (0.25, 0.12)


def _images(source: Source) -> Iterator[tuple[Path, Pixels]]:
    """A PDF that shows text of its own is no scan."""
    files = source.paths()
    for file in tracked(some := files[:: -(-len(files) // _MOST_IMAGES)], len(some), "images"):
        with suppress(ImageError), Document(file) as document:
            if not (scan := document.scan(1)).words:
                yield file, resized(scan.pixels, min(1, (_MOST_PIXELS / scan.pixels[..., 0].size) ** 0.5))


def _is_above(region: Region, least: float) -> bool:
    return bool(region.evidence.confidence >= least ** len(region.text))


def label(source: Source, teacher: ModelFile) -> None:
    whole, again = Pipeline.of(teacher, whole=True), Pipeline.of_regions(teacher)
    lines, pages, copies = list[Row](), list[Row](), Counter[str]()
    for file, pixels in _images(source):
        (read,) = whole.read([page_of(pixels)])
        texts = [own for own in read.regions if len(own.text) >= _FEWEST_CHARACTERS and _is_above(own, _IS_TEXT)]
        sure = [own for own in texts if _is_above(own, _SURE)]
        cuts = [Region.at(own.rectangle.widened(*_OTHER_CUT)) for own in sure]
        for first, second in zip(sure, again.read([page_of(pixels, regions=cuts)])[0].regions, strict=True):
            if first.text == second.text.strip() and copies[first.text] < _MOST_COPIES:
                copies[first.text] += 1
                line = grey(cut_level(pixels, first.rectangle.widened(*_MARGINS), height := STORED_HEIGHTS["print"]))
                lines.append({"image": packed(line, height), "text": first.text, "page": file.name})
        # What it can hardly read may be text all the same.
        doubtful = [own.rectangle for own in read.regions if own not in texts and len(own.text) > 0]
        shown = pixels if pixels.shape[2] == 3 else grey(pixels)
        pages.append(page_row(file.name, shown, [own.rectangle for own in texts], doubtful))
    write_rows(source.lines, lines)
    write_rows(source.pages, pages)
    log.info("%s: %d lines of %d images.", source.repository, len(lines), len(pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("teacher")
    teacher = ModelFile(parser.parse_args().teacher)
    with showing_messages(True):
        for source in sources("unlabelled"):
            if not source.pages.exists():
                source.check_out()
                label(source, teacher)


if __name__ == "__main__":
    main()
