"""From the names in a label file to the image files, wherever its tool or its author put them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote

from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.formats.context import Context
from glyphsmith.formats.splits import split_of
from glyphsmith.media.folders import absolute
from glyphsmith.media.loading import SUFFIXES, has_image_suffix, read_file
from glyphsmith.text.alphabet import normalise

IMAGE_SUFFIX = rf"(?i:\.(?:{'|'.join(sorted(suffix[1:] for suffix in SUFFIXES))}))"
_IMAGE_NAME = re.compile(rf"[^\t]*{IMAGE_SUFFIX} *")
_IMAGE_FOLDERS = ("images", "imgs", "img", "image")
# Folders of images that lie apart from their labels, and of those labels, start or end with such a word.
_OF_IMAGES, _OF_LABELS = (
    re.compile(rf"^({words})s?(?![a-z])|({words})s?$", re.I)
    for words in (
        "image|img|photo|picture|scan|jpe?g|png|tiff?",
        "label|annotation|gt|alto|^page|xml|txt|transcript(ion)?",
    )
)
_FOLDERS_JUDGED = 3
_NAMES_TRIED = 20
_DEEPEST = 100


def looks_like_image(name: str) -> bool:
    return bool(_IMAGE_NAME.fullmatch(name))


@dataclass(slots=True, unsafe_hash=True)
class ImageFile:
    """`doubt` says why this may be another image than the one that was labelled."""

    path: str
    doubt: str | None = None

    def read(self) -> bytes:
        if self.doubt:
            raise ImageError(self.doubt)
        path = existing(self.path)
        # Reading a pipe or a device might never end.
        if path and not os.path.isfile(path):  # noqa: PTH113
            raise ImageError("it is a folder or a device, not a file. Correct its name.")
        return read_file(path or self.path)

    def exists(self) -> bool:
        return os.path.isfile(existing(self.path) or "")  # noqa: PTH113


def existing(path: str) -> str | None:
    """The file, also where its name differs only as Windows and macOS allow: in case, or in composed accents."""
    if os.path.exists(path):  # noqa: PTH110 - A million `Path` objects would take seconds.
        return path
    matches = _alike(path)
    return matches[0] if len(matches) == 1 else None


def _alike(path: str, suffixes: Iterable[str] = ("",)) -> list[str]:
    parent, name = os.path.split(path)
    folder = existing(parent or ".") if name and path.count("/") < _DEEPEST else None
    try:
        entries = _listing(folder, os.stat(folder).st_mtime_ns) if folder else {}  # noqa: PTH116
    except (OSError, ValueError):
        return []
    name = folded(name)
    return sorted(match for suffix in suffixes for match in entries.get(name + suffix, ()))


def folded(name: str) -> str:
    return normalise(name.casefold())


@lru_cache(maxsize=1024)
def _listing(folder: str, changed: int) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for entry in os.scandir(folder):
        entries.setdefault(folded(entry.name), []).append(entry.path)
    return entries


@dataclass(frozen=True)
class PathRule:
    """One rule for a whole label file: a folder, how many last parts of each name count, and a part to leave out."""

    folder: str
    last_parts: int | None = None
    left_out: re.Pattern[str] | None = None
    # The paths to which this rule brings several names, with two of those.
    merged: dict[str, list[str]] = field(default_factory=dict)

    def __call__(self, name: str) -> ImageFile:
        path = self._path(name)
        if path in self.merged:
            first, second = self.merged[path]
            return ImageFile(
                path,
                f"both {first} and {second} would be this one file. Put the images under those names, "
                "and give their folder with --set images=FOLDER.",
            )
        if has_image_suffix(path) or ImageFile(path).exists():
            return ImageFile(path)
        matches = _alike(path, SUFFIXES)
        if len(matches) > 1:
            return ImageFile(matches[0], f"{matches[1]} fits its name as well. Write the name with its extension.")
        return ImageFile(matches[0] if matches else path)

    def found(self, names: Sequence[str]) -> int:
        return sum(self(name).exists() for name in names)

    def finds_image(self, name: str) -> bool:
        image = self(name)
        return has_image_suffix(image.path) and image.exists()

    def knowing(self, names: Iterable[str]) -> "PathRule":
        """The same rule, aware of the names that it cannot tell apart."""
        if not (self.last_parts or self.left_out):
            return self
        meant: dict[str, dict[str, None]] = defaultdict(dict)
        for name in names:
            meant[self._path(name)][_plain(name)] = None
        return replace(self, merged={path: list(names)[:2] for path, names in meant.items() if len(names) > 1})

    def _path(self, name: str) -> str:
        name = _plain(name)
        if self.left_out:
            name = self.left_out.sub("", name)
        if self.last_parts:
            name = "/".join(name.split("/")[-self.last_parts :])
        # Joining is slow for a long list, so it is kept for names with a root or a drive.
        if name.startswith("/") or ":" in name:
            return os.path.join(self.folder, name)  # noqa: PTH118
        return self._prefix + name

    @cached_property
    def _prefix(self) -> str:
        return os.path.join(self.folder, "")  # noqa: PTH118


def _plain(name: str) -> str:
    name = name.strip().replace("\\", "/")
    return unquote(name.removeprefix("file://")) if name.startswith("file://") else name.removeprefix("./")


def path_rule_for(
    file: Path,
    names: Sequence[str],
    context: Context,
    left_out: re.Pattern[str] | None = None,
    usual: Sequence[Path] = (),
) -> PathRule:
    """The plainest rule that finds most of the `names` in the label `file`. `usual` folders need no note."""
    images = context.settings.images
    tried = names[:: max(1, len(names) // _NAMES_TRIED)][:_NAMES_TRIED]
    plainest = PathRule(_as_prefix(images or file.parent), None, left_out)
    found_plainly = plainest.found(tried)
    if 2 * found_plainly > len(tried) or not tried:
        return plainest.knowing(names)
    folders = [images] if images else [*filter(Path.is_dir, usual), *_usual_folders(file)]
    for last_parts in (None, 3, 2, 1):
        rules = (PathRule(_as_prefix(folder), last_parts, left_out) for folder in folders)
        fitting = [rule for rule in rules if 2 * rule.found(tried) >= len(tried)]
        if not fitting:
            continue
        _refuse_rivals(file, tried, [*fitting, plainest])
        best = max(fitting, key=lambda rule: rule.found(tried))
        if best.found(tried) == found_plainly:
            break
        folder = best.folder or "."
        if last_parts or Path(folder) not in usual:
            context.note(f"The images are not where the labels in {file.parent} say. They are taken from {folder}.")
        return best.knowing(names)
    return plainest.knowing(names)


def _usual_folders(file: Path) -> list[Path]:
    home = file.parent
    above = home.parent if home.name not in ("", "..") else home / ".."
    inner = [home / name for name in (*_IMAGE_FOLDERS, file.stem)]
    beside = [above / name for name in _IMAGE_FOLDERS]
    found = (existing(str(folder)) for folder in (home, *inner, above, *beside))
    return [Path(folder) for folder in dict.fromkeys(found) if folder and Path(folder).is_dir()]


def _refuse_rivals(file: Path, names: Sequence[str], rules: Sequence[PathRule]) -> None:
    """Copies of one image in two places are no rivals."""
    for name in names:
        images = [image for image in dict.fromkeys(rule(name) for rule in rules) if image.exists()]
        if rival := next((image for image in images[1:] if not _are_equal(images[0], image)), None):
            raise RefusedError(
                f"`{name}` in {file} could be {images[0].path} or {rival.path}. "
                "Say which folder the names count from, with --set images=FOLDER."
            )


def _are_equal(first: ImageFile, second: ImageFile) -> bool:
    try:
        return first.read() == second.read()
    except ImageError:
        return False


def _as_prefix(folder: Path) -> str:
    return "" if folder == Path() else str(folder)


def image_folders(labels: Path) -> list[Path]:
    """For labels/train that is images/train, for Annotations it is JPEGImages, and for alto it is jpg."""
    return _counterparts(labels, _OF_LABELS, _OF_IMAGES)


def label_folders(images: Path) -> list[Path]:
    return _counterparts(images, _OF_IMAGES, _OF_LABELS)


def _counterparts(folder: Path, ours: re.Pattern[str], theirs: re.Pattern[str]) -> list[Path]:
    whole = absolute(folder)
    found = [
        other / whole.relative_to(part)
        for part in [whole, *whole.parents][:_FOLDERS_JUDGED]
        if ours.search(part.name)
        for other in sorted(part.parent.glob("*/"))
        if other != part and theirs.search(other.name) and split_of(other.name) in (None, split_of(part.name))
    ]
    return [path if folder.is_absolute() else Path(os.path.relpath(path)) for path in found if path.is_dir()]
