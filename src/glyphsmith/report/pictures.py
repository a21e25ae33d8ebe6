"""Pictures for a page, as data URLs."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Page
from glyphsmith.media.cutting import Point
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.media.rectangles import looking_at, resized, transformed, view
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.crop import Crop
from glyphsmith.pipeline.decoding import decoder_for
from glyphsmith.pipeline.decoding.steps import StepsDecoder

_LARGEST = (1200, 96)
_AROUND_BOXES, _LABELLED, _FOUND = (420, 240), (0, 200, 80), (255, 120, 0)
_WHOLE, _MOST_BOLD = (420, 560), 10
_MOST_MAPS = 24
_HIGHLIGHT = np.array([255, 90, 0])


def picture_of(sample: Page) -> str | None:
    try:
        return _data_url(load_image(sample.image.read()))
    except ImageError:
        return None


def picture_with_boxes(image: Pixels, labelled: Sequence[Point] | None, found: Sequence[Point] | None) -> str:
    """The boxes with their surroundings, or without any the whole image."""
    boxes = [(np.array(box), colour) for box, colour in ((labelled, _LABELLED), (found, _FOUND)) if box]
    matrix = np.eye(2, 3) * min(_AROUND_BOXES[0] / image.shape[1], _AROUND_BOXES[1] / image.shape[0])
    if boxes:
        points = np.concatenate([box for box, _ in boxes])
        (x, y), extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
        matrix = looking_at(x, y, 0, min(3.0, 0.6 * float((_AROUND_BOXES / (extent + 1)).min())), _AROUND_BOXES)
    picture = view(image, matrix, _AROUND_BOXES)
    for box, colour in boxes:
        cv2.polylines(picture, [transformed(box, matrix).round().astype(np.int32)], True, colour, 2, cv2.LINE_AA)
    return _data_url(picture, _AROUND_BOXES)


def picture_of_whole(image: Pixels, boxes: Sequence[Sequence[Point]]) -> str:
    scale = min(1.0, _WHOLE[0] / image.shape[1], _WHOLE[1] / image.shape[0])
    picture = resized(image, scale).copy()
    outlines = [(scale * np.array(box)).round().astype(np.int32) for box in boxes]
    cv2.polylines(picture, outlines, True, _FOUND, 1 if len(boxes) > _MOST_BOLD else 2, cv2.LINE_AA)
    return _data_url(picture, _WHOLE)


def attention_maps(model: ModelFile, sample: Page) -> list[tuple[str, str]]:
    """Each character that was read, with the network's input tinted where it looked."""
    decoder = decoder_for(model.spec)
    if not isinstance(decoder, StepsDecoder):
        return []
    try:
        crop = Crop.load(sample.image.read(), model.spec).pixels
    except ImageError:
        return []
    maps = []
    for char, weights in decoder.attention(model.graph(), crop)[:_MOST_MAPS]:
        heat = cv2.resize(np.nan_to_num(weights / (weights.max() or 1)), crop.shape[1::-1])[:, :, None]
        maps.append((char, _data_url((crop + 0.7 * heat * (_HIGHLIGHT - crop)).astype(np.uint8))))
    return maps


def _data_url(pixels: Pixels, largest: tuple[int, int] = _LARGEST) -> str:
    image, encoded = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail(largest)
    image.save(encoded, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
