"""The data of a run on whole images."""

import math
from collections.abc import Sequence

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.box_crops import cut_boxes
from glyphsmith.data.checking import CheckedSet
from glyphsmith.data.naming import set_names
from glyphsmith.data.splitting import ImageSplit, Split, split_by_hash
from glyphsmith.data.whole_images import check_whole_sets
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.survey import Survey, survey_whole
from glyphsmith.training.tasks.detection.plan import MARGINS, are_pages

# Reading a whole image takes as long as reading many crops.
_MOST_HELD_OUT = 300


def load_whole_data(settings: Settings, crops: Sequence[CheckedSet]) -> tuple[Split, Survey, list[Problem]]:
    """`crops` are further ones for the reader, of which only the problems are taken here."""
    train = check_whole_sets(settings.data, settings, keep_outside_charset=True)
    ungrouped = settings.model_copy(update={"group_column": None})
    valid = check_whole_sets(settings.valid, ungrouped, keep_outside_charset=True)
    for checked in train + valid:
        checked.refuse_if_mostly_bad()
    found = survey_whole(train + valid)
    images, held_out = ([image for checked in sets for image in checked.images] for sets in (train, valid))
    names = settings.valid_names or set_names(settings.valid)
    if not valid:
        images, held_out = _split(images, settings)
    problems = [*found.problems, *(problem for checked in crops for problem in checked.problems)]
    lost = [(name, problem) for name, checked in zip(names, valid, strict=True) for problem in checked.problems]

    def cut(side: list[Page]) -> tuple[list[Page], list[Page]]:
        results = list(zip(side, cut_boxes(side, MARGINS), strict=True))
        problems.extend(result for _, result in results if isinstance(result, Problem))
        usable = [(image, own) for image, own in results if isinstance(own, list)]
        return [image for image, _ in usable], [crop for _, own in usable for crop in own]

    # A validation image that cannot be decoded stays, and its texts count as missed.
    (images, train_crops), (_, valid_crops) = cut(images), cut(held_out)
    if all(box.ignored for image in images for box in image.regions):
        raise RefusedError("No text or box is left to train on. Add labelled images, or name other data with --valid.")
    texts_lost = tuple((name, problem) for name, problem in lost if problem.label)
    split = Split(train_crops, valid_crops, names, texts_lost, images=ImageSplit(images, held_out))
    return split, found, list(dict.fromkeys(problems))


def _split(images: list[Page], settings: Settings) -> tuple[list[Page], list[Page]]:
    share = min(settings.valid_share, _MOST_HELD_OUT / len(images))
    wanted = settings.valid_samples
    # Among a few pages, chance could hold out a quarter, or a single one.
    if not wanted and are_pages(images):
        wanted = min(len(images) - 1, math.ceil(share * len(images)))
    split = split_by_hash(images, share, wanted, keep_together=settings.keep_together)
    return split.train, split.valid
