"""A quick way to decode the commonest files, which need none of the loader's care. The pixels are the same.

OpenCV decodes them, but cannot tell an image's size first, so the headers are read here. Pillow's lazy open would do
that too, but it adds about 35 microseconds, which makes loading a small crop up to half as slow again.
"""

import struct

import cv2
import numpy as np
from numpy.typing import NDArray

# Baseline and progressive frames; and JFIF, tables and comments, which change no pixel.
_JPEG_FRAMES, _JPEG_HARMLESS = (0xC0, 0xC2), (0xE0, 0xDB, 0xC4, 0xDD, 0xFE)
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", 0xDA, b"\xff\xd9"
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0\0\0\0IEND\xaeB`\x82"
# Bit depth and colour type: grey, RGB and RGBA.
_PNG_KINDS = (b"\x08\x00", b"\x08\x02", b"\x08\x06")
_PNG_NEEDED = (b"IHDR", b"IDAT", b"IEND")
_PNG_IGNORED = (b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"bKGD", b"sBIT", b"tIME", b"tEXt")
# Text under these keys can say that the image is to be turned.
_PNG_TURNING = (b"exif", b"Raw profile", b"XML:")


def decode_plain(content: bytes, most_pixels: int) -> NDArray[np.uint8] | None:
    """Grey (height, width, 1) or RGB. None for a file with an orientation, transparency, another depth, or damage."""
    if content.startswith(_JPEG_START):
        area = _jpeg_area(content)
    else:
        content, area = _bare_png(content)
    if not 0 < area <= most_pixels:
        return None
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or (pixels.shape[2:] == (4,) and pixels[:, :, 3].min() < 255):
        return None
    return np.asarray(pixels[:, :, None] if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)


def _jpeg_area(content: bytes) -> int:
    """The number of pixels, or 0 if the file is not plain."""
    offset, area = 2, 0
    while offset + 10 < len(content) and content[offset] == 0xFF:
        marker = content[offset + 1]
        if marker == _JPEG_SCAN:
            # OpenCV would fill the rest of a file that was cut short with grey.
            return area if content.endswith(_JPEG_END) else 0
        length, bits, height, width, channels = struct.unpack_from(">HBHHB", content, offset + 2)
        if marker in _JPEG_FRAMES and not area and bits == 8 and channels in (1, 3):
            area = width * height
        elif marker not in _JPEG_HARMLESS:
            break
        offset += 2 + length
    return 0


def _bare_png(content: bytes) -> tuple[bytes, int]:
    """The file without the chunks that change no pixel, of which libpng might complain aloud; and its area."""
    if not (content.startswith(_PNG_START) and content.endswith(_PNG_END) and content[24:26] in _PNG_KINDS):
        return b"", 0
    width, height = struct.unpack_from(">II", content, 16)
    offset, kept = 8, [content[:8]]
    while offset < len(content):
        kind, end = content[offset + 4 : offset + 8], offset + 12 + int.from_bytes(content[offset : offset + 4])
        if kind in _PNG_NEEDED:
            kept.append(content[offset:end])
        elif kind not in _PNG_IGNORED or content.startswith(_PNG_TURNING, offset + 8):
            break
        offset = end
    return (b"".join(kept), width * height) if offset == len(content) else (b"", 0)
