"""Reading a data set as whole images, each with the boxes of its texts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.files import lines_of
from glyphsmith.core.messages import count, list_names
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.checking import digest_of, refuse_if_mostly_bad
from glyphsmith.data.columns import NO_TEXTS
from glyphsmith.data.cutting import PAGE_GROUP, scale_of
from glyphsmith.data.image_paths import ImageFile, existing
from glyphsmith.data.orientation import Header, fits_only_stored, read_header
from glyphsmith.data.quads import angle_of, quad_of
from glyphsmith.data.regions import FRACTIONS, AnnotatedImage, Entry, ListedRegion
from glyphsmith.data.sample import Context
from glyphsmith.data.source import apply_label_rules, log_reading, nameable, notes_of, read_uncut, spelled_out
from glyphsmith.document.page import Page, Problem, Region
from glyphsmith.media.cutting import Point
from glyphsmith.text.transcripts import MOST_CHARACTERS

# Texts that are so few, and each on so many boxes, look like the names of classes.
_FEW_TEXTS, _MANY_USES = 5, 3


@dataclass(frozen=True)
class WholeSet:
    """A problem has a `label` only for a text that none of the `images` has, so that no text counts twice."""

    path: Path
    format: str
    notes: list[str]
    images: list[Page]
    problems: list[Problem]

    def refuse_if_mostly_bad(self) -> None:
        usable = sum(max(1, len(image.regions)) for image in self.images)
        refuse_if_mostly_bad(self.problems, usable, f"boxes and images of {self.path}")


def check_whole_sets(
    paths: Sequence[Path], settings: DataSettings, *, keep_outside_charset: bool = False
) -> list[WholeSet]:
    """Reads each image's header, and logs the notes."""
    return [read_whole_set(path, settings, number, keep_outside_charset) for number, path in enumerate(paths)]


def read_whole_set(
    path: Path, settings: DataSettings, number: int = 0, keep_outside_charset: bool = False, quiet: bool = False
) -> WholeSet:
    uncut = read_uncut(path, settings, whole=True)
    reading = _Reading(uncut.context, number)
    images = reading.images(uncut.entries, keep_outside_charset)
    notes = notes_of(uncut.context)
    if not quiet:
        log_reading(path, uncut.context, notes)
    if not images and not reading.problems:
        raise RefusedError(f"No image of {path} is labelled. Give data with at least one labelled image.")
    if images and settings.group_column not in (None, PAGE_GROUP) and not any(image.group for image in images):
        raise RefusedError(f"No image of {path} has a group `{settings.group_column}`. Name a column of its labels.")
    return WholeSet(path, uncut.format, notes, images, list(map(nameable, reading.problems)))


def without_damaged(found: WholeSet) -> WholeSet:
    """A file that is cut off still has its header, so this decodes each image."""
    images, problems = [], list(found.problems)
    for image in found.images:
        try:
            image.load()
        except ImageError as error:
            problems.append(image.problem(str(error), label=""))
        else:
            images.append(image)
    return replace(found, images=images, problems=problems)


@dataclass
class _Opened:
    """An image that has no boxes yet, with all that the label files say of it."""

    image: Page
    header: Header
    entries: list[AnnotatedImage]


class _Reading:
    """The steps for one data set, and what they have to report."""

    def __init__(self, context: Context, source: int) -> None:
        self._context, self._source = context, source
        self.problems: list[Problem] = []
        # For each thing to be said, the images that it concerns.
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def images(self, entries: Iterable[Entry], keep_outside_charset: bool) -> list[Page]:
        opened = [item for same in self._by_image(entries) if (item := self._open(same))]
        for item, turn in zip(opened, self._turns(opened), strict=True):
            try:
                item.image.regions = [box for entry in item.entries for box in self._boxes(entry, item.header, turn)]
            except ImageError as error:
                self._lose(item.entries, str(error))
        self._apply_label_rules([item.image for item in opened], keep_outside_charset)
        # An image that has lost all its boxes must not pass for one without a target.
        images = [item.image for item in opened if item.image.regions or not _regions(item.entries)]
        self._context.notes += [
            f"{remark}: {list_names(list(dict.fromkeys(names)), most=3)}." for remark, names in self._remarks.items()
        ]
        self._note_if_like_classes(images)
        return images

    def _by_image(self, entries: Iterable[Entry]) -> Iterable[list[AnnotatedImage]]:
        by_image: dict[object, list[AnnotatedImage]] = defaultdict(list)
        for entry in entries:
            if isinstance(entry, Problem):
                self.problems.append(entry)
            elif self._is_labelled(entry):
                same = by_image[_identity(entry), entry.page_number]
                if same and same[0].listed_in != entry.listed_in and _boxed(same) & _boxed([entry]):
                    raise RefusedError(
                        f"{same[0].listed_in} and {entry.listed_in} describe the same texts of {entry.name}, so each "
                        "would count twice. Name the folder or the files of one of them, or give --format."
                    )
                same.append(entry)
        return by_image.values()

    def _is_labelled(self, entry: AnnotatedImage) -> bool:
        """It also drops the regions that say nothing, and what the settings say to ignore."""
        settings, regions = self._context.settings, entry.regions
        for region in regions:
            entry.line, entry.group = entry.line or region.line, entry.group or region.group
            if settings.boxes == "ignore":
                region.outline = region.problem = None
            if settings.label_column == NO_TEXTS:
                region.text = None
        entry.regions = [
            region
            for region in regions
            if region.outline is not None or region.problem or (region.text and not region.ignored)
        ]
        if entry.regions or not regions:
            return True
        if all(region.text == "" for region in regions):
            self._remarks["Images whose label is empty, which are taken to show no target"].append(entry.name)
            return True
        self._remarks["Images that are not labelled yet, and are left out"].append(entry.name)
        return False

    def _open(self, entries: list[AnnotatedImage]) -> _Opened | None:
        first = entries[0]
        try:
            content = first.image.read()
            header = read_header(content, first.page_number, lambda note: self._context.note(f"{first.name}: {note}"))
        except ImageError as error:
            self._lose(entries, str(error))
            return None
        page = first.page_number if header.has_pages else None
        digest = digest_of(content + b"%d" % page if page else content)
        group = next((entry.group for entry in entries if entry.group), None)
        name, listed_in = spelled_out(first.name), spelled_out(first.listed_in)
        image = Page(name, first.image, [], listed_in, first.line, page, *header.size, digest, self._source, group)
        return _Opened(image, header, entries)

    def _lose(self, entries: Sequence[AnnotatedImage], cause: str) -> None:
        first = entries[0]
        texts = [(region.line, region.text) for region in _regions(entries) if region.text and not region.ignored]
        for line, text in texts or [(first.line, "")]:
            self.problems.append(Problem(first.listed_in, line, f"{first.name}: {cause}", text))

    def _turns(self, opened: Sequence[_Opened]) -> Iterator[bool]:
        """Whether each image's boxes were drawn on it as it is stored. One tool treats all its images alike."""
        signs = {
            id(item): fits_only_stored(item.entries, item.header)
            for item in opened
            if item.header.orientation > 1 and _boxed(item.entries)
        }
        votes = Counter(signs.values())
        for item in opened:
            sign = signs.get(id(item), False)
            turn = votes[True] > votes[False] if sign is None else sign
            # One stray box is weaker evidence than a stated size.
            if sign and not item.entries[0].size and votes[True] < votes[False]:
                turn = False
            if turn:
                remark = "Images whose boxes were drawn without their EXIF rotation, and are turned with them"
                self._remarks[remark].append(item.image.name)
            elif sign is not False and (votes[True] or not votes[False]):
                remark = "Images with an EXIF rotation that their labelling tool is taken to have applied"
                self._remarks[remark].append(item.image.name)
            yield turn

    def _boxes(self, entry: AnnotatedImage, header: Header, turn: bool) -> Iterator[Region]:
        """Raises `ImageError` if the image is not the one that was labelled."""
        across, down = scale_of(entry, header.stored_size if turn else header.size) if _boxed([entry]) else (1, 1)
        if entry.size is not FRACTIONS and abs(across - 1) > 0.01:
            self._remarks["Images of another size than their labels state, whose boxes are scaled"].append(entry.name)

        def in_pixels(point: Point) -> Point:
            scaled = point[0] * across, point[1] * down
            return header.upright(scaled) if turn else scaled

        def mended(change: str) -> None:
            self._remarks[f"Images with boxes that were {change}"].append(entry.name)

        for place, region in enumerate(entry.regions, 1):
            corners = None
            if region.problem:
                self.problems.append(replace(region.problem, label=""))
            elif region.outline is not None:
                direction = None
                # On an image that was shown lying on its side, a level box says nothing of its text's direction.
                if region.direction and not (turn and abs(angle_of(*region.direction)) < 45):
                    direction = in_pixels(region.direction[0]), in_pixels(region.direction[1])
                try:
                    corners = quad_of(list(map(in_pixels, region.outline)), direction, header.size, mended)
                except ValueError as error:
                    cause = f"{entry.name}#{region.name or place}: the box cannot be used: {error}. Draw it again."
                    self.problems.append(Problem(entry.listed_in, region.line, cause))
            if corners:
                yield Region(
                    region.text or "",
                    points=corners,
                    ignored=region.ignored,
                    is_model_labelled=region.is_model_labelled,
                )
            elif region.text and not region.ignored:
                # Each line of a transcript is a text of its own, and its indentation is no part of that.
                lines = list(lines_of(region.text))
                if len(lines) > 1:
                    lines = [line.strip() for line in lines]
                yield from (Region(line) for line in lines if line)

    def _apply_label_rules(self, images: Sequence[Page], keep_outside_charset: bool) -> None:
        """A box whose text breaks them stays, as one without a text."""
        texts = (Page(i.name, i.image, (Region(text),), i.listed_in, i.line) for i in images for text in i.texts)
        # A transcript may have no line breaks.
        rows = iter(apply_label_rules(texts, self._context, keep_outside_charset, MOST_CHARACTERS))
        for image in images:
            regions = []
            for box in image.regions:
                if box.text and not box.ignored:
                    if isinstance(row := next(rows), Problem):
                        self.problems.append(row)
                    box = replace(box, text=row.text if isinstance(row, Page) else "")
                regions.append(box)
            image.regions = [box for box in regions if box.text or box.points]

    def _note_if_like_classes(self, images: Sequence[Page]) -> None:
        texts = Counter(box.text for image in images for box in image.regions if box.text and box.points)
        is_few = 0 < len(texts) <= _FEW_TEXTS and texts.total() >= _MANY_USES * len(texts)
        if is_few and not self._context.settings.label_column:
            self._context.note(
                f"{texts.total():,} boxes have only {count(len(texts), 'text')} among them: {', '.join(texts)[:200]}. "
                f"If those are the names of classes, give --set label_column={NO_TEXTS}."
            )


def _identity(entry: AnnotatedImage) -> object:
    if isinstance(entry.image, ImageFile):
        return existing(entry.image.path) or entry.image.path
    # A table that holds its images repeats one for each of its boxes.
    return digest_of(entry.image.read()) if entry.box_columns else entry.name


def _regions(entries: Sequence[AnnotatedImage]) -> list[ListedRegion]:
    return [region for entry in entries for region in entry.regions]


def _boxed(entries: Sequence[AnnotatedImage]) -> set[str | None]:
    return {region.text for region in _regions(entries) if region.outline}
