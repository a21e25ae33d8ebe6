"""Training batches. The batch of a step follows from the seed and that step alone, so a run can be repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glyphsmith.data.checking import CheckedSample
from glyphsmith.errors import GlyphsmithError, ImageError
from glyphsmith.images.augmentation import augment
from glyphsmith.images.loading import Pixels, load_image
from glyphsmith.images.preprocessing import Preprocessing, bucket_width
from glyphsmith.training.derive import Plan
from glyphsmith.training.model_shape import columns_needed

_CACHE_BYTES = 1 << 30
# Crops of one batch are all resized to one width, so their own widths may differ only this much.
_MOST_WIDTH_RATIO = 1.5
# Keeps the random streams for order, width and augmentation apart.
_ORDER, _WIDTH, _AUGMENT = range(3)


class Crops:
    """Samples as the network's input, loaded on demand and kept while they fit in memory."""

    def __init__(self, samples: Sequence[CheckedSample], preprocessing: Preprocessing) -> None:
        self.samples = samples
        self.labels = [item.sample.label for item in samples]
        self.widths = np.array([preprocessing.width_for(item.aspect) for item in samples])
        self._preprocessing = preprocessing
        self._cache: dict[int, Pixels] = {}
        self._room = _CACHE_BYTES

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Pixels:
        if index in self._cache:
            return self._cache[index]
        sample = self.samples[index].sample
        try:
            crop = self._preprocessing.apply(load_image(sample.image.read()))
        except ImageError as error:
            raise GlyphsmithError(f"{sample.name} changed during the run: {error}") from error
        if crop.nbytes <= self._room:
            self._cache[index] = crop
            self._room -= crop.nbytes
        return crop


@dataclass(frozen=True)
class Batch:
    crops: Pixels
    labels: list[str]


class Batches:
    """Each pass takes every sample once, in batches of like width."""

    def __init__(self, crops: Crops, plan: Plan) -> None:
        self._crops = crops
        self._plan = plan
        self._needed = np.array([columns_needed(plan.spec, label) for label in crops.labels])
        self._widths = np.maximum(crops.widths, self._needed)
        self._groups = _groups_of_like_width(self._widths, plan.batch_size)
        self._epoch = -1
        self._order: list[list[int]] = []
        self.steps_per_epoch = len(self._groups)

    def batch(self, step: int) -> Batch:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._shuffled(epoch)
        chosen = self._order[position]
        seed, strength = self._plan.seed, self._plan.augment
        jitter = np.exp(min(strength, 1) * np.random.default_rng([seed, _WIDTH, step]).uniform(-0.15, 0.1))
        width = bucket_width(max(float(np.median(self._widths[chosen])) * jitter, float(self._needed[chosen].max())))
        samples = [self._sample(step, index, width) for index in chosen]
        crops = [
            augment(crop, width, strength, np.random.default_rng([seed, _AUGMENT, step, index]))
            for index, (crop, _) in zip(chosen, samples, strict=True)
        ]
        return Batch(np.stack(crops), [label for _, label in samples])

    def _sample(self, step: int, index: int, width: int) -> tuple[Pixels, str]:
        mix, label = self._plan.mix, self._crops.labels[index]
        rendered = mix.stand_in(step * len(self._crops) + index, label, width, self._plan.spec) if mix else None
        return rendered or (self._crops[index], label)

    def _shuffled(self, epoch: int) -> list[list[int]]:
        rng = np.random.default_rng([self._plan.seed, _ORDER, epoch])
        # The noise changes who shares a batch from one pass to the next.
        by_width = np.argsort(np.log(self._widths) + rng.uniform(-0.1, 0.1, len(self._widths)))
        return [by_width[self._groups[index]].tolist() for index in rng.permutation(len(self._groups))]


def _groups_of_like_width(widths: np.ndarray, batch_size: int) -> list[slice]:
    """Cut the sorted widths into batches, ending one early where the widths have drifted too far."""
    ordered = np.sort(widths)
    groups: list[slice] = []
    start = 0
    while start < len(ordered):
        end = min(start + batch_size, int(np.searchsorted(ordered, ordered[start] * _MOST_WIDTH_RATIO, side="right")))
        groups.append(slice(start, end))
        start = end
    return groups
