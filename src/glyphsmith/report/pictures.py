"""Pictures for a page, as data URLs."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from glyphsmith.core.errors import ImageError
from glyphsmith.data.sample import Sample
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.crop import Crop
from glyphsmith.reading.decoding import decoder_for
from glyphsmith.reading.decoding.steps import StepsDecoder

_LARGEST = (1200, 96)
_MOST_MAPS = 24
_HIGHLIGHT = np.array([255, 90, 0])


def picture_of(sample: Sample) -> str | None:
    try:
        return _data_url(load_image(sample.image.read()))
    except ImageError:
        return None


def attention_maps(model: ModelFile, sample: Sample) -> list[tuple[str, str]]:
    """Each character that was read, with the network's input tinted where it looked."""
    decoder = decoder_for(model.spec)
    if not isinstance(decoder, StepsDecoder):
        return []
    try:
        crop = Crop.load(sample.image.read(), model.spec).pixels
    except ImageError:
        return []
    maps = []
    for char, weights in decoder.attention(model.graph, crop)[:_MOST_MAPS]:
        heat = cv2.resize(np.nan_to_num(weights / (weights.max() or 1)), crop.shape[1::-1])[:, :, None]
        maps.append((char, _data_url((crop + 0.7 * heat * (_HIGHLIGHT - crop)).astype(np.uint8))))
    return maps


def _data_url(pixels: Pixels) -> str:
    image, encoded = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail(_LARGEST)
    image.save(encoded, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
