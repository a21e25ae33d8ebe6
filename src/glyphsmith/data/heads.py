"""The start of a file, by which its format is known."""

from pathlib import Path

HEAD_BYTES = 16384


def head_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(HEAD_BYTES)
