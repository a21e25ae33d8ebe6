"""What a caller gives as data."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from glyphsmith.core.files import PathLike, as_paths

Data = PathLike | Iterable[PathLike]
Source = Path


def as_sources(data: Data) -> list[Source]:
    return as_paths(data)


def paths_among(sources: Iterable[Source]) -> list[Path]:
    return list(sources)


@contextmanager
def kept_in_run(out: Path, data: Data, valid: Data) -> Iterator[tuple[list[Path], list[Path]]]:
    yield as_paths(data), as_paths(valid)
