"""Reading every labelled page with a model that was trained without it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split, folds_by_hash
from glyphsmith.evaluation.predictions import Prediction, boxes_with_texts, compare_pages
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.metrics import Protocol
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.runs.fitting import train_network
from glyphsmith.training.tasks.validation import as_model, predict_crops

# With more folds each model sees more labels, but for less time.
_FOLDS = 3
_SECONDS_FOR_CROPS, _SECONDS_FOR_WHOLE_IMAGES = 120, 360
# A fold's model only needs to be seen to learn, so little of its time goes on validation.
_VALIDATED_CROPS, _VALIDATED_IMAGES = 40, 4


def cross_validate(split: Split, settings: Settings, base: Base | None) -> tuple[list[Prediction], Protocol]:
    """For the training pages, with how to compare readings and labels. A crop's label, and a box's, has its `loss`."""
    if split.whole and not any(page.texts for page in split.train_pages):
        raise RefusedError("No box has a text, so there is no label to judge. Add texts.")
    settings = _for_one_fold(settings, _SECONDS_FOR_WHOLE_IMAGES if split.whole else _SECONDS_FOR_CROPS)
    folds = folds_by_hash(split.train_pages, _FOLDS, by_page=settings.split_pages, keep_together=settings.keep_together)
    predictions: list[Prediction] = []
    with torch.random.fork_rng(devices=[]):
        for number, fold in enumerate(folds, 1):
            log.info("Model %d of %d, which is to judge %s.", number, len(folds), count(len(fold), "image"))
            others = [page for other in folds if other is not fold for page in other]
            watched = split.subset(others, fold[:_VALIDATED_IMAGES] if split.whole else fold)
            # The last weights: choosing the best by the labels that are judged would let them sway their own judge.
            network, _, used = train_network(settings, watched, base, _VALIDATED_CROPS)
            predictions += _predict(network, split.subset([], fold) if split.whole else used)
            for _, problem in used.lost:
                log.warning("%s", problem)
    return predictions, network.spec.protocol()


def _for_one_fold(settings: Settings, default_seconds: float) -> Settings:
    """The budget is for all the folds together."""
    seconds = default_seconds if settings.time is None and settings.steps is None else settings.time
    budget = {"time": seconds and seconds / _FOLDS, "steps": settings.steps and math.ceil(settings.steps / _FOLDS)}
    return settings.model_copy(update=budget | {"validations": given(settings).get("validations", 1)})


def _predict(network: Network, fold: Split) -> Iterator[Prediction]:
    """A box is read where it is labelled. Texts without a box, and texts without a label, have to be detected."""
    protocol = network.spec.protocol()
    on_crops = iter(predict_crops(network, fold.valid_crops, protocol))
    if not fold.whole:
        yield from on_crops
        return
    for page, read in zip(fold.valid_pages, Pipeline.of(as_model(network)).run(fold.valid_pages), strict=True):
        yield from [replace(next(on_crops), page=page, labelled=box) for box in boxes_with_texts(page)]
        predictions = compare_pages(page, read, protocol).predictions
        yield from (row for row in predictions if not (row.labelled and row.labelled.points))
