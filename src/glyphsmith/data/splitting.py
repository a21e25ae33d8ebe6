"""Holding samples out for validation, by a hash of the image, of the page that it was cut from, or of its group.

A sample's side follows from that hash, not from the seed or the order of the samples. So the split stays put as labels
are added, and identical images stay together. Samples that are `relatives` go by the hash of one of them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.data.box_crops import BoxCrop, crops_of_boxes, is_found
from glyphsmith.data.checking import digest_of, refuse_if_mostly_bad
from glyphsmith.data.dataset import files_of
from glyphsmith.data.relatives import KeepTogether, tie
from glyphsmith.data.unlabelled import Unlabelled
from glyphsmith.document.page import Page, Problem, Region

# With fewer images than this, holding one out costs much and measures nothing.
FEWEST_TO_SPLIT = 10
# With fewer pages than this, one of them is too large a part of the data to hold out.
FEWEST_PAGES = 10
# Beyond this many, more validation samples cost time and barely narrow the interval.
MOST_HELD_OUT = 2000
_HELD_OUT = "held-out"


# What takes the place of a searched image's texts without boxes, by its number in `ImageSplit.all`.
Alignment = dict[int, list[Region]]
FoundBoxes = Alignment
# The cause and remedy, or None for a crop that is fit.
Objection = Callable[[Page], str | None]


@dataclass(frozen=True)
class ImageSplit:
    """`train` and `valid` are as they were labelled."""

    train: list[Page]
    valid: list[Page]
    found: FoundBoxes = field(default_factory=dict)

    @cached_property
    def all(self) -> list[Page]:
        return self.train + self.valid

    @property
    def lacks_boxes(self) -> bool:
        return any(image.unaligned for image in self.all)

    @property
    def numbers(self) -> tuple[range, range]:
        """Of the training images, and of the validation images."""
        return range(len(self.train)), range(len(self.train), len(self.all))

    def placed(self, number: int) -> Page:
        """With the boxes that were found."""
        image = self.all[number]
        if number not in self.found:
            return image
        return replace(image, regions=[box for box in image.regions if box.points] + self.found[number])

    @cached_property
    def boxed(self) -> list[Page]:
        """The training images that can be learned from. One whose texts were not found is no background."""
        images = map(self.placed, range(len(self.train)))
        return [image for image in images if not image.regions or any(box.points for box in image.regions)]


@dataclass(frozen=True)
class Split:
    """Validation sets that the user gave have `names`, in the order of their samples' `source`.

    `lost` are validation rows that cannot be read, each with the name of its set. They score as wrong.
    `by_page` says that whole pages were held out. A run on whole `images` has their boxes as its samples.
    """

    train: list[Page]
    valid: list[Page]
    names: tuple[str, ...] = ()
    lost: tuple[tuple[str, Problem], ...] = ()
    by_page: bool = False
    images: ImageSplit | None = None
    unlabelled: Unlabelled = field(default_factory=Unlabelled)

    @classmethod
    def of(
        cls, train: Sequence[Page], valid: Sequence[Page] = (), whole: bool = False
    ) -> tuple["Split", list[Problem]]:
        split = cls(list(train), list(valid))
        return split.with_boxes_cut() if whole else (split, [])

    def with_boxes_cut(self) -> tuple["Split", list[Problem]]:
        (usable, train_crops, problems), (_, valid_crops, more) = crops_of_boxes(self.train), crops_of_boxes(self.valid)
        return replace(
            self, train=train_crops, valid=valid_crops, images=ImageSplit(usable, self.valid)
        ), problems + more

    def subset(self, train: list[Page], valid: list[Page]) -> "Split":
        if not self.whole:
            return Split(train, valid)
        crops: dict[int, list[Page]] = {id(page): [] for page in self.pages}
        for crop in self.train + self.valid:
            if isinstance(crop.image, BoxCrop):
                crops[id(crop.image.page)].append(crop)
        train_crops, valid_crops = ([crop for page in side for crop in crops[id(page)]] for side in (train, valid))
        return Split(train_crops, valid_crops, images=ImageSplit(train, valid))

    @property
    def whole(self) -> bool:
        return self.images is not None

    @property
    def train_pages(self) -> list[Page]:
        return (self.images or self).train

    @property
    def valid_pages(self) -> list[Page]:
        return (self.images or self).valid

    @cached_property
    def pages(self) -> list[Page]:
        return self.train_pages + self.valid_pages

    @property
    def train_crops(self) -> list[Page]:
        return self.train

    @property
    def valid_crops(self) -> list[Page]:
        return self.valid

    @property
    def aligned(self) -> Alignment:
        return self.images.found if self.images else {}

    def aligned_page(self, number: int) -> Page:
        return self.images.placed(number) if self.images else self.pages[number]

    @property
    def boxed(self) -> list[Page]:
        return self.images.boxed if self.images else []

    @property
    def lacks_boxes(self) -> bool:
        return bool(self.images and self.images.lacks_boxes)

    def with_crops(self, train: list[Page], valid: list[Page]) -> "Split":
        return replace(self, train=train, valid=valid)

    def with_alignment(self, aligned: Alignment) -> "Split":
        if not self.images:
            return self
        sides = []
        for crops, numbers in zip((self.train, self.valid), self.images.numbers, strict=True):
            pages = [replace(self.pages[number], regions=aligned[number]) for number in numbers if number in aligned]
            with_boxes = [page for page in pages if any(box.points for box in page.regions)]
            sides.append([crop for crop in crops if not is_found(crop)] + crops_of_boxes(with_boxes, True)[1])
        return replace(self, train=sides[0], valid=sides[1], images=replace(self.images, found=aligned))

    def leave_out(self, objection: Objection, is_readable: bool = True) -> tuple["Split", list[Problem]]:
        """A validation crop stays as it is if the network can at least try to read it, and is otherwise `lost`."""
        train, untrained = _sorted_out(self.train_crops, objection)
        valid, unfit = _sorted_out(self.valid_crops, objection)
        problems = [problem for _, problem in untrained]
        refuse_if_mostly_bad(problems, len(train), "training samples")
        problems = list(dict.fromkeys(problems + [problem for _, problem in unfit]))
        if is_readable:
            return self.with_crops(train, self.valid_crops), problems
        if not valid:
            raise RefusedError(f"None of the validation images can be used. The first is {unfit[0][1]}")
        lost = (*self.lost, *((self.set_of(crop), problem) for crop, problem in unfit))
        return replace(self.with_crops(train, valid), lost=lost), problems

    def set_of(self, item: Page) -> str:
        return self.names[item.source] if self.names else _HELD_OUT

    @property
    def set_names(self) -> tuple[str, ...]:
        return self.names or (_HELD_OUT,)

    def turned(self, degrees: int | None) -> "Split":
        """With the sizes that the images have once they are turned."""
        if degrees not in (90, 270):
            return self
        train, valid = (
            [replace(item, width=item.height, height=item.width) for item in side] for side in (self.train, self.valid)
        )
        return replace(self, train=train, valid=valid)

    def files(self) -> Iterator[str]:
        """Those that the samples are read from."""
        yield from files_of(item for item in (*self.train, *self.valid))
        for image in self.images.all if self.images else ():
            yield from (image.name, image.listed_in)
        yield from self.unlabelled.files

    @property
    def validation_files(self) -> list[str]:
        if self.images:
            return [image.name for image in self.images.valid]
        return [item.name for item in self.valid]

    def labels(self, with_valid: bool = False) -> list[str]:
        """The training texts, also those whose boxes are yet to be found. Finding them does not change this."""
        crops = self.train + self.valid if with_valid else self.train
        if not self.images:
            return [item.text for item in crops]
        images = self.images.all if with_valid else self.images.train
        given = [item.text for item in crops if not is_found(item)]
        return given + [text for image in images for text in image.unaligned]

    @cached_property
    def measured(self) -> list[Page]:
        """The training samples whose sizes are known."""
        return [item for item in self.train if item.digest] or self.train

    @cached_property
    def shared(self) -> int:
        """How many validation images are trained on too."""
        sides = self.images or self
        trained = {item.digest for item in sides.train}
        return sum(item.digest in trained for item in sides.valid)


def _sorted_out(crops: list[Page], objection: Objection) -> tuple[list[Page], list[tuple[Page, Problem]]]:
    causes = list(map(objection, crops))
    fit = [crop for crop, cause in zip(crops, causes, strict=True) if not cause]
    return fit, [(crop, crop.problem(cause)) for crop, cause in zip(crops, causes, strict=True) if cause]


def _has_enough_pages(samples: Sequence[Page]) -> bool:
    """Warns where there are pages, but too few. A group that the user gave decides in place of the page."""
    lines = [item.cut_from for item in samples if item.cut_from and item.group is None]
    pages = len(set(lines))
    if pages < FEWEST_PAGES and len(lines) > pages:
        log.warning(
            "Lines were cut from only %s, and holding out whole pages takes %d, so single lines are held out. "
            "Lines of one page are alike: expect worse results on new pages.",
            count(pages, "page"),
            FEWEST_PAGES,
        )
    return pages >= FEWEST_PAGES


def _keys(samples: Sequence[Page], by_page: bool, keep_together: KeepTogether) -> list[int | None]:
    """The hash that decides each sample's side, or None for an image that has not been opened."""
    # A crop that is a copy of a page's line goes with that page.
    page_of = {item.digest: item.cut_from for item in samples if by_page and item.cut_from}
    keys: list[int | None] = []
    for item in samples:
        unit = item.group
        if unit is None and by_page:
            unit = item.cut_from or page_of.get(item.digest)
        keys.append(
            (item.digest or None) if unit is None or not item.digest else digest_of(unit.encode(errors="replace"))
        )
    return tie(keys, list(samples), keep_together)


def shares_codes(samples: Sequence[Page]) -> bool:
    """Whether some stay together only for their texts."""
    return _keys(samples, False, "codes") != _keys(samples, False, "copies")


def split_by_hash(
    samples: Sequence[Page],
    valid_share: float,
    wanted: int | None = None,
    *,
    by_page: bool = False,
    keep_together: KeepTogether = "none",
) -> Split:
    """Only opened images are held out: a share of them, or else the `wanted` number.

    With `by_page`, all that was cut from one image stays on one side, if there are enough such images.
    """
    if len({item.digest for item in samples} - {0}) < FEWEST_TO_SPLIT:
        return Split(list(samples), [item for item in samples if item.digest])
    by_page = by_page and _has_enough_pages(samples)
    keys = _keys(samples, by_page, keep_together)
    images = {(key, item.digest) for key, item in zip(keys, samples, strict=True) if key is not None}
    sizes = Counter(key for key, _ in images)
    unopened = keys.count(None)
    if len(sizes) == 1 and not unopened:
        raise RefusedError(
            "All samples are in one group, or are copies of one image, so none can be held out. "
            "Add data, name some with --valid, or unset `group_column`."
        )
    # The opened images stand for all, and half of them must stay to show what training will meet.
    share = min(0.5, valid_share * len(keys) / (len(keys) - unopened)) if unopened else valid_share
    if wanted and wanted >= len(images):
        raise RefusedError(
            f"`valid_samples` is {wanted:,}, which would leave none of {len(images):,} images. Lower it."
        )
    # Each side gets at least one.
    first, *others = sorted(sizes)
    held_out, size = {first}, sizes[first]
    for key in others[:-1]:
        if size >= (wanted or MOST_HELD_OUT) or (not wanted and key >= share * 2**64):
            break
        held_out.add(key)
        size += sizes[key]
    return Split(
        train=[item for item, key in zip(samples, keys, strict=True) if key not in held_out],
        valid=[item for item, key in zip(samples, keys, strict=True) if key in held_out],
        by_page=by_page,
    )


def folds_by_hash(
    samples: Sequence[Page], folds: int, *, by_page: bool = False, keep_together: KeepTogether = "none"
) -> list[list[Page]]:
    """Of about equal size. What `split_by_hash` keeps on one side stays in one fold."""
    keys = [key or 0 for key in _keys(samples, by_page and _has_enough_pages(samples), keep_together)]
    fold_of = {key: place % folds for place, key in enumerate(sorted(set(keys)))}
    if len(fold_of) < FEWEST_TO_SPLIT:
        raise RefusedError(
            f"Labels are judged by the others, so this takes {FEWEST_TO_SPLIT} or more images or groups. Add some."
        )
    return [[item for item, key in zip(samples, keys, strict=True) if fold_of[key] == fold] for fold in range(folds)]
