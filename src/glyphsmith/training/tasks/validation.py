"""Scoring a network on the held-out pages, as the exported model would read them."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from glyphsmith.data.splitting import Split
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.stored import StoredRegion
from glyphsmith.evaluation.predictions import PageComparison, Prediction, compare_pages, score_predictions
from glyphsmith.evaluation.results import Rates
from glyphsmith.media.loading import Pixels
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.pipeline.pipeline import Networks, Pipeline
from glyphsmith.pipeline.stages import PageBatch, Stage, recognise
from glyphsmith.text.metrics import ScoringProtocol
from glyphsmith.training.engine.task import Result, Validation
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.recognition.learnable import has_room

# Crops are loaded so many at a time, which bounds memory however large the sets are.
_WINDOW = 1024
_MOST_WHOLE_IMAGES = 100


class CropReading(NamedTuple):
    """With the loss of the crop's label, unless the network cannot give that at all."""

    text: str
    confidence: float
    loss: float | None


def as_model(network: Network) -> Networks:
    return Networks(network.spec, TorchGraph(network), network.detector)


def predict_crops(network: Network, pages: Sequence[Page], protocol: ScoringProtocol) -> list[Prediction]:
    """Each with the `loss` of its label."""
    crops, predictions = Crops(pages, network.spec.preprocessing), []
    readings = read_crops(network, map(crops.labelled, range(len(pages))))
    for page, (text, confidence, loss) in zip(pages, readings, strict=True):
        predictions += compare_pages(page, Page(regions=[Region(text, confidence)]), protocol).predictions
        predictions[-1].loss = math.inf if loss is None else loss
    return predictions


def read_crops(network: Network, labelled: Iterator[tuple[Pixels, str]]) -> Iterator[CropReading]:
    """Preprocessed ones, always in float32 as the exported model will run. One pass gives the reading and the loss."""
    graph = TorchGraph(network)
    stages: dict[str, Stage] = {"cut": _take_preprocessed, "recognise": recognise}
    pipeline = Pipeline(Networks(network.spec, graph), stages, whole=False, calibrated=True)
    while window := list(islice(labelled, _WINDOW)):
        read = {}
        # Each of these is one call of the network, whose features the graph then holds.
        for positions, alike in batches_of_equal_shape([crop for crop, _ in window]):
            pages = pipeline.read(map(page_of, alike))
            losses = _losses(network, graph.features, [window[at][1] for at in positions], alike.shape[2])
            for row, (at, page) in enumerate(zip(positions, pages, strict=True)):
                read[at] = CropReading(page.text, page.confidence, losses.get(row))
        yield from map(read.__getitem__, range(len(window)))


def _take_preprocessed(batch: PageBatch) -> None:
    for state in batch.states:
        state.crops = [state.pixels]


@torch.no_grad()
def _losses(network: Network, features: Tensor, labels: Sequence[str], width: int) -> dict[int, float]:
    """By row, of the labels that the network could give at all."""
    head = network.head
    rows = [row for row, label in enumerate(labels) if head.knows(label) and has_room(network.spec, label, width)]
    losses = head.loss(features[rows], [labels[row] for row in rows]).tolist() if rows else []
    return dict(zip(rows, losses, strict=True))


def mean_loss(network: Network, readings: Iterable[tuple[str, CropReading]]) -> float:
    """For each character of the labels that the network could give at all. The others still count as errors."""
    losses = [(reading.loss, network.head.length(label)) for label, reading in readings if reading.loss is not None]
    return sum(loss for loss, _ in losses) / max(1, sum(length for _, length in losses))


class Validator:
    """Each process reads its own share, and all get the whole result. The loss is the recogniser's, on true boxes."""

    def __init__(self, split: Split, plan: Plan, team: Team) -> None:
        self.crops, self._split, self._team = Crops(split.valid_crops, plan.spec.preprocessing), split, team
        self._protocol = plan.spec.protocol(plan.settings.ignore_case, plan.settings.alnum)

    def validate(self, network: Network, step: int) -> Validation:
        split, team, crops = self._split, self._team, self.crops
        readings = team.map(lambda own: read_crops(network, map(crops.labelled, own)), range(len(crops)), CropReading)
        if split.whole:
            stride = len(split.valid_pages) // _MOST_WHOLE_IMAGES + 1
            pages, lost, pipeline = split.valid_pages[::stride], split.lost[::stride], Pipeline.of(as_model(network))
            read = team.map(lambda own: (list(page.regions) for page in pipeline.run(own)), pages, list[StoredRegion])
        else:
            pages, lost, read = split.valid_crops, split.lost, [[Region(reading.text)] for reading in readings]
        compared = [
            (split.set_of(page), compare_pages(page, Page(regions=regions), self._protocol))
            for page, regions in zip(pages, read, strict=True)
        ]
        compared += [(name, PageComparison.unusable(row.file, row.label, str(row))) for name, row in lost]

        def result_on(names: Container[str]) -> Result:
            pairs = zip(crops.samples, readings, strict=True)
            loss = mean_loss(network, ((crop.text, reading) for crop, reading in pairs if split.set_of(crop) in names))
            return _result(step, loss, [page for name, page in compared if name in names], self._protocol)

        names = dict.fromkeys(name for name, _ in compared)
        predictions = [row for _, page in compared for row in page.predictions]
        return Validation(
            pooled=result_on(split.set_names),
            sets={name: result_on([name]) for name in names if len(names) > 1},
            examples=[(row.label, row.text) for row in predictions if row.text is not None],
            targets=sum(network.head.length(row.label) for row in predictions if row.labelled) or len(pages),
            has_loss=bool(readings),
        )


def _result(step: int, loss: float, pages: Sequence[PageComparison], protocol: ScoringProtocol) -> Result:
    """Where no box has a text, the error and the accuracy are those of the detection."""
    predictions = [row for page in pages for row in page.predictions]
    scores = score_predictions(predictions, protocol)
    if any(row.labelled for row in predictions):
        return Result(step, loss, scores.cer, scores.accuracy, asdict(scores))
    f1 = Rates.of([page.boxes for page in pages]).f1
    return Result(step, loss, 1 - f1, f1, asdict(scores))
