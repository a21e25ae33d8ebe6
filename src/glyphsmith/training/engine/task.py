"""What the loop is given to learn. A task supplies batches, a loss and a validation, and the loop does the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

from glyphsmith.training.nets.trainable import Trainable

NetworkT = TypeVar("NetworkT", bound=Trainable)
BatchT = TypeVar("BatchT")

# With fewer targets, the best of ten validations is often an early, half-trained model that had luck.
_FEW_TARGETS = 1000


@dataclass(frozen=True)
class Result:
    """How the weights of one step did on held-out data. `scores` are the task's own figures, as JSON.

    A sample has one or more targets, such as a text's characters. `loss` and `error` are means over the targets,
    and `accuracy` is the share of the samples that are wholly right.
    """

    step: int
    loss: float
    error: float
    accuracy: float
    scores: dict[str, Any]

    def beats(self, other: "Result", by_accuracy: bool = False) -> bool:
        if not math.isfinite(self.loss):
            return False
        if by_accuracy and self.accuracy != other.accuracy:
            return self.accuracy > other.accuracy
        return (self.error, self.loss) < (other.error, other.loss)


@dataclass(frozen=True)
class Validation:
    """`sets` is empty unless there are several. `examples` pair what was wanted with what the network gave."""

    pooled: Result
    sets: dict[str, Result]
    examples: list[tuple[str, str]]
    targets: int
    # Without one, `loss` is 0 and is not shown.
    has_loss: bool = True

    def trails_by_chance(self, best: Result) -> bool:
        """Whether the data is little, and `best` leads by at most two standard deviations of the errors' difference.

        One would be too few, since `best` is the luckiest of several, and a sample's errors come together.
        """
        errors, fewest = (round(result.error * self.targets) for result in (self.pooled, best))
        return self.targets < _FEW_TARGETS and errors - fewest <= 2 * math.sqrt(errors + fewest)


class Task(ABC, Generic[NetworkT, BatchT]):
    """Each process has one. The loop trains its `network` in place."""

    network: NetworkT
    steps_per_epoch: int
    # A step's summed loss is divided by this constant, so that a sample in a short batch weighs no more than others.
    loss_divisor: float
    # For parts of the network that learn at another rate than the run's.
    rate_factors: Mapping[nn.Module, float] = MappingProxyType({})

    # The linear schedule holds its rate until this much of the budget is spent.
    decay_from = 0.3
    # From here on, batch norm uses its stored statistics. The rate is low enough by then to do without its steadying.
    fixed_statistics_from = 0.8
    # The running average of the weights spans no more steps than this.
    most_averaged_steps = math.inf

    @abstractmethod
    def batches(self, step: int) -> Sequence[BatchT]:
        """This process's samples for a step, in pieces that each fit in one pass. There may be none."""

    @abstractmethod
    def loss(self, batch: BatchT, guidance: float) -> Tensor:
        """Summed over the batch. `guidance`, from 1 down to 0, is how much help a new network should get."""

    @abstractmethod
    def count_targets(self, batch: BatchT) -> int:
        """What a batch's loss is divided by, to compare it with others."""

    @abstractmethod
    def validate(self, network: NetworkT, step: int) -> Validation:
        """Score a copy of the network that has the averaged weights. All processes must get the same result."""

    def is_review_due(self, step: int, progress: float) -> bool:
        return False

    @property
    def review_is_risky(self) -> bool:
        """Then the weights are validated before it, so that they are kept if it does harm."""
        return False

    def review(self, network: NetworkT, step: int, progress: float) -> None:
        """Change what is to be learned, by what the averaged weights can do now."""
        raise NotImplementedError
