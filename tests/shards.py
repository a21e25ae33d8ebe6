"""TFRecord files, written byte by byte with none of the product's code."""

import io
import struct

from crops import draw

_TABLE = []
for _byte in range(256):
    for _ in range(8):
        _byte = (_byte >> 1) ^ (0x82F63B78 * (_byte & 1))
    _TABLE.append(_byte)


def masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc = _TABLE[(crc ^ byte) & 255] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    if isinstance(value, str | bytes):
        return field(1, field(1, value.encode() if isinstance(value, str) else value))
    return field(3, field(1, b"".join(map(varint, [value] if isinstance(value, int) else value))))


def framed(content):
    length = struct.pack("<Q", len(content))
    return length + masked_crc(length) + content + masked_crc(content)


def record(features):
    entries = (field(1, field(1, key.encode()) + field(2, feature(value))) for key, value in features.items())
    return framed(field(1, b"".join(entries)))


def encoded(text, kind="PNG", seed=0):
    content = io.BytesIO()
    draw(text, seed=seed).save(content, kind)
    return content.getvalue()
