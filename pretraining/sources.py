"""The real data that pretraining draws on, as `sources.tsv` lists it, and the files that are made of it.

Each source becomes a small Parquet file, so a machine that trains needs neither the repositories nor a network.
"""

import csv
import io
import subprocess
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet
from pydantic import TypeAdapter

from glyphsmith.media.loading import Pixels
from pretraining.materials import FOLDER, HOME

Row = dict[str, Any]
# One page in so many is never learned from.
_HELD_OUT_EVERY = 50


@dataclass(frozen=True)
class Source:
    """`files` is a glob. For the kinds `hand` and `print`, it gives ALTO or PAGE files, or texts beside their lines.

    For `digits`, `backdrop` and `unlabelled`, it gives images. `weight` is the source's share among those of its kind.
    It follows the number of hands or typefaces more than that of lines.
    """

    repository: str
    commit: str
    files: str
    kind: str
    weight: float
    licence: str
    credit: str

    @property
    def clone(self) -> Path:
        return FOLDER / "sources" / Path(self.repository).name

    @property
    def lines(self) -> Path:
        """Rows of an `image`, its `text`, and the name of its `page`."""
        return FOLDER / "lines" / f"{self.clone.name}-{self.kind}.parquet"

    @property
    def pages(self) -> Path:
        """Rows of an `image`, the name of its `page`, and the corners of its `wanted` and its `ignored` texts."""
        return FOLDER / "pages" / self.lines.name

    def check_out(self) -> None:
        if not self.clone.exists():
            unfinished, address = self.clone.with_suffix(".part"), f"https://github.com/{self.repository}"
            subprocess.run(["git", "clone", "--no-checkout", address, unfinished], check=True)
            subprocess.run(["git", "checkout", "--detach", self.commit], cwd=unfinished, check=True)
            unfinished.rename(self.clone)

    def paths(self) -> list[Path]:
        return sorted(self.clone.glob(self.files))


def sources(*kinds: str) -> list[Source]:
    """Of those kinds, or of all."""
    with (HOME / "sources.tsv").open(encoding="utf-8", newline="") as file:
        listed = TypeAdapter(list[Source]).validate_python(list(csv.DictReader(file, delimiter="\t")))
    return [source for source in listed if source.kind in kinds or not kinds]


def write_rows(file: Path, rows: Iterable[Row]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(list(rows)), unfinished := file.with_suffix(".part"))
    unfinished.rename(file)


def read_rows(file: Path) -> list[Row]:
    rows: list[Row] = parquet.read_table(file).to_pylist()
    return rows


def packed(pixels: Pixels, most_height: int) -> bytes:
    shrink = min(1, most_height / len(pixels))
    size = max(1, round(pixels.shape[1] * shrink)), round(len(pixels) * shrink)
    content = io.BytesIO()
    Image.fromarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)).save(content, "WEBP", quality=50, method=2)
    return content.getvalue()


def unpacked(row: Row, colours: int = cv2.IMREAD_GRAYSCALE) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(row["image"], np.uint8), colours), np.uint8)


def is_held_out(page: str) -> bool:
    return zlib.crc32(page.encode()) % _HELD_OUT_EVERY == 0
