"""A quick way to decode the commonest files, which need none of the loader's care. The pixels are the same."""

import cv2
import numpy as np
from numpy.typing import NDArray

# Baseline and progressive frames; and JFIF, tables and comments, which change no pixel.
_JPEG_FRAMES, _JPEG_HARMLESS = (0xC0, 0xC2), (0xE0, 0xDB, 0xC4, 0xDD, 0xFE)
_JPEG_SCAN = 0xDA
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0\0\0\0IEND\xaeB`\x82"
# Bit depth and colour type: grey, RGB and RGBA.
_PNG_KINDS = (b"\x08\x00", b"\x08\x02", b"\x08\x06")
_PNG_NEEDED = (b"IHDR", b"IDAT", b"IEND")
_PNG_IGNORED = (b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"bKGD", b"sBIT", b"tIME", b"tEXt")
# Text under these keys can say that the image is to be turned.
_PNG_TURNING = (b"exif", b"Raw profile", b"XML:")


def decode_plain(content: bytes, most_pixels: int) -> NDArray[np.uint8] | None:
    """Grey (height, width, 1) or RGB. None for a file with an orientation, transparency, another depth, or damage."""
    content, size = (content, _jpeg_size(content)) if content.startswith(b"\xff\xd8") else _bare_png(content)
    if not 0 < size <= most_pixels:
        return None
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or (pixels.shape[2:] == (4,) and pixels[:, :, 3].min() < 255):
        return None
    return np.asarray(pixels[:, :, None] if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)


def _jpeg_size(content: bytes) -> int:
    place, size = 2, 0
    while place + 10 < len(content) and content[place] == 0xFF:
        marker = content[place + 1]
        if marker == _JPEG_SCAN:
            # OpenCV would fill the rest of a file that was cut short with grey.
            return size * content.endswith(b"\xff\xd9")
        if marker in _JPEG_FRAMES and not size and content[place + 4] == 8 and content[place + 9] in (1, 3):
            size = int.from_bytes(content[place + 5 : place + 7]) * int.from_bytes(content[place + 7 : place + 9])
        elif marker not in _JPEG_HARMLESS:
            break
        place += 2 + int.from_bytes(content[place + 2 : place + 4])
    return 0


def _bare_png(content: bytes) -> tuple[bytes, int]:
    """The file without the chunks that change no pixel, of which libpng might complain aloud; and its size."""
    if not (content.startswith(_PNG_START) and content.endswith(_PNG_END) and content[24:26] in _PNG_KINDS):
        return b"", 0
    place, kept = 8, [content[:8]]
    while place < len(content):
        kind, end = content[place + 4 : place + 8], place + 12 + int.from_bytes(content[place : place + 4])
        if kind in _PNG_NEEDED:
            kept.append(content[place:end])
        elif kind not in _PNG_IGNORED or content.startswith(_PNG_TURNING, place + 8):
            break
        place = end
    return b"".join(kept), int.from_bytes(content[16:20]) * int.from_bytes(content[20:24]) * (place == len(content))
