"""Which random changes a training crop gets. All randomness comes from the caller's generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from glyphsmith.core.settings.values import AugmentationStyle
from glyphsmith.media.loading import Pixels
from glyphsmith.media.photo_changes import change_photo, change_street_view
from glyphsmith.media.text_changes import change_text

# Some crops pass unchanged, so that the network also meets exactly what it will be asked to read.
_SHARE_UNCHANGED = 0.1
_STYLES: dict[str, Callable[[Pixels, int, float, np.random.Generator], Pixels]] = {
    "text": change_text,
    "street": change_street_view,
    "photo": change_photo,
}


@dataclass(frozen=True)
class Augmentation:
    """`strength` scales the style's changes. `rotation` is the standard deviation of an angle, in degrees.

    `quarter_turns` is the chance of being turned by a random multiple of 90 degrees.
    """

    strength: float
    style: AugmentationStyle = "text"
    rotation: float = 0
    quarter_turns: float = 0
    flip: bool = False
    views: int = 1

    def apply(self, crop: Pixels, width: int, rng: np.random.Generator) -> Pixels:
        """A preprocessed crop (height, any width, channels), changed at random and brought to `width`."""
        return np.hstack([self._view(view, width // self.views, rng) for view in np.hsplit(crop, self.views)])

    def _view(self, crop: Pixels, width: int, rng: np.random.Generator) -> Pixels:
        height = len(crop)
        if self.strength == 0 or rng.random() < _SHARE_UNCHANGED:
            crop = _resized(crop, width, height)
        else:
            crop = _STYLES[self.style](crop, width, self.strength, rng)
        if self.rotation:
            crop = _rotated(crop, math.radians(rng.normal(0, self.rotation)))
        if self.quarter_turns and rng.random() < self.quarter_turns:
            crop = _resized(np.rot90(crop, int(rng.integers(4))), width, height)
        return crop[:, ::-1] if self.flip and rng.random() < 0.5 else crop


def _resized(crop: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(crop, (width, height)), dtype=np.uint8).reshape(height, width, -1)


def _rotated(crop: Pixels, angle: float) -> Pixels:
    """Turned within a box that holds all of it, with its edges drawn out, and squeezed back to its size."""
    height, width, _ = crop.shape
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    box = math.ceil(height * sin + width * cos), math.ceil(height * cos + width * sin)
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), math.degrees(angle), 1)
    turn[:, 2] += (box[0] - width) / 2, (box[1] - height) / 2
    turned = cv2.warpAffine(crop, turn, box, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(turned, (width, height), interpolation=cv2.INTER_AREA), np.uint8).reshape(crop.shape)
