"""The text inside a box that a person drew. People draw round a plate or a counter, loosely and often upright."""

import math

import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, inverted, looking_at, view
from glyphsmith.modelfile.spec import SIDE_STEP, DetectorGraph
from glyphsmith.pipeline.detection.cells import detections_in
from glyphsmith.pipeline.detection.search import STRIP_HEIGHT, maps_of

# In the detector's pixels, so that it sees a text that fills the box, and one of a quarter of its height.
_BOX_HEIGHT = 32
# Shares: of a detection that lies in the box, of the largest one's height, and of the box's length.
_INSIDE, _LIKE_LARGEST, _LEAST_FILLED = 0.6, 0.6, 0.4
_MOST_TILT = math.radians(55)
# In its heights. A longer box is a rule, or a slip.
_LONGEST = 200


def text_in(drawn: Rectangle, pixels: Pixels, graph: DetectorGraph) -> Rectangle | None:
    """It runs the way that the box does, and holds all its rows."""
    if drawn.length >= _LONGEST * drawn.height:
        return None
    scale = _BOX_HEIGHT / drawn.height
    size = SIDE_STEP * math.ceil(drawn.length * scale / SIDE_STEP + 1), STRIP_HEIGHT
    matrix = looking_at(drawn.x, drawn.y, drawn.angle, scale, size)
    box, seen = drawn.moved(matrix), detections_in(maps_of(graph, view(pixels, matrix, size)))
    found = [own.rectangle.unbent() for own in seen if own.score > 0]
    found = [own.upside_down() if math.cos(own.angle) < 0 else own for own in found]
    found = [own for own in found if abs(own.angle) < _MOST_TILT and own.shared_area(box) >= _INSIDE * own.area]
    if not found:
        return None
    largest = max(found, key=lambda own: own.area)
    rows = [own.corners() for own in found if own.height >= _LIKE_LARGEST * largest.height]
    text = largest.around(np.concatenate(rows))
    return text.moved(inverted(matrix)) if text.length >= _LEAST_FILLED * box.length else None


def to_ends_of(drawn: Rectangle, text: Rectangle) -> Rectangle:
    """The text's rectangle, as long as the drawn box has room for."""
    tilt, along = text.angle - drawn.angle, drawn.local(np.array([(text.x, text.y)]))[0, 0]
    reach = max(drawn.length / 4, (drawn.length - text.height * abs(math.sin(tilt))) / 2)
    return text.between(*(float(side * reach - along) / math.cos(tilt) for side in (-1, 1)))
