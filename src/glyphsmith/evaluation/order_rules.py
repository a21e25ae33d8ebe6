"""Choosing the rules of reading order that the labelled pages keep to."""

from collections.abc import Sequence
from itertools import product
from typing import get_args

from rapidfuzz.distance import Indel

from glyphsmith.document.page import Page
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import OrderRules
from glyphsmith.pipeline.detection.order import reading_order

_MOST_LINES, _MOST_PAGES = 2000, 40
# Labels have slips of their own, which one rule or another suits by chance.
_LEAST_GAIN = 0.15


def rules_for(images: Sequence[Page], is_right_to_left: bool) -> OrderRules:
    """Those that misplace the fewest characters. A usual rule stays unless another does clearly better."""
    pages, lines = [], 0
    several = [image for image in images if len(image.texts) > 1]
    for image in several[:: len(several) // _MOST_PAGES + 1]:
        boxes = [(Rectangle.of(box.points), box.text) for box in image.regions if box.points and box.text]
        if lines < _MOST_LINES:
            pages.append(([rectangle for rectangle, _ in boxes], [text for _, text in boxes]))
            lines += len(boxes)

    def misplaced(rules: OrderRules) -> int:
        total = 0
        for rectangles, texts in pages:
            order = reading_order(rectangles, texts, is_right_to_left, rules)
            moves = Indel.editops(list(range(len(texts))), order)
            total += sum(len(texts[move.src_pos]) for move in moves if move.tag == "delete")
        return total

    def cost(rules: OrderRules) -> float:
        return misplaced(rules) * (1 + _LEAST_GAIN) ** len(rules.model_dump(exclude_defaults=True))

    fields = OrderRules.model_fields
    choices = product(*(get_args(field.annotation) for field in fields.values()))
    return min((OrderRules(**dict(zip(fields, choice, strict=True))) for choice in choices), key=cost)
