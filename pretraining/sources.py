"""The real lines that pretraining draws on: fetching the sets in `sources.tsv`, and cutting their pages into lines.

Each set becomes one small Parquet file, so a machine that trains needs neither the pages nor a network.
"""

import csv
import io
import re
import subprocess
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from glyphsmith.core.messages import ImageError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Page
from glyphsmith.formats.context import Context
from glyphsmith.formats.parsers import page_xml
from glyphsmith.formats.regions import scale_of
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.outlines import cut_out
from pretraining.corpus import ALPHABET
from pretraining.materials import FOLDER, HOME

# Handwriting fills less of its line's height.
_STORED_HEIGHTS = {"hand": 56, "print": 40}
# The others keep what shows of their neighbours, as a line does that the detector has found.
_MASKED_SHARE = 0.6
# `^` stands before raised letters, and `¬` for the hyphen at a line's end.
_PLAIN = str.maketrans(
    {"^": None, "…": "...", "ꝛ": "r", "ﬁ": "fi", "ﬂ": "fl"}
    | dict.fromkeys("’‘ʼ", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("¬⸗–—‐", "-")
)
# What the editors added, struck out or could not read.
_EDITORIAL = re.compile(r"[\[\]{}<>|#_]|\?\?|xxx", re.I)
_COLUMN_BREAK = re.compile(r"\.{4,}")
_KNOWN = frozenset(ALPHABET)
_LONGEST = 120


@dataclass(frozen=True)
class Source:
    """`labels` is a glob for ALTO or PAGE files, or for text files beside images of lines."""

    repository: str
    commit: str
    labels: str
    kind: str
    licence: str
    credit: str

    @property
    def clone(self) -> Path:
        return FOLDER / "sources" / Path(self.repository).name

    @property
    def lines(self) -> Path:
        return FOLDER / "lines" / f"{self.clone.name}.parquet"


def sources() -> list[Source]:
    with (HOME / "sources.tsv").open(encoding="utf-8", newline="") as file:
        return [Source(**row) for row in csv.DictReader(file, delimiter="\t")]


def fetch() -> None:
    """Get and cut whatever is not there yet."""
    with ProcessPoolExecutor() as pool:
        list(pool.map(prepare, [source for source in sources() if not source.lines.exists()]))


def plain_label(transcription: str) -> str | None:
    """What the line shows, in the built-in alphabet. None if that cannot be told."""
    plain = unicodedata.normalize("NFC", transcription).translate(_PLAIN)
    label = " ".join(_COLUMN_BREAK.sub(" ", plain).split())
    is_usable = 0 < len(label) <= _LONGEST and _KNOWN.issuperset(label) and not _EDITORIAL.search(label)
    return label if is_usable else None


def prepare(source: Source) -> None:
    if not source.clone.exists():
        address = f"https://github.com/{source.repository}"
        subprocess.run(["git", "clone", "--no-checkout", address, source.clone], check=True)
        subprocess.run(["git", "checkout", "--detach", source.commit], cwd=source.clone, check=True)
    rows, images = [], {file.stem: file for file in source.clone.rglob("*.jpg")}
    for file in sorted(source.clone.glob(source.labels)):
        with suppress(ImageError):
            for line, label in _on_page(file, images) if file.suffix == ".xml" else _beside(file):
                rows.append({"image": _packed(line, source.kind), "text": label, "page": file.name})
    source.lines.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows), unfinished := source.lines.with_suffix(".part"))
    unfinished.rename(source.lines)


def _beside(file: Path) -> Iterator[tuple[Pixels, str]]:
    if label := plain_label(file.read_text(encoding="utf-8")):
        yield _grey(file.with_name(file.name.removesuffix(".txt").removesuffix(".gt") + ".png")), label


def _on_page(file: Path, images: dict[str, Path]) -> Iterator[tuple[Pixels, str]]:
    rng = Random(file.name)
    for page in page_xml.read(file, Context(DataSettings())):
        if not isinstance(page, Page):
            continue
        pixels = _grey(Path(page.name) if Path(page.name).exists() else images.get(file.stem, Path(page.name)))
        scale = np.array(scale_of(page.stated_size, (pixels.shape[1], pixels.shape[0])))
        for region in page.regions:
            if not (region.points and (label := plain_label(region.text))):
                continue
            outline = (np.array(region.points) * scale).astype(np.float32)
            along = (np.array(region.listing.direction) * scale).tolist() if region.listing.direction else None
            if rng.random() > _MASKED_SHARE:
                outline = np.asarray(cv2.boxPoints(cv2.minAreaRect(outline)), np.float32)
            with suppress(ImageError):
                yield cut_out(pixels, outline.tolist(), along), label


def _grey(file: Path) -> Pixels:
    pixels = load_grey_or_rgb(file)
    return np.asarray(pixels[:, :, 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def _packed(line: Pixels, kind: str) -> bytes:
    shrink = min(1, _STORED_HEIGHTS[kind] / len(line))
    size = max(1, round(line.shape[1] * shrink)), round(len(line) * shrink)
    content = io.BytesIO()
    Image.fromarray(cv2.resize(line, size, interpolation=cv2.INTER_AREA)).save(content, "WEBP", quality=50, method=2)
    return content.getvalue()
