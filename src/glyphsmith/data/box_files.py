"""Telling which files hold boxes, in one of the formats of object detection."""

from collections.abc import Iterable
from pathlib import Path

from glyphsmith.core.files import glimpse, lines_of
from glyphsmith.data.heads import HEAD_BYTES, head_of
from glyphsmith.data.image_paths import looks_like_image
from glyphsmith.formats.parsers import yolo
from glyphsmith.formats.parsers.beside_images import is_text_file
from glyphsmith.formats.parsers.boxes import BOX_FORMATS


def box_files(files: Iterable[Path], wanted: str | None = None) -> dict[str, list[Path]]:
    """By their format, which is the `wanted` one if that is given."""
    asked = {name: kind for name, kind in BOX_FORMATS.items() if wanted in (None, name)}
    found: dict[str, list[Path]] = {}
    blank = []
    for file in files:
        if is_text_file(file) or file.name in yolo.CLASS_FILES or not file.is_file():
            continue
        head = head_of(file)
        if name := next((name for name, kind in asked.items() if kind.recognises(file, head)), None):
            found.setdefault(name, []).append(file)
        elif file.suffix.lower() == ".txt" and not glimpse(head).strip():
            blank.append(file)
    # An empty file is that of an image without a target, but only the others can tell its format.
    for name in ("yolo", "dota", "icdar"):
        if blank and (name in found or name == wanted):
            found[name] = sorted([*found.get(name, ()), *blank])
    return found


def is_list_of_names(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    head = head_of(file)
    lines = lines_of(glimpse(head))
    # The last line of a long file's head is cut short.
    whole_lines = lines[:-1] if len(head) == HEAD_BYTES else lines
    return bool(whole_lines) and all(looks_like_image(line) and "," not in line for line in whole_lines if line.strip())
