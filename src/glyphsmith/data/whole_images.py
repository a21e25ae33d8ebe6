"""From pages as their label files have them to whole images, each with the boxes of its texts in its own pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from glyphsmith.core.console import tracked
from glyphsmith.core.files import lines_of
from glyphsmith.core.messages import ImageError, RefusedError, count, list_names
from glyphsmith.data.checking import digest_of
from glyphsmith.data.label_rules import LabelRules
from glyphsmith.document.page import Listing, Page, Problem, Region, Row
from glyphsmith.formats.columns import NO_TEXTS
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, existing
from glyphsmith.formats.regions import FRACTIONS, has_same_shape, scale_of, with_facts, with_text
from glyphsmith.media.image_formats import Header, read_header
from glyphsmith.media.outlines import Point, angle_of, quad_of

# Texts that are so few, and each on so many boxes, look like the names of classes.
_FEW_TEXTS, _MANY_USES = 5, 3
# By this share of a side, a box may pass the edge of the image that it was drawn on.
_SLACK = 0.02


def as_whole_images(listed: Iterable[Row], context: Context, rules: LabelRules) -> list[Row]:
    """A problem has a `label` only for a text that none of the images has, so that no text counts twice."""
    return _Checker(context, rules).rows(listed)


class _Opened(NamedTuple):
    """An image that has no boxes yet, with each of the `entries` that the label files have for it."""

    image: Page
    header: Header
    entries: list[Page]


class _Checker:
    """The steps for one data set, and what they have to report."""

    def __init__(self, context: Context, rules: LabelRules) -> None:
        self._context, self._rules = context, rules
        self._problems: list[Problem] = []
        # For each thing to be said, the images that it concerns.
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def rows(self, listed: Iterable[Row]) -> list[Row]:
        by_image = self._by_image(listed)
        opened = [item for entries in tracked(by_image, len(by_image), "images") if (item := self._open(entries))]
        for (image, header, entries), turn in zip(opened, self._turns(opened), strict=True):
            try:
                image.regions = [box for entry in entries for box in self._boxes(entry, header, turn)]
            except ImageError as error:
                self._lose(entries, str(error))
        for image, _, _ in opened:
            image.regions = list(self._by_the_rules(image))
        # An image that has lost all its boxes must not pass for one without a target.
        images = [image for image, _, entries in opened if image.regions or not _regions(entries)]
        self._context.notes += [
            f"{remark}: {list_names(list(dict.fromkeys(names)), most=3)}." for remark, names in self._remarks.items()
        ]
        self._note_if_like_classes(images)
        return [*images, *self._problems]

    def _by_image(self, listed: Iterable[Row]) -> list[list[Page]]:
        by_image: dict[object, list[Page]] = defaultdict(list)
        silent = []
        for entry in listed:
            if isinstance(entry, Problem):
                self._problems.append(entry)
                continue
            key, given = (_identity(entry), entry.number), list(map(self._as_asked, entry.regions))
            entry.line = entry.line or next(filter(None, (region.listing.line for region in given)), None)
            entry.group = entry.group or next(filter(None, (region.listing.group for region in given)), None)
            entry.regions = [r for r in given if r.points or r.listing.fault or (r.text and not r.ignored)]
            if given and not entry.regions:
                is_empty = all(region.listing.has_text and not region.text for region in given)
                silent.append((key, entry.name, is_empty))
                if not is_empty:
                    continue
            same = by_image[key]
            if same and same[0].listed_in != entry.listed_in and _boxed(same) & _boxed([entry]):
                raise RefusedError(
                    f"{same[0].listed_in} and {entry.listed_in} describe the same texts of {entry.name}, so each "
                    "would count twice. Name the folder or the files of one of them, or give --format."
                )
            same.append(entry)
        for key, name, is_empty in silent:
            if key not in by_image:
                self._remarks["Images that are not labelled yet, and are left out"].append(name)
            elif is_empty and not _regions(by_image[key]):
                self._remarks["Images whose label is empty, which are taken to show no target"].append(name)
        return list(by_image.values())

    def _as_asked(self, region: Region) -> Region:
        """Without what the settings say to ignore."""
        if self._context.settings.boxes == "ignore":
            region = replace(with_facts(region, fault=None), points=())
        return with_text(region, None) if self._context.settings.label_column == NO_TEXTS else region

    def _open(self, entries: list[Page]) -> _Opened | None:
        first = entries[0]
        try:
            content = first.image.read()
            header = read_header(content, first.number, self._context.noting(first.name))
        except ImageError as error:
            self._lose(entries, str(error))
            return None
        number = first.number if header.has_pages else None
        digest = digest_of(content + b"%d" % number if number else content)
        group = next((entry.group for entry in entries if entry.group), None)
        image = Page(first.name, first.image, [], first.listed_in, first.line, number, *header.size, digest)
        return _Opened(replace(image, group=group), header, entries)

    def _lose(self, entries: Sequence[Page], cause: str) -> None:
        first = entries[0]
        texts = [(r.listing.line or e.line, r.text) for e in entries for r in e.regions if r.text and not r.ignored]
        for line, text in texts or [(first.line, "")]:
            self._problems.append(Problem(first.listed_in, line, f"{first.name}: {cause}", text))

    def _turns(self, opened: Sequence[_Opened]) -> Iterator[bool]:
        """Whether each image's boxes were drawn on it as it is stored. One tool treats all its images alike."""
        signs = {
            place: _fits_only_stored(entries, header)
            for place, (_, header, entries) in enumerate(opened)
            if header.orientation > 1 and _boxed(entries)
        }
        votes = Counter(signs.values())
        for place, (image, _, entries) in enumerate(opened):
            sign = signs.get(place, False)
            turn = votes[True] > votes[False] if sign is None else sign
            # One stray box is weaker evidence than a stated size.
            if sign and not entries[0].stated_size and votes[True] < votes[False]:
                turn = False
            if turn:
                remark = "Images whose boxes were drawn without their EXIF rotation, and are turned with them"
                self._remarks[remark].append(image.name)
            elif sign is not False and (votes[True] or not votes[False]):
                remark = "Images with an EXIF rotation that their labelling tool is taken to have applied"
                self._remarks[remark].append(image.name)
            yield turn

    def _boxes(self, entry: Page, header: Header, turn: bool) -> Iterator[Region]:
        """Raises `ImageError` if the image is not the one that was labelled."""
        stated = entry.stated_size if _boxed([entry]) else None
        across, down = scale_of(stated, header.stored_size if turn else header.size)
        if stated is not FRACTIONS and abs(across - 1) > 0.01:
            self._remarks["Images of another size than their labels state, whose boxes are scaled"].append(entry.name)

        def in_pixels(point: Point) -> Point:
            scaled = point[0] * across, point[1] * down
            return header.upright(scaled) if turn else scaled

        def repaired(change: str) -> None:
            self._remarks[f"Images with boxes that were {change}"].append(entry.name)

        for place, region in enumerate(entry.regions, 1):
            corners, ends, fault = None, region.listing.direction, region.listing.fault
            if region.points and not fault:
                direction = None
                # On an image that was shown lying on its side, a level box says nothing of its text's direction.
                if ends and not (turn and abs(angle_of(*ends)) < 45):
                    direction = in_pixels(ends[0]), in_pixels(ends[1])
                try:
                    corners = quad_of(list(map(in_pixels, region.points)), direction, header.size, repaired)
                except ValueError as error:
                    fault = f"{entry.name}#{region.name or place}: the box cannot be used: {error}. Draw it again."
            if fault:
                self._problems.append(Problem(entry.listed_in, region.listing.line or entry.line, fault))
            if corners:
                yield replace(region, points=corners, name="", listing=Listing())
            elif region.text and not region.ignored:
                # Each line of a transcript is a text of its own, and its indentation is no part of that.
                lines = lines_of(region.text)
                if len(lines) > 1:
                    lines = [line.strip() for line in lines]
                yield from (Region(line) for line in lines if line)

    def _by_the_rules(self, image: Page) -> Iterator[Region]:
        """A box whose text breaks them stays, as one without a text."""
        for box in image.regions:
            if box.text and not box.ignored:
                text, fault = self._rules.apply(box.text)
                if fault:
                    self._problems.append(image.problem(fault, text))
                box = replace(box, text="" if fault else text)
            if box.text or box.points:
                yield box

    def _note_if_like_classes(self, images: Sequence[Page]) -> None:
        texts = Counter(box.text for image in images for box in image.regions if box.text and box.points)
        is_few = 0 < len(texts) <= _FEW_TEXTS and texts.total() >= _MANY_USES * len(texts)
        if is_few and not self._context.settings.label_column:
            self._context.note(
                f"{texts.total():,} boxes have only {count(len(texts), 'text')} among them: {', '.join(texts)[:200]}. "
                f"If those are the names of classes, give --set label_column={NO_TEXTS}."
            )


def _identity(entry: Page) -> object:
    if isinstance(entry.image, ImageFile):
        return existing(entry.image.path) or entry.image.path
    return entry.image


def _regions(entries: Sequence[Page]) -> list[Region]:
    return [region for entry in entries for region in entry.regions]


def _boxed(entries: Sequence[Page]) -> set[str]:
    return {region.text for region in _regions(entries) if region.points}


def _fits_only_stored(entries: Sequence[Page], header: Header) -> bool | None:
    """Of one image's labels. False if they fit only the upright image, and None if nothing tells the two apart."""
    stated = entries[0].stated_size
    if stated is FRACTIONS:
        return None
    points = [point for region in _regions(entries) for point in region.points]
    stored, upright = (
        has_same_shape(stated, size)
        if stated and min(stated) > 0
        else not any(x > (1 + _SLACK) * size[0] or y > (1 + _SLACK) * size[1] for x, y in points)
        for size in (header.stored_size, header.size)
    )
    return None if stored == upright else stored
