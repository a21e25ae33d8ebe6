"""The pictures of a report, as data URLs, and the cards that show them."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL import Image

from glyphsmith.core.messages import ImageError
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.predictions import Marked, Prediction, differences
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.rectangles import looking_at, resized, transformed, view
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding import StepsDecoder, decoder_for
from glyphsmith.text.metrics import ScoringProtocol

_LARGEST = (1200, 96)
_AROUND_BOXES, _LABELLED, _DETECTED = (420, 240), (0, 200, 80), (255, 120, 0)
_WHOLE, _MOST_BOLD = (420, 560), 10
_MOST_MAPS, _MOST_CHARACTERS = 24, 160
_HIGHLIGHT = np.array([255, 90, 0])


@dataclass(frozen=True)
class Card:
    """A picture, with texts under their headings. The picture is None if the image has gone."""

    picture: str | None
    texts: dict[str, Marked]
    note: str


def prediction_card(protocol: ScoringProtocol, root: str, whole: bool, row: Prediction, note: str = "") -> Card:
    """Names are shown from the folder `root` on. The `note` is by default the confidence."""
    page, (label, text) = row.page, differences(row.label, row.text or "", protocol)
    note = note or (f"confidence {row.confidence:.1%}" if row.read else "not detected")
    line = f", line {page.line} of {page.listed_in.removeprefix(root)}" if page.line else ""
    picture = _picture(page, partial(_around_boxes, row) if whole else _data_url)
    return Card(picture, {"Label": label, "Read": text}, f"{note} · {page.name.removeprefix(root)}{line}")


def shared_root(predictions: Iterable[Prediction]) -> str:
    """The part of their paths that tells nothing: all that they share, but for its last folder."""
    names = {name for row in predictions for name in (row.page.name, row.page.listed_in)}
    shared = os.path.commonprefix(list(names))  # noqa: RUF071 - Some names are absolute, and some are not paths.
    return re.sub(r"[^/\\]*[/\\]?[^/\\]*$", "", shared, count=1)


def alignment_card(page: Page) -> Card:
    """The boxes that were found for a page's texts, and the texts that have none."""
    boxes = [box for box in page.regions if box.points and not box.ignored]
    listed = {"Found": " | ".join(box.text for box in boxes if box.text), "Not found": " | ".join(page.unaligned)}
    texts = {
        heading: [(text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…", False)]
        for heading, text in listed.items()
        if text
    }
    return Card(_picture(page, partial(_with_boxes, boxes)), texts, page.name)


def _picture(page: Page, draw: Callable[[Pixels], str]) -> str | None:
    try:
        return draw(page.load())
    except ImageError:
        return None


def _around_boxes(prediction: Prediction, image: Pixels) -> str:
    """Its boxes with their surroundings, or without any the whole image."""
    sides = (prediction.labelled, _LABELLED), (prediction.read, _DETECTED)
    boxes = [(np.array(region.points), colour) for region, colour in sides if region and region.points]
    matrix = np.eye(2, 3) * min(_AROUND_BOXES[0] / image.shape[1], _AROUND_BOXES[1] / image.shape[0])
    if boxes:
        points = np.concatenate([box for box, _ in boxes])
        (x, y), extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
        matrix = looking_at(x, y, 0, min(3.0, 0.6 * float((_AROUND_BOXES / (extent + 1)).min())), _AROUND_BOXES)
    picture = view(image, matrix, _AROUND_BOXES)
    for box, colour in boxes:
        cv2.polylines(picture, [transformed(box, matrix).round().astype(np.int32)], True, colour, 2, cv2.LINE_AA)
    return _data_url(picture, _AROUND_BOXES)


def _with_boxes(boxes: Sequence[Region], image: Pixels) -> str:
    scale = min(1.0, _WHOLE[0] / image.shape[1], _WHOLE[1] / image.shape[0])
    picture = resized(image, scale).copy()
    outlines = [(scale * np.array(box.points)).round().astype(np.int32) for box in boxes]
    cv2.polylines(picture, outlines, True, _DETECTED, 1 if len(boxes) > _MOST_BOLD else 2, cv2.LINE_AA)
    return _data_url(picture, _WHOLE)


def attention_maps(model: ModelFile, sample: Page) -> list[tuple[str, str]]:
    """Each character that was read, with the network's input tinted where it looked."""
    decoder = decoder_for(model.spec)
    if not isinstance(decoder, StepsDecoder):
        return []
    try:
        crop = model.spec.preprocessing.apply(load_grey_or_rgb(sample.image.read()))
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
