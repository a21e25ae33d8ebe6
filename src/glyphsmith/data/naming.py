"""Short names for data sets, fit for file names."""

import re
from collections.abc import Sequence
from pathlib import Path

_LONGEST = 80


def set_names(paths: Sequence[Path]) -> tuple[str, ...]:
    """The parts of each path that the others do not share: a/svt/gt.txt and a/cute/gt.txt are svt and cute."""
    parts = [list((path if path.is_dir() else path.with_name(path.stem)).parts) for path in map(Path.resolve, paths)]
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == parts[0][end] for own in parts):
            for own in parts:
                own.pop(end)
    names: list[str] = []
    for own in parts:
        name = re.sub(r"\W+", "-", "-".join(own))[-_LONGEST:].strip("-") or "set"
        # Some file systems ignore case.
        while name.casefold() in map(str.casefold, names):
            name += f"-{len(names) + 1}"
        names.append(name)
    return tuple(names)
