"""Random changes to the looks of a training crop. All randomness comes from the caller's generator."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from glyphsmith.core.settings.values import AugmentationStyle
from glyphsmith.media import filters
from glyphsmith.media.loading import Canvas, Pixels

# Some crops pass unchanged, so that the network also meets exactly what it will be asked to read.
_SHARE_UNCHANGED = 0.1
_INTERPOLATIONS = (cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_CUBIC, cv2.INTER_AREA)
_MOST_VIDEO_BLUR, _VIDEO_QUALITIES = 1.2, (20, 70)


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
            crop = filters.interpolated(crop, width, height)
        elif self.style == "text":
            crop = _augment_text(crop, width, self.strength, rng)
        else:
            crop = _JITTERS[self.style].apply(crop, width, self.strength, rng)
        if self.rotation:
            crop = _rotated(crop, math.radians(rng.normal(0, self.rotation)))
        if self.quarter_turns and rng.random() < self.quarter_turns:
            crop = filters.interpolated(np.rot90(crop, int(rng.integers(4))), width, height)
        return crop[:, ::-1] if self.flip and rng.random() < 0.5 else crop


def _rotated(crop: Pixels, angle: float) -> Pixels:
    """Turned within a box that holds all of it, with its edges drawn out, and squeezed back to its size."""
    height, width, _ = crop.shape
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    box = math.ceil(height * sin + width * cos), math.ceil(height * cos + width * sin)
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), math.degrees(angle), 1)
    turn[:, 2] += (box[0] - width) / 2, (box[1] - height) / 2
    turned = cv2.warpAffine(crop, turn, box, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(turned, (width, height), interpolation=cv2.INTER_AREA), np.uint8).reshape(crop.shape)


def as_in_a_video(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Blurred and compressed. That is measured in the camera's pixels, so it is for an image at its own size."""
    sigma_x, sigma_y = rng.uniform(0.3, _MOST_VIDEO_BLUR, 2)
    seen = np.asarray(cv2.GaussianBlur(image, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), np.uint8).reshape(image.shape)
    return compressed(seen, int(rng.integers(*_VIDEO_QUALITIES)))


def with_noise(image: Pixels, spread: float, rng: np.random.Generator) -> Pixels:
    """`spread` is its standard deviation, in grey levels. Uniform noise is much quicker to make than normal noise."""
    gain = spread * math.sqrt(12) / 255
    noise = np.frombuffer(rng.bytes(image.size), np.uint8).reshape(image.shape)
    return np.asarray(cv2.addWeighted(image, 1, noise, gain, -127.5 * gain), np.uint8).reshape(image.shape)


def compressed(image: Pixels, quality: int) -> Pixels:
    _, content = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED), np.uint8).reshape(image.shape)


def _augment_text(crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Pixels:
    height, _, channels = crop.shape
    canvas = _warp(crop, width, strength, rng)
    for effect, chance in _TEXT_EFFECTS:
        if rng.random() < chance * min(1.0, strength):
            canvas = effect(canvas, strength, rng).reshape(height, width, channels)
    return canvas.clip(0, 255).round().astype(np.uint8)


def _smooth_noise(rng: np.random.Generator, height: int, width: int, cell: float) -> Canvas:
    """Noise of about unit size that changes over `cell` pixels."""
    coarse = rng.standard_normal((round(height / cell) + 1, round(width / cell) + 1), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), dtype=np.float32)


def _warp(crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Canvas:
    """Move each edge, slant and bend, in one resampling.

    Moves are measured in heights, so a long line loses no more at its ends than a word does.
    Edges move outwards further than inwards, since cutting into a character would make the label false.
    """
    height, source_width, channels = crop.shape
    across = np.linspace(0, 1, width, dtype=np.float32)[None, :]
    down = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    unit = strength * min(height, source_width)
    left, right = (unit * rng.uniform(-0.04, 0.2, 2)).tolist()
    top_left, top_right, bottom_left, bottom_right = (strength * height * rng.uniform(-0.06, 0.12, 4)).tolist()
    slant = unit * rng.uniform(-0.2, 0.2)
    x = across * (source_width - 1 + left + right) - left + slant * (down - 0.5)
    top = top_left + across * (top_right - top_left)
    bottom = bottom_left + across * (bottom_right - bottom_left)
    y = down * (height - 1 + top + bottom) - top
    if rng.random() < 0.5:
        bend = strength * height * rng.uniform(0.01, 0.035)
        x = x + bend * _smooth_noise(rng, height, width, height / 2)
        y = y + bend * _smooth_noise(rng, height, width, height / 2)
    x, y = x.astype(np.float32), y.astype(np.float32)
    # remap takes at most 32,766 columns, far above the widest input that preprocessing allows.
    warped = cv2.remap(crop, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return warped.astype(np.float32).reshape(height, width, channels)


def _stroke_weight(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    spread = cv2.dilate if rng.random() < 0.5 else cv2.erode
    changed = spread(canvas, np.ones((2, 2), np.uint8)).reshape(canvas.shape)
    return np.asarray(canvas + rng.uniform(0.4, 1) * (changed - canvas), dtype=np.float32)


def _blur(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    sigma_x, sigma_y = 0.3 + strength * len(canvas) / 32 * rng.uniform(0, 0.8, 2)
    return np.asarray(cv2.GaussianBlur(canvas, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), dtype=np.float32)


def _tone(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    curved = 255 * (canvas.clip(0, 255) / 255) ** float(np.exp(strength * rng.uniform(-0.4, 0.4)))
    mean = float(curved.mean())
    contrast = float(np.exp(strength * rng.uniform(-0.6, 0.3)))
    return np.asarray((curved - mean) * contrast + mean + strength * rng.uniform(-30, 30), dtype=np.float32)


def _tint(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    if canvas.shape[2] == 1:
        return canvas
    saturation = rng.uniform(0, 1.3)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 + strength * rng.uniform(-0.15, 0.15, (3, 1)))
    return np.asarray(cv2.transform(canvas, mix), dtype=np.float32)


def _uneven_light(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    height, width, _ = canvas.shape
    light = _smooth_noise(rng, height, width, height)[:, :, None]
    return canvas + light * (strength * float(canvas.std()) * rng.uniform(0.1, 0.6))


def _grain(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    # In proportion to the crop's own contrast, so that faint text is not drowned.
    level = strength * float(canvas.std()) * rng.uniform(0.03, 0.25)
    return canvas + level * rng.standard_normal((*canvas.shape[:2], 1), dtype=np.float32)


def _blemish(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    """Cover patches too small to hide a character."""
    height, width, _ = canvas.shape
    canvas = canvas.copy()
    for _ in range(1 + width // (2 * height)):
        tall, wide = (height * rng.uniform(0.08, 0.25, 2)).astype(int) + 1
        y, x = rng.integers(height), rng.integers(width)
        canvas[y : y + tall, x : x + wide] = canvas.mean(axis=(0, 1))
    return canvas


# Each with its chance.
_TEXT_EFFECTS = (
    (_stroke_weight, 0.25),
    (_blemish, 0.2),
    (_blur, 0.3),
    (_uneven_light, 0.3),
    (_tone, 0.7),
    (_tint, 0.4),
    (_grain, 0.3),
)


@dataclass(frozen=True)
class _Jitter:
    """A random crop and colour jitter. Each field is the largest change at strength 1, as a share."""

    area: float
    aspect: float
    brightness: float
    saturation: float
    hue: float
    contrast: float
    # Orders of the four colour changes, by their initials. One is drawn for each crop.
    orders: tuple[str, ...]

    def apply(self, crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Pixels:
        height, _, channels = crop.shape
        interpolation = _INTERPOLATIONS[rng.integers(len(_INTERPOLATIONS))]
        resized = cv2.resize(self._random_crop(crop, strength, rng), (width, height), interpolation=interpolation)
        canvas = resized.astype(np.float32).reshape(height, width, channels) / np.float32(255)
        for quality in self.orders[rng.integers(len(self.orders))]:
            canvas = self._adjusted(canvas, quality, strength * rng.uniform(-1, 1)).clip(0, 1)
        return (255 * canvas).round().astype(np.uint8)

    def _random_crop(self, crop: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
        area = max(0.1, 1 - strength * rng.uniform(0, self.area))
        aspect = 1 + strength * rng.uniform(-self.aspect, self.aspect)
        rows = max(1, round(crop.shape[0] * min(1, math.sqrt(area / aspect))))
        columns = max(1, round(crop.shape[1] * min(1, math.sqrt(area * aspect))))
        top, left = rng.integers(crop.shape[0] - rows + 1), rng.integers(crop.shape[1] - columns + 1)
        return crop[top : top + rows, left : left + columns]

    def _adjusted(self, canvas: Canvas, quality: str, amount: float) -> Canvas:
        if quality == "B":
            return canvas + np.float32(amount * self.brightness)
        if quality == "C":
            mean = canvas.mean(axis=(0, 1))
            return np.asarray(mean + (canvas - mean) * max(0.1, 1 + amount * self.contrast), np.float32)
        if canvas.shape[2] == 1:
            return canvas
        hsv = np.asarray(cv2.cvtColor(canvas, cv2.COLOR_RGB2HSV), np.float32)
        if quality == "H":
            hsv[:, :, 0] = (hsv[:, :, 0] + 360 * amount * self.hue) % 360
        else:
            hsv[:, :, 1] = (hsv[:, :, 1] * (1 + amount * self.saturation)).clip(0, 1)
        return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.float32)


# As Attention OCR and the classifier were published with.
_JITTERS = {
    "street": _Jitter(0.2, 0.2, 32 / 255, 0.5, 0.2, 0.5, ("BSHC", "SBCH", "CHBS", "HSCB")),
    "photo": _Jitter(0.306, 0.1, 0.4, 0.4, 0.04, 0.4, ("BCHS",)),
}
