"""The mix of a crop's colours in which its strokes stand out most. Plain grey loses text that differs in hue alone."""

import cv2
import numpy as np

from glyphsmith.images.loading import Pixels

_PLAIN_GREY = np.array([0.299, 0.587, 0.114])
# Columns and rows. It is coarse, since images store colour at a lower resolution than brightness.
_SAMPLE = (32, 16)
_ROUNDS = 4


def clearest_grey(image: Pixels) -> Pixels:
    """RGB (height, width, 3) to (height, width). An image without colour stays as it is."""
    sample = cv2.resize(image, _SAMPLE).astype(np.float32)
    # Differences between neighbours, so that strokes count and a gradual tint does not.
    steps = (sample[:, 1:] - sample[:, :-1]).reshape(-1, 3)
    # Power iteration towards their main direction. Starting from plain grey keeps dark text dark.
    weights = np.linalg.matrix_power(steps.T @ steps + np.eye(3), _ROUNDS) @ _PLAIN_GREY
    weights /= np.abs(weights).sum()
    return np.asarray(cv2.transform(image, np.append(weights, -255 * weights.clip(max=0).sum())[None]), dtype=np.uint8)
