"""The recogniser's part of training: its batches, from memory or from worker processes, and its head's loss.

What a step gets follows from the seed and the step alone, so a run can be repeated.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from glyphsmith.core.messages import GlyphsmithError, log
from glyphsmith.data.batch_loader import MOST_WIDTH_RATIO, Batch, BatchRequest, CropRequest, load_batch
from glyphsmith.data.checking import MOST_NAMED
from glyphsmith.data.splitting import Split
from glyphsmith.data.workers import Workers
from glyphsmith.document.page import Page, Problem
from glyphsmith.media.augmentation import Augmentation
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import bucket_width
from glyphsmith.synth.backdrops import blank_crop
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.network import Network
from glyphsmith.training.tasks.detection.plan import are_pages
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.recognition.learnable import columns_needed
from glyphsmith.training.tasks.reviews import mixed

# Keeps the random streams apart.
_ORDER, _WIDTH, _AUGMENT, _BLANK = range(4)
_MOST_EMPTY_BATCHES = 20
# Samples share a batch only if their widths differ less than this.
_LIKE_WIDTHS = 1.5
_MASKED_LOGIT = -1e4

# For a width, a crop of a text that is not wanted, if there is one.
Negatives = Callable[[int], Pixels | None]


class Passes:
    """Each pass takes every one of `members` once, in batches of like width.

    With `always_full`, no batch ends early, and the last one repeats samples to fill up.
    """

    def __init__(
        self, members: NDArray[np.intp], widths: np.ndarray, size: int, seed: Sequence[int], always_full: bool
    ) -> None:
        self._members, self._widths, self._seed = members, widths[members], seed
        if always_full:
            self._members, self._widths = (np.resize(part, max(size, len(part))) for part in (members, self._widths))
            starts = (min(start, len(self._members) - size) for start in range(0, len(self._members), size))
            self._groups = [slice(start, start + size) for start in starts]
        else:
            self._groups = _groups_of_like_width(self._widths, size)
        self._pass = -1
        self._by_width = self._order = members

    def __len__(self) -> int:
        return len(self._groups)

    def batch(self, step: int) -> list[int]:
        number, position = divmod(step, len(self))
        if number != self._pass:
            rng = np.random.default_rng([*self._seed, number])
            # The noise changes who shares a batch from one pass to the next.
            by_width = np.argsort(np.log(self._widths) + rng.uniform(-0.1, 0.1, len(self._widths)))
            self._pass, self._by_width, self._order = number, self._members[by_width], rng.permutation(len(self))
        chosen: list[int] = self._by_width[self._groups[self._order[position]]].tolist()
        return chosen


def _groups_of_like_width(widths: np.ndarray, batch_size: int) -> list[slice]:
    """Cut the sorted widths into batches, ending one early where the widths have drifted too far."""
    ordered = np.sort(widths).astype(float)
    groups: list[slice] = []
    start = 0
    while start < len(ordered):
        end = min(start + batch_size, int(np.searchsorted(ordered, ordered[start] * _LIKE_WIDTHS, side="right")))
        groups.append(slice(start, end))
        start = end
    return groups


def places_in_batch(shares: Sequence[float], batch_size: int) -> list[int]:
    """How many samples each source gives: at least one, and otherwise as near its share as whole numbers come."""
    places = [1] * len(shares)
    for _ in range(batch_size - len(shares)):
        owed = [share / sum(shares) * batch_size - taken for share, taken in zip(shares, places, strict=True)]
        places[owed.index(max(owed))] += 1
    return places


class Batches:
    """One process's part of each step's batch.

    `problems` gathers the samples that were not opened before the run, and turned out to be unusable.
    """

    def __init__(self, crops: Crops, plan: Plan, held_out: Sequence[Page] = (), team: Team = ALONE) -> None:
        self._crops, self._plan, self._team, settings = crops, plan, team, plan.settings
        if crops.preprocessing.straighten:
            crops.measure_widths()
        self._needed = np.array([columns_needed(plan.spec, label) for label in crops.labels])
        self._widths = widths = np.maximum(crops.widths, self._needed)
        if settings.shares:
            # Pseudo-labels go with the first source.
            sources = np.array([item.source for item in crops.samples])
            self._passes = [
                Passes(np.flatnonzero(sources == source), widths, size, [settings.seed, _ORDER, source], True)
                for source, size in enumerate(places_in_batch(settings.shares, settings.batch_size))
            ]
        else:
            self._passes = [Passes(np.arange(len(widths)), widths, settings.batch_size, [settings.seed, _ORDER], False)]
        self.steps_per_epoch = max(map(len, self._passes))
        digests = {item.digest for item in crops.samples}
        unseen = (item.digest for item in held_out if 0 in digests and item.digest not in digests)
        self._held_out = frozenset(digest for digest in unseen if digest)
        self._workers = Workers(settings.workers, load_batch, self._request)
        self.problems: dict[Problem, None] = {}
        self._empty_batches = 0

    def close(self) -> None:
        self._workers.close()

    def batch(self, step: int) -> list[Batch]:
        """In parts of like width: mostly one, and none if all its samples were unusable."""
        parts, problems = self._workers.take(step)
        for problem in problems:
            if problem not in self.problems and len(self.problems) < MOST_NAMED:
                log.warning("%s", problem)
            self.problems[problem] = None
        if parts:
            self._empty_batches = 0
        elif problems:
            self._empty_batches += 1
        if self._empty_batches == _MOST_EMPTY_BATCHES:
            raise GlyphsmithError(f"The training images can no longer be read. The last was {problems[-1]}")
        return parts

    def _request(self, step: int) -> BatchRequest:
        plan, settings, team = self._plan, self._plan.settings, self._team
        spread = np.random.default_rng([settings.seed, _WIDTH, step]).uniform(-0.15, 0.1)
        jitter = float(np.exp(min(settings.augment, 1) * spread))
        indexes = [index for passes in self._passes for index in passes.batch(step)]
        # The process that gets the odd sample changes from step to step.
        items = [self._item(step, index) for index in indexes[(team.rank + step) % team.size :: team.size]]
        width = plan.spec.preprocessing.width or self._common_width(indexes, jitter, items)
        return BatchRequest(items, plan.spec.preprocessing, self._augmentation(step), jitter, width, self._held_out)

    def _augmentation(self, step: int) -> Augmentation:
        settings, views = self._plan.settings, self._plan.spec.preprocessing.views
        turns = 0.0
        if settings.quarter_turns:
            # A new network finds its way in upright text first.
            turns = min(1.0, step / settings.guide_steps) ** 2 if settings.guide_steps else 1.0
        return Augmentation(settings.augment, settings.augmentation, settings.rotation, turns, settings.flip, views)

    def _common_width(self, indexes: list[int], jitter: float, items: Sequence[CropRequest]) -> int | None:
        widths, are_known = self._widths[indexes], all(self._crops.samples[at].digest for at in indexes)
        if not are_known or widths.max() > MOST_WIDTH_RATIO * widths.min():
            return None
        needed = max([int(self._needed[indexes].max()), *(item.needed for item in items)])
        return bucket_width(max(float(np.median(widths)) * jitter, needed))

    def _item(self, step: int, index: int) -> CropRequest:
        plan, settings, sample = self._plan, self._plan.settings, self._crops.samples[index]
        label, seed = sample.text, (settings.seed, _AUGMENT, step, index)
        number, width = step * len(self._crops) + index, int(self._widths[index])
        rng = np.random.default_rng([settings.seed, _BLANK, number]) if settings.blank_share else None
        if rng and rng.random() < settings.blank_share:
            blank = blank_crop(plan.spec.preprocessing.height, width, plan.spec.preprocessing.channels, rng)
            return CropRequest(blank, plan.spec.blank_label, int(self._needed[index]), seed)
        if plan.mix and (rendered := plan.mix.stand_in(number, label, width, plan.spec)):
            return CropRequest(*rendered, columns_needed(plan.spec, rendered[1]), seed)
        is_cached = sample.digest and (plan.spec.detector or not settings.workers)
        image = self._crops.for_training(index, seed) if is_cached else sample
        return CropRequest(image, label, int(self._needed[index]), seed)


class RecogniserPart:
    """It adds to `problems` the samples that turn out to be unusable."""

    def __init__(
        self, network: Network, plan: Plan, team: Team, problems: dict[Problem, None], negatives: Negatives | None
    ) -> None:
        self._network, self._plan, self._team, self._problems = network, plan, team, problems
        self._negatives = negatives if plan.spec.reads_text else None
        self._piece_size = math.ceil(plan.settings.batch_size / team.size / plan.settings.accumulate)
        self._crops: Crops | None = None
        self._batches: Batches | None = None

    def take(self, labelled: Split, pseudo_labelled: Split) -> None:
        plan, crops = self._plan, mixed(labelled.train_crops, pseudo_labelled.train_crops)
        if not crops:
            # Alignment has lost the few that there were.
            return
        self.close()
        self._crops = Crops(crops, plan.spec.preprocessing, are_pages(labelled.boxed), self._crops)
        self._batches = Batches(self._crops, plan, labelled.valid_crops, self._team)
        self._batches.problems, self.steps_per_epoch = self._problems, self._batches.steps_per_epoch
        rendered, labels = plan.mix.characters if plan.mix else (), (crop.text for crop in labelled.train_crops)
        self._unseen = set(plan.settings.untaught or "").difference(rendered, *labels)

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def batches(self, step: int) -> list[Batch]:
        assert self._batches
        size = self._piece_size
        pieces = [
            Batch(batch.crops[start : start + size], batch.labels[start : start + size])
            for batch in self._batches.batch(step)
            for start in range(0, len(batch.labels), size)
        ]
        # A recogniser that has never met one would make a wanted text of it, and so confirm a false detection.
        if pieces and self._negatives and (crop := self._negatives(pieces[-1].crops.shape[2])) is not None:
            last = pieces.pop()
            pieces.append(Batch(np.concatenate([last.crops, crop[None]]), [*last.labels, self._plan.spec.blank_label]))
        return pieces

    def loss(self, batch: Batch, guidance: float) -> Tensor:
        crops = torch.from_numpy(batch.crops).to(self._plan.device.name)
        with self._masking(self._unseen.difference(*batch.labels)):
            return torch.sum(self._network(crops, batch.labels, guidance))

    def _masking(self, characters: set[str]) -> AbstractContextManager[object]:
        """A character that is only ever a wrong answer is soon unlearned, so these are left out of the choice."""
        if not characters:
            return nullcontext()
        offsets = torch.tensor([_MASKED_LOGIT * (symbol in characters) for symbol in self._network.head.symbols])

        def lower(layer: nn.Module, inputs: object, logits: Tensor) -> Tensor:
            return logits + offsets.to(logits.device)

        return self._network.output_layer().register_forward_hook(lower)

    def count_targets(self, batch: Batch) -> int:
        return sum(map(self._network.head.length, batch.labels))
