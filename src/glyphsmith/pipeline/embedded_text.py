"""The stages for a page of a document: the lines that a PDF holds as text are taken as they are, and not read."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from unicodedata import bidirectional

import cv2
import numpy as np

from glyphsmith.core.page_formats import ASCENT
from glyphsmith.document.page import Character, Region
from glyphsmith.media.rectangles import Rectangle, covered_share
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.detection.order import reading_order
from glyphsmith.pipeline.stages import PageBatch
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import Direction, to_logical

_Word = tuple[str, Rectangle]
# In font sizes: how far a line's baseline may vary, and the narrowest and the widest of its spaces.
_MOST_STEP, _NARROWEST_SPACE, _WIDEST_SPACE = 0.5, 0.2, 1.6
# Lines of running text are at least so many times as wide as high.
_LINE_ASPECT = 10
_MOST_STRETCH = 4
_MIRRORED, _UNTURNED = str.maketrans("()[]{}", ")(][}{"), str.maketrans(")]}", "([{")
# A closing bracket that starts a word, or an opening one that ends it.
_FACING_AWAY = re.compile(r"(?<!\S)[)\]}](?=\w)|(?<=\S)[(\[{](?![^\s.,:;!?\u060c])")


def extract(batch: PageBatch) -> None:
    """It leaves to the model the page as a viewer shows it, without those lines."""
    spec = batch.spec
    for state in batch.states:
        if not (scan := state.scan):
            continue
        if scan.words and scan.without_words is not None and _wants_all_text(spec):
            rows = list(_rows([(word.text, word.rectangle) for word in scan.words]))
            visuals = [" ".join(text for text, _ in words) for _, words in rows]
            usual, lines = "visual" if spec.direction == "visual" else _direction_of(visuals), []
            for visual, (rectangle, words) in zip(visuals, rows, strict=True):
                text = _as_typed(visual, _direction_of([visual]) if usual == "ltr" else usual)
                line = replace(Region.at(rectangle), text=text)
                lines.append(_in_detail(line, words, usual) if batch.options.characters else line)
            state.embedded_lines = lines
            state.pixels, state.is_blank = scan.without_words, not np.ptp(scan.without_words)
            state.page.is_right_to_left = usual == "rtl"
        # A model with a detector of its own has learned from the pixels as they are stored.
        elif scan.dpi and not spec.detector and 1.2 * min(scan.dpi) < max(scan.dpi) < _MOST_STRETCH * min(scan.dpi):
            across, down = state.stretch = max(scan.dpi) / scan.dpi[0], max(scan.dpi) / scan.dpi[1]
            state.pixels = np.atleast_3d(np.asarray(cv2.resize(scan.pixels, None, fx=across, fy=down), np.uint8))


def merge(batch: PageBatch) -> None:
    """Those lines and the ones that were read, in reading order."""
    for state in batch.states:
        if not (lines := state.embedded_lines):
            continue
        page, places = state.page, np.array([line.rectangle[:5] for line in lines])
        # Visible text may lie on a scan of the same words.
        read = [region for region in page.regions if covered_share(region.rectangle, places) < 0.5]
        both = [*read, *lines]
        rectangles, texts = [region.rectangle for region in both], [region.text for region in both]
        order = reading_order(rectangles, texts, page.is_right_to_left, batch.detector_spec.order, state.pixels)
        page.regions = [both[at] for at in order]
        if not read:
            page.confidence, page.reasons = 1.0, ()


def _in_detail(line: Region, words: list[_Word], direction: Direction) -> Region:
    """With characters, words and a baseline. The given `words` run from left to right, as do their letters."""
    rectangle, characters = line.rectangle, list[Character]()
    for text, word in words:
        start = rectangle.local(np.array(word[:2]))[0] - word.length / 2
        for at, char in enumerate(" " + text if characters else text, -bool(characters)):
            along = start + word.length * (at + 0.5) / len(text)
            characters.append(Character(char, 1.0, min(max(float(along / rectangle.length + 0.5), 0.0), 1.0)))
    left, children = words[::-1] if direction == "rtl" else words.copy(), []
    for text in line.text.split(" "):
        own = next((word for word in left if _letters(word[0]) == _letters(text)), left[0])
        left.remove(own)
        children.append(Region(text, points=Region.at(own[1]).points))
    baseline = tuple((x, y) for x, y in rectangle.path((ASCENT - 0.5) * rectangle.height).round(1).tolist())
    return replace(line, characters=tuple(characters), children=tuple(children), baseline=baseline)


def _wants_all_text(spec: ModelSpec) -> bool:
    """A constraint, or a detector that was trained on something other than running text, picks some texts out."""
    reads_lines = not spec.detector or bool(spec.shapes and spec.shapes.aspects[1] >= _LINE_ASPECT)
    return spec.reads_text and reads_lines and not spec.constraint


def _as_typed(visual: str, direction: Direction) -> str:
    text = normalise(to_logical(visual, direction))
    if direction != "rtl" or text == visual:
        return text
    # Some fonts say which bracket was typed, and others which shape it has among right-to-left letters.
    return _FACING_AWAY.sub(lambda bracket: bracket[0].translate(_MIRRORED), text)


def _letters(word: str) -> list[str]:
    """Whichever way it runs."""
    return sorted(normalise(word).translate(_UNTURNED))


def _direction_of(visuals: list[str]) -> Direction:
    classes = [bidirectional(char) for visual in visuals for char in visual]
    return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"


def _rows(words: list[_Word]) -> Iterator[tuple[Rectangle, list[_Word]]]:
    """Words that follow each other on one baseline, parted at wide gaps."""
    runs = [[words[0]]]
    for word in words[1:]:
        last, own = runs[-1][-1][1], word[1]
        sizes = sorted((last.height, own.height))
        is_level = abs(last.local(np.array(own[:2]))[1]) < _MOST_STEP * sizes[1] and sizes[1] < 2 * sizes[0]
        if is_level and math.cos(own.angle - last.angle) > 0.999:
            runs[-1].append(word)
        else:
            runs.append([word])
    for run in runs:
        frame = run[0][1]
        middles = frame.local(np.array([place[:2] for _, place in run]))[:, 0]
        rows: list[list[_Word]] = []
        end = -math.inf
        for at in np.argsort(middles, kind="stable"):
            place = run[at][1]
            if middles[at] - place.length / 2 - end > _WIDEST_SPACE * place.height:
                rows.append([])
            rows[-1].append(run[at])
            end = max(end, middles[at] + place.length / 2)
        for row in rows:
            yield frame.around(np.concatenate([place.corners() for _, place in row])), _with_signs_attached(row)


def _with_signs_attached(row: list[_Word]) -> list[_Word]:
    """Where directions meet, PDFium can put a space on the wrong side of a bracket or a comma."""
    if not any(bidirectional(char) in ("R", "AL") for text, _ in row for char in text):
        return row
    words = row[:1]
    for text, place in row[1:]:
        last_text, last = words[-1]
        gap = last.local(np.array(place[:2]))[0] - (last.length + place.length) / 2
        if gap < _NARROWEST_SPACE * place.height and not all(re.search(r"\w", own) for own in (last_text, text)):
            words[-1] = last_text + text, last.around(np.concatenate([last.corners(), place.corners()]))
        else:
            words.append((text, place))
    return words
