"""The splits of a data set: by the names of its parts, by a data.yaml as Ultralytics writes it, or as Roboflow's."""

import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.config import read_yaml
from glyphsmith.core.settings.schema import Settings
from glyphsmith.formats import LABELS_FILE, WHOLE_LABELS_FILE

TRAIN, VALID, TEST = "train", "val", "test"
SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(s|ing|id|idation|uation)?(?![a-z])", re.I)
# The second is in each of Roboflow's exports, whatever their format.
_DESCRIPTION, _ROBOFLOW_FILE = "data.yaml", "README.roboflow.txt"
# A path, or data from memory.
_Source = TypeVar("_Source")


def split_of(name: str) -> str | None:
    """The last such word is the most particular: training/MJ_test is for testing."""
    words = SPLIT_WORD.findall(name)
    return words[-1][0].lower() if words else None


def refuse_several_splits(folder: Path, paths: Sequence[Path]) -> None:
    """Taken together, test data would be trained on."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        if split := split_of(str(path)):
            splits.setdefault(split, []).append(path)
    if len(splits) > 1:
        examples = " and ".join(sorted(str(split[0]) for split in splits.values()))
        pattern = _glob_for(folder, splits.get("train") or next(iter(splits.values())))
        raise RefusedError(
            f"{folder} holds several splits, such as {examples}. "
            f"Name the folder or file of one, or give a glob such as '{pattern}'."
        )


def _glob_for(folder: Path, paths: Sequence[Path]) -> Path:
    """One that matches the split of these `paths`, which count from `folder`."""
    parts = paths[0].parts
    depth = max(place for place, part in enumerate(parts) if SPLIT_WORD.search(part))
    word = "".join(SPLIT_WORD.findall(parts[depth])[-1])
    above = [
        glob.escape(part) if all(path.parts[place : place + 1] == (part,) for path in paths) else "*"
        for place, part in enumerate(parts[:depth])
    ]
    return Path(glob.escape(str(folder)), *above, f"*{word}*")


def is_description(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def splits_in(path: object) -> dict[str, list[Path]]:
    """For a data.yaml or an export's folder, the folders of each split that is there. Empty for anything else."""
    if not isinstance(path, Path):
        return {}
    home, described = _description_of(path)
    splits: dict[str, list[Path]] = {}
    for split in (TRAIN, VALID, TEST):
        stated = described.get(split) or (split == VALID and described.get("valid"))
        names = [name for name in (stated if isinstance(stated, list) else [stated]) if isinstance(name, str)]
        folders = [_folder(name, home, str(described.get("path") or "")) for name in names]
        # Small data sets often validate on their training images.
        if new := [folder for folder in folders if folder and not any(folder in old for old in splits.values())]:
            splits[split] = new
    # With one split there is nothing to choose, and a folder that is a split itself stands for that.
    return splits if len(splits) > 1 and not any(path in folders for folders in splits.values()) else {}


def parts_of(paths: Sequence[_Source], *splits: str) -> list[_Source | Path]:
    """The paths, with the first of these `splits` that an export has in its place."""
    parts: list[_Source | Path] = []
    for path in paths:
        if not (found := splits_in(path)):
            parts.append(path)
        elif split := next((split for split in splits if split in found), None):
            log.info("Of %s, the split `%s` is taken.", path, split)
            parts += found[split]
        else:
            raise RefusedError(f"{path} names no folder for `{splits[0]}` that is there. Give the folder itself.")
    return parts


def all_parts_of(paths: Sequence[_Source]) -> list[_Source | Path]:
    parts: list[_Source | Path] = []
    for path in paths:
        parts += chain(*found.values()) if (found := splits_in(path)) else [path]
    return parts


def with_splits(settings: Settings) -> Settings:
    """A run trains on the one, and validates on the other unless it is told otherwise."""
    if not any(map(splits_in, (*settings.data, *settings.valid))):
        return settings
    valid = parts_of(settings.valid, VALID, TEST)
    # Other data would then have no part in the validation.
    if not valid and all(VALID in splits_in(path) for path in settings.data):
        valid = parts_of(settings.data, VALID)
    chosen = {"data": tuple(parts_of(settings.data, TRAIN)), "valid": tuple(valid)}
    return settings.model_copy(update={key: paths for key, paths in chosen.items() if paths})


def _description_of(path: Path) -> tuple[Path, dict[str, Any]]:
    """With the folder that its paths count from. A folder that has labels of its own stands for those."""
    with suppress(RefusedError, RecursionError, OSError):
        if is_description(path) and path.is_file():
            return path.parent, read_yaml(path)
        if not any((path / name).exists() for name in (LABELS_FILE, WHOLE_LABELS_FILE)):
            if (path / _DESCRIPTION).is_file():
                return path, read_yaml(path / _DESCRIPTION)
            if (path / _ROBOFLOW_FILE).is_file():
                return path, {TRAIN: "train", VALID: "valid", TEST: "test"}
    return path, {}


def _folder(name: str, home: Path, root: str) -> Path | None:
    """Roboflow writes ../train/images for a folder beside the file, and others a path on their own computer."""
    stated = PureWindowsPath(name)
    parts = [part for part in stated.parts[bool(stated.anchor) :] if part != ".."]
    nearby = [home.joinpath(*parts[start:]) for start in range(max(1, len(parts) - 1))]
    return next(filter(Path.is_dir, [*nearby, home / root / name]), None)
