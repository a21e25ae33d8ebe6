"""Samples from labelled regions of a whole page or photograph."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.data.locating import ImageFile
from glyphsmith.data.sample import Context, Problem, Row, Sample, StoredImage
from glyphsmith.media.cutting import Point, cut_out
from glyphsmith.media.loading import Pixels, as_png, load_image

# The value of `group_column` that keeps each page's regions together.
PAGE_GROUP = "page"


@dataclass(frozen=True)
class Region:
    name: str
    label: str
    outline: Sequence[Point]
    along: tuple[Point, Point] | None = None


def rectangle(x: float, y: float, width: float, height: float) -> list[Point]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


@dataclass(frozen=True)
class Page:
    name: str
    pixels: Pixels
    digest: str

    @classmethod
    def load(cls, name: str, image: StoredImage, context: Context, number: int | None = None) -> "Page":
        """Raises `ImageError`. `number` chooses among the pages of a TIFF."""
        content = image.read()
        pixels = load_image(content, page=number, note=lambda note: context.notes.append(f"{name}: {note}"))
        # Of the pixels, since one file may hold several pages, and one page may be saved twice.
        return cls(name, pixels, hashlib.sha256(pixels[::4].tobytes()).hexdigest()[:16])

    def cut(self, region: Region, file: Path, line: int | None, context: Context, group: str | None = None) -> Row:
        name = f"{self.name}#{region.name}"
        try:
            crop = cut_out(self.pixels, region.outline, region.along)
        except ImageError as error:
            return Problem(str(file), line, f"{name}: {error}", region.label)
        if context.settings.group_column == PAGE_GROUP:
            group = group or self.name
        origin = f"{self.digest} {region.label}"
        self._refuse_repeat(origin, file, context)
        return Sample(name, region.label, context.spool.add(as_png(crop)), str(file), line, group, origin)

    def _refuse_repeat(self, origin: str, file: Path, context: Context) -> None:
        first = context.described_in.setdefault((Path(self.name).stem, origin), str(file))
        if first != str(file):
            raise RefusedError(
                f"{first} and {file} describe the same lines of {self.name}, so each would count twice. "
                "Name the folder or the files of one of them, or give --format page or --format alto."
            )


def cut_page(
    image: ImageFile,
    regions: Sequence[Region],
    size: Point | None,
    file: Path,
    line: int | None,
    context: Context,
    number: int | None = None,
) -> Iterator[Row]:
    """`size` is the page's size in the regions' own units, where the file states one."""
    if not regions:
        return
    try:
        page = Page.load(image.path, image, context, number)
        height, width, _ = page.pixels.shape
        across, down = (width / size[0], height / size[1]) if size and min(size) > 0 else (1, 1)
        if not 0.9 * down < across < 1.1 * down:
            raise ImageError("the image has another shape than the page that was labelled. Check its rotation.")
    except ImageError as error:
        yield from (Problem(str(file), line, f"{image.path}: {error}", region.label) for region in regions)
        return
    for region in regions:
        outline, along = (
            [(x * across, y * down) for x, y in points] for points in (region.outline, region.along or ())
        )
        scaled = Region(region.name, region.label, outline, (along[0], along[1]) if along else None)
        yield page.cut(scaled, file, line, context)
