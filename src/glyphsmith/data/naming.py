"""Short names for data sets, fit for file names."""

import re
from collections.abc import Sequence
from pathlib import Path

_LONGEST = 80


def set_names(paths: Sequence[Path]) -> tuple[str, ...]:
    """The parts of each path that the others do not share: a/svt/gt.txt and a/cute/gt.txt are svt and cute."""
    resolved = [path.resolve() for path in paths]
    all_parts = [list(path.parts if path.is_dir() else path.with_name(path.stem).parts) for path in resolved]
    for end in (0, -1):
        while paths and all(len(parts) > 1 and parts[end] == all_parts[0][end] for parts in all_parts):
            for parts in all_parts:
                parts.pop(end)
    names: list[str] = []
    for parts in all_parts:
        name = re.sub(r"\W+", "-", "-".join(parts))[-_LONGEST:].strip("-") or "set"
        # Some file systems ignore case.
        while name.casefold() in map(str.casefold, names):
            name += f"-{len(names) + 1}"
        names.append(name)
    return tuple(names)
