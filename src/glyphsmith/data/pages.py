"""Samples from labelled regions of a whole page or photograph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.data.locating import ImageFile
from glyphsmith.data.sample import Context, Problem, Row, Sample
from glyphsmith.data.spool import spool
from glyphsmith.errors import ImageError
from glyphsmith.images.cutting import Point, cut_out
from glyphsmith.images.loading import as_png, load_image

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


def cut_page(
    image: ImageFile,
    regions: Sequence[Region],
    size: Point | None,
    file: Path,
    line: int | None,
    context: Context,
) -> Iterator[Row]:
    """`size` is the page's size in the regions' own units, where the file states one."""
    try:
        page = load_image(image.read()) if regions else None
    except ImageError as error:
        yield from (Problem(str(file), line, f"{image.path}: {error}", region.label) for region in regions)
        return
    if page is None:
        return
    across, down = (page.shape[1] / size[0], page.shape[0] / size[1]) if size and min(size) > 0 else (1, 1)
    group = image.path if context.settings.group_column == PAGE_GROUP else None
    for region in regions:
        name = f"{image.path}#{region.name}"
        outline, along = (
            [(x * across, y * down) for x, y in points] for points in (region.outline, region.along or ())
        )
        try:
            if not 0.9 < across / down < 1.1:
                raise ImageError("the image has another shape than the page that was labelled. Check its rotation.")
            crop = cut_out(page, outline, (along[0], along[1]) if along else None)
        except ImageError as error:
            yield Problem(str(file), line, f"{name}: {error}", region.label)
        else:
            yield Sample(name, region.label, spool(as_png(crop)), str(file), line, group)
