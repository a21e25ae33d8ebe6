"""Holding pages out for validation, by a hash of the image, of the page that it was cut from, or of its group.

A page's side follows from that hash, not from the seed or the order of the pages. So the split stays put as labels
are added, and identical images stay together. Pages that are `relatives` go by the hash of one of them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from glyphsmith.core.messages import RefusedError, count, log
from glyphsmith.data.box_crops import BoxCrop, crops_of_boxes, is_aligned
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


# What takes the place of an aligned page's texts without boxes, by its number in `Split.pages`.
Alignment = dict[int, list[Region]]
# The cause and remedy, or None for a crop that is fit.
Objection = Callable[[Page], str | None]


@dataclass(frozen=True)
class Split:
    """The pages to train and to validate on, as they were labelled, and the crops that the recogniser gets of them.

    Validation sets that the user gave have `names`, in the order of their pages' `source`. `lost` are validation rows
    that cannot be read, each with the name of its set. They score as wrong. `by_page` says that all crops that were
    cut from one page are on one side.
    """

    train_pages: list[Page]
    valid_pages: list[Page]
    names: tuple[str, ...] = ()
    lost: tuple[tuple[str, Problem], ...] = ()
    by_page: bool = False
    unlabelled: Unlabelled = field(default_factory=Unlabelled)
    # Of whole images, for each side. Pages that are crops themselves have none.
    box_crops: tuple[list[Page], list[Page]] | None = None
    aligned: Alignment = field(default_factory=dict)

    @classmethod
    def of(cls, pages: Sequence[Page], whole: bool) -> tuple["Split", list[Problem]]:
        """With nothing held out."""
        split = cls(list(pages), [])
        return split.with_boxes_cut() if whole else (split, [])

    @property
    def whole(self) -> bool:
        return self.box_crops is not None

    @cached_property
    def pages(self) -> list[Page]:
        return self.train_pages + self.valid_pages

    @property
    def train_crops(self) -> list[Page]:
        return self.box_crops[0] if self.box_crops else self.train_pages

    @property
    def valid_crops(self) -> list[Page]:
        return self.box_crops[1] if self.box_crops else self.valid_pages

    @cached_property
    def measured(self) -> list[Page]:
        """The training crops whose sizes are known."""
        return [crop for crop in self.train_crops if crop.digest] or self.train_crops

    @cached_property
    def shared(self) -> int:
        """How many validation images are trained on too."""
        trained = {page.digest for page in self.train_pages}
        return sum(page.digest in trained for page in self.valid_pages)

    @property
    def set_names(self) -> tuple[str, ...]:
        return self.names or (_HELD_OUT,)

    def set_of(self, page: Page) -> str:
        return self.names[page.source] if self.names else _HELD_OUT

    @property
    def validation_files(self) -> list[str]:
        return [page.name for page in self.valid_pages]

    def files(self) -> Iterator[str]:
        """Those that it is read from."""
        yield from files_of(chain(self.train_pages, self.valid_pages, *self.box_crops or ()))
        yield from self.unlabelled.files

    def labels(self, with_valid: bool = False) -> list[str]:
        """The training texts, also those whose boxes are yet to be found. Alignment does not change this."""
        crops = self.train_crops + self.valid_crops if with_valid else self.train_crops
        if not self.whole:
            return [crop.text for crop in crops]
        unaligned = [text for page in (self.pages if with_valid else self.train_pages) for text in page.unaligned]
        return [crop.text for crop in crops if not is_aligned(crop)] + unaligned

    @property
    def lacks_boxes(self) -> bool:
        return self.whole and any(page.unaligned for page in self.pages)

    def aligned_page(self, number: int) -> Page:
        """With the boxes that alignment has found."""
        page = self.pages[number]
        if number not in self.aligned:
            return page
        return replace(page, regions=[box for box in page.regions if box.points] + self.aligned[number])

    @cached_property
    def boxed(self) -> list[Page]:
        """The training pages that a detector can learn from. One whose texts were not found is no background."""
        pages = map(self.aligned_page, range(len(self.train_pages) if self.whole else 0))
        return [page for page in pages if not page.regions or any(box.points for box in page.regions)]

    def with_crops(self, train: list[Page], valid: list[Page]) -> "Split":
        if self.whole:
            return replace(self, box_crops=(train, valid))
        return replace(self, train_pages=train, valid_pages=valid)

    def with_boxes_cut(self) -> tuple["Split", list[Problem]]:
        """Of whole images. One that cannot be decoded is not trained on; in validation, its texts count as missed."""
        usable, train, problems = crops_of_boxes(self.train_pages)
        _, valid, more = crops_of_boxes(self.valid_pages)
        return replace(self, train_pages=usable, box_crops=(train, valid)), problems + more

    def with_alignment(self, aligned: Alignment) -> "Split":
        """With crops of these boxes, in place of those of any earlier alignment."""
        if not self.whole:
            return self
        found: tuple[list[Page], list[Page]] = [], []
        for number, boxes in sorted(aligned.items()):
            if any(box.points for box in boxes):
                found[number >= len(self.train_pages)].append(replace(self.pages[number], regions=boxes))
        train, valid = (
            [crop for crop in crops if not is_aligned(crop)] + crops_of_boxes(pages, are_aligned=True)[1]
            for crops, pages in zip((self.train_crops, self.valid_crops), found, strict=True)
        )
        return replace(self, box_crops=(train, valid), aligned=aligned)

    def subset(self, train: list[Page], valid: list[Page]) -> "Split":
        """Of some of its pages, whose boxes need not be cut again."""
        if not self.whole:
            return Split(train, valid)
        crops = defaultdict(list)
        for crop in self.train_crops + self.valid_crops:
            if isinstance(crop.image, BoxCrop):
                crops[crop.image.page].append(crop)
        train_crops, valid_crops = ([crop for page in side for crop in crops[page]] for side in (train, valid))
        return Split(train, valid, box_crops=(train_crops, valid_crops))

    def turned(self, degrees: int | None) -> "Split":
        """With the sizes that the crops have once they are turned."""
        if degrees not in (90, 270):
            return self
        sides = self.train_crops, self.valid_crops
        return self.with_crops(*([replace(c, width=c.height, height=c.width) for c in side] for side in sides))

    def leave_out(self, objection: Objection, is_readable: bool = True) -> tuple["Split", list[Problem]]:
        """A validation crop stays as it is if the network can at least try to read it, and is otherwise `lost`."""
        train, untrained = _sorted_out(self.train_crops, objection)
        valid, unfit = _sorted_out(self.valid_crops, objection)
        refuse_if_mostly_bad([problem for _, problem in untrained], len(train), "training samples")
        problems = list(dict.fromkeys(problem for _, problem in untrained + unfit))
        if is_readable:
            return self.with_crops(train, self.valid_crops), problems
        if unfit and not valid:
            raise RefusedError(f"None of the validation images can be used. The first is {unfit[0][1]}")
        lost = (*self.lost, *((self.set_of(crop), problem) for crop, problem in unfit))
        return replace(self.with_crops(train, valid), lost=lost), problems


def _sorted_out(crops: list[Page], objection: Objection) -> tuple[list[Page], list[tuple[Page, Problem]]]:
    causes = list(map(objection, crops))
    fit = [crop for crop, cause in zip(crops, causes, strict=True) if not cause]
    return fit, [(crop, crop.problem(cause)) for crop, cause in zip(crops, causes, strict=True) if cause]


def _has_enough_pages(pages: Sequence[Page]) -> bool:
    """Warns where there are pages, but too few. A group that the user gave decides in place of the page."""
    lines = [page.cut_from for page in pages if page.cut_from and page.group is None]
    scans = len(set(lines))
    if scans < FEWEST_PAGES and len(lines) > scans:
        log.warning(
            "Lines were cut from only %s, and holding out whole pages takes %d, so single lines are held out. "
            "Lines of one page are alike: expect worse results on new pages.",
            count(scans, "page"),
            FEWEST_PAGES,
        )
    return scans >= FEWEST_PAGES


def _keys(pages: Sequence[Page], by_page: bool, keep_together: KeepTogether) -> list[int | None]:
    """The hash that decides each page's side, or None for an image that has not been opened."""
    # A crop that is a copy of a page's line goes with that page.
    page_of = {page.digest: page.cut_from for page in pages if by_page and page.cut_from}
    keys: list[int | None] = []
    for page in pages:
        unit = page.group
        if unit is None and by_page:
            unit = page.cut_from or page_of.get(page.digest)
        keys.append(
            (page.digest or None) if unit is None or not page.digest else digest_of(unit.encode(errors="replace"))
        )
    return tie(keys, pages, keep_together)


def split_by_hash(
    pages: Sequence[Page],
    valid_share: float,
    wanted: int | None = None,
    *,
    by_page: bool = False,
    keep_together: KeepTogether = "none",
) -> Split:
    """Only opened images are held out: a share of them, or else the `wanted` number.

    With `by_page`, all that was cut from one image stays on one side, if there are enough such images.
    """
    if len({page.digest for page in pages} - {0}) < FEWEST_TO_SPLIT:
        return Split(list(pages), [page for page in pages if page.digest])
    by_page = by_page and _has_enough_pages(pages)
    keys = _keys(pages, by_page, keep_together)
    images = {(key, page.digest) for key, page in zip(keys, pages, strict=True) if key is not None}
    sizes = Counter(key for key, _ in images)
    unopened = keys.count(None)
    if len(sizes) == 1 and not unopened:
        raise RefusedError(
            "All images are in one group, or are copies of one image, so none can be held out. "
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
        [page for page, key in zip(pages, keys, strict=True) if key not in held_out],
        [page for page, key in zip(pages, keys, strict=True) if key in held_out],
        by_page=by_page,
    )


def folds_by_hash(
    pages: Sequence[Page], folds: int, *, by_page: bool = False, keep_together: KeepTogether = "none"
) -> list[list[Page]]:
    """Of about equal size. What `split_by_hash` keeps on one side stays in one fold."""
    keys = [key or 0 for key in _keys(pages, by_page and _has_enough_pages(pages), keep_together)]
    fold_of = {key: place % folds for place, key in enumerate(sorted(set(keys)))}
    if len(fold_of) < FEWEST_TO_SPLIT:
        raise RefusedError(
            f"Labels are judged by the others, so this takes {FEWEST_TO_SPLIT} or more images or groups. Add some."
        )
    return [[page for page, key in zip(pages, keys, strict=True) if fold_of[key] == fold] for fold in range(folds)]
