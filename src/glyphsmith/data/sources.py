"""What a caller gives as data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from glyphsmith.core.files import PathLike, as_paths

Data = PathLike | Iterable[PathLike]
Source = Path

_LONGEST = 80


def as_sources(data: Data) -> list[Source]:
    return as_paths(data)


def paths_among(sources: Iterable[Source]) -> list[Path]:
    return list(sources)


@contextmanager
def kept_in_run(out: Path, data: Data, valid: Data) -> Iterator[tuple[list[Path], list[Path]]]:
    yield as_paths(data), as_paths(valid)


def set_names(paths: Sequence[Path]) -> tuple[str, ...]:
    """Fit for file names. The parts of each path that the others do not share: a/svt/gt.txt is svt."""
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
