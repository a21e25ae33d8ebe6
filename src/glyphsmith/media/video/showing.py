"""A decoded picture as a player shows it: in RGB, with square pixels, and turned or mirrored as the file says."""

from fractions import Fraction

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from glyphsmith.media.loading import Pixels

# Colour matrices, by their numbers in H.273. FFmpeg converts only from some.
_UNSPECIFIED, _YCGCO, _CONVERTIBLE = 2, 8, (0, 1, 2, 4, 5, 6, 7, 9)
_FULL_RANGE = 2
_RGB_FROM_YCGCO = np.array([(1, 1, 1), (-1, 1, -1), (1, 0, -1)], np.float32)


class Screen:
    def __init__(self, pixel_aspect: Fraction) -> None:
        self._pixel_aspect, self._converter = pixel_aspect, VideoReformatter()
        self._matrices: dict[int, list[int]] = {}

    def pixels_of(self, picture: av.VideoFrame) -> Pixels:
        # A picture whose side data was looked at is freed late, so not every one is asked.
        if picture.rotation not in self._matrices:
            matrix = picture.side_data.get(Type.DISPLAYMATRIX)
            found = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist() if matrix else [1, 0, 0, 1]
            self._matrices[picture.rotation] = found
        right, down_by_x, right_by_y, down = self._matrices[picture.rotation]
        pixels = self._rgb(picture)
        if abs(down_by_x) > abs(right):
            pixels, right, down = pixels.swapaxes(0, 1), right_by_y, down_by_x
        return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if right < 0 else 1])

    def _rgb(self, picture: av.VideoFrame) -> Pixels:
        size, colours = (round(picture.width * self._pixel_aspect), picture.height), picture.colorspace
        if colours not in _CONVERTIBLE:
            # But for YCgCo, the others differ from the usual one only a little, and not in their lightness.
            picture.colorspace = _UNSPECIFIED
        if colours != _YCGCO:
            return np.asarray(self._converter.reformat(picture, *size, "rgb24").to_ndarray(), np.uint8)
        planes = self._converter.reformat(picture, *size, "yuv444p").to_ndarray()
        black, gain = (0, 1) if picture.color_range == _FULL_RANGE else (16, 255 / 219)
        rgb = gain * (np.moveaxis(planes, 0, -1) - np.array((black, 128, 128), np.float32)) @ _RGB_FROM_YCGCO
        return np.asarray(rgb.clip(0, 255).round(), np.uint8)
