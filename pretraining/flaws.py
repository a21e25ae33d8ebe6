"""What befalls a rendered or a real crop on its way through a camera."""

import math
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth import effects
from pretraining.backdrops import patch


def on_photograph(grey: Pixels, ink: Canvas, rng: Random) -> Pixels:
    """Pieces of real photographs show in the ground, and at times in the letters, too weakly to drown them."""
    contrast = abs(np.average(grey, weights=ink.clip(1e-3, 1)) - np.average(grey, weights=(1 - ink).clip(1e-3, 1)))
    picture = grey.astype(np.float32)
    for where, strength in ((1 - ink, 0.4 * rng.random()), (ink, rng.choice((0, 0.3 * rng.random())))):
        if strength:
            piece = patch(grey.shape, rng).astype(np.float32)
            picture += where * (strength * contrast * ((piece - piece.mean()) / (piece.std() + 3)).clip(-2.2, 2.2))
    low, high = min(0, float(picture.min())), max(255, float(picture.max()))
    return ((picture - low) * (255 / (high - low))).astype(np.uint8)


def slanted(grey: Pixels, rng: Random) -> Pixels:
    """A line as another writer would lean it."""
    height, width = grey.shape
    slant = rng.uniform(-0.45, 0.45)
    matrix = np.array([[1, slant, max(0, -slant * height)], [0, 1, 0]])
    size, paper = (width + round(abs(slant) * height), height), float(np.median(grey[::3, ::3]))
    return np.asarray(cv2.warpAffine(grey, matrix, size, borderValue=(paper,)), np.uint8)


def foreshortened(grey: Pixels, rng: Random) -> Pixels:
    """Seen from one side, so that the far end is smaller."""
    height, width = grey.shape
    loss = height * rng.uniform(0.1, 0.45)
    above = loss * rng.random()
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    seen = corners.copy()
    top, bottom = rng.choice(((0, 3), (1, 2)))
    seen[top, 1], seen[bottom, 1] = above, height - (loss - above)
    matrix = cv2.getPerspectiveTransform(corners, seen)
    return np.asarray(cv2.warpPerspective(grey, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE), np.uint8)


def from_few_pixels(grey: Pixels, rng: Random) -> Pixels:
    """A small, compressed picture that was enlarged again."""
    height, width = grey.shape
    scale = rng.uniform(0.45, 0.85)
    small = cv2.resize(grey, (math.ceil(width * scale), math.ceil(height * scale)), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(effects.compressed(np.asarray(small, np.uint8), rng), (width, height)), np.uint8)


def cut_close(grey: Pixels, rng: Random) -> Pixels:
    """A box that was drawn too tightly, and takes a little off the text."""
    height, width = grey.shape
    top, bottom, left, right = (round(0.09 * min(height, width) * rng.random()) for _ in range(4))
    return np.asarray(cv2.resize(grey[top : height - bottom, left : width - right], (width, height)), np.uint8)
