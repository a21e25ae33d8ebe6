"""One optimiser step, and the running average of the weights."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from glyphsmith.data.loading import Batch
from glyphsmith.learning.engine.optimisers import new_optimiser, optimiser_state, restore_optimiser
from glyphsmith.learning.engine.team import ALONE, Team
from glyphsmith.learning.nets.network import Network, Weights
from glyphsmith.learning.tasks.recognise.derive import Plan

# The average spans about the last tenth of the steps so far. It needs no knowledge of the run's length,
# and forgets the starting weights at once.
_AVERAGE_POWER = 9


@dataclass(frozen=True)
class Lesson:
    """This process's summed loss and the length of its labels, and the norm of the whole team's gradient.

    The loss is NaN, and nothing was learned, if the gradient was not finite.
    """

    loss: float
    length: int
    gradient_norm: float


class _SummedLoss(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor | None, labels: Sequence[str], guidance: float) -> Tensor:
        if crops is None:
            # A process with no samples in this step must still take part in summing the gradients.
            return 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        losses: Tensor = self.network(crops, labels, guidance)
        return losses.sum()


class Learner:
    def __init__(self, network: Network, plan: Plan, team: Team = ALONE) -> None:
        self._plan, self._team = plan, team
        # Copied before they move: moving lays an LSTM's weights out for cuDNN, and a later copy would lose that.
        self.network, self.average = network, copy.deepcopy(network).eval()
        for model in (self.network, self.average):
            model.to(plan.device.name)
            if plan.device.kind != "mps":
                model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.train()
        for stage in self.network.encoder.stages()[: plan.frozen_stages]:
            stage.requires_grad_(False).eval()
        self._loss: nn.Module = _SummedLoss(self.network)
        if team.size > 1:
            group = team.gradient_group(plan.device.kind)
            self._loss = DistributedDataParallel(self._loss, process_group=group, forward_sync_buffers=False)
            self.average.load_weights(self.network.weights())
        self._trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._norms = [module for module in self.network.modules() if isinstance(module, nn.BatchNorm2d)]
        self._live, self._averaged = (list(model.weights().values()) for model in (self.network, self.average))
        self._scaler = torch.amp.GradScaler(plan.device.kind, enabled=plan.device.precision == "float16")
        self._optimiser = new_optimiser(self.network, plan)
        self.steps_since_restart = 0

    def step(self, parts: Sequence[Batch], rate: float, guidance: float) -> Lesson:
        self._optimiser.zero_grad()
        pieces = list(self._pieces(parts))
        loss = sum(self._backward(piece, guidance, is_last=piece is pieces[-1]) for piece in pieces)
        length = sum(self.network.head.length(label) for part in parts for label in part.labels)
        self._scaler.unscale_(self._optimiser)
        norm = float(nn.utils.clip_grad_norm_(self._trained, self._plan.settings.clip_norm or math.inf))
        # Under float16 an overflow is routine: the scaler skips that step and lowers its scale.
        if not self._scaler.is_enabled() and not math.isfinite(norm):
            return Lesson(math.nan, length, norm)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        share = (_AVERAGE_POWER + 1) / (self.steps_since_restart + _AVERAGE_POWER + 1)
        for averaged, live in zip(self._averaged, self._live, strict=True):
            averaged.lerp_(live, share)
        self.steps_since_restart += 1
        return Lesson(loss, length, norm)

    def _pieces(self, parts: Sequence[Batch]) -> Iterator[Batch | None]:
        size = math.ceil(self._plan.batch_size / self._team.size / self._plan.accumulate)
        for part in parts:
            for start in range(0, len(part.labels), size):
                yield Batch(part.crops[start : start + size], part.labels[start : start + size])
        if not parts:
            yield None

    def _backward(self, piece: Batch | None, guidance: float, is_last: bool) -> float:
        device, module = self._plan.device, self._loss
        with module.no_sync() if isinstance(module, DistributedDataParallel) and not is_last else nullcontext():
            with device.autocast():
                crops = torch.from_numpy(piece.crops).to(device.name) if piece else None
                loss = module(crops, piece.labels if piece else (), guidance)
            # By the nominal size, so that a sample in a short batch weighs no more than any other.
            # The processes' gradients are averaged, and must add up.
            self._scaler.scale(loss * self._team.size / self._plan.batch_size).backward()
        return float(loss.detach())

    def share_statistics(self) -> None:
        """Each process has gathered batch norm's statistics from its own samples. The leader's count."""
        self._team.copy_from_leader(
            statistics
            for model in (self.network, self.average)
            for name, statistics in model.named_buffers()
            if name.endswith(("running_mean", "running_var"))
        )

    def fix_statistics(self) -> None:
        """Normalise with the stored statistics from now on, as the exported model will.

        In small batches a network learns to lean on each batch's own statistics, which reading lacks.
        """
        if any(norm.training for norm in self._norms):
            self.share_statistics()
            for norm in self._norms:
                norm.eval()

    def restart_from(self, weights: Weights) -> None:
        """Go back to `weights`, and forget the momentum that led away from them."""
        self.network.load_weights(weights)
        self.average.load_weights(weights)
        self._optimiser = new_optimiser(self.network, self._plan)
        self.steps_since_restart = 0

    def state(self) -> dict[str, Weights]:
        scaler = {key: torch.tensor(value, dtype=torch.float64) for key, value in self._scaler.state_dict().items()}
        return {
            "": self.average.copy_weights(),
            "live": self.network.copy_weights(),
            "optimiser": optimiser_state(self._optimiser, self.network),
            "scaler": scaler,
            "count": {"steps_since_restart": torch.tensor(self.steps_since_restart)},
        }

    def restore(self, state: dict[str, Weights]) -> None:
        self.average.load_weights(state[""])
        self.network.load_weights(state["live"])
        restore_optimiser(self._optimiser, self.network, state.get("optimiser", {}))
        if "scaler" in state and self._scaler.is_enabled():
            fresh = self._scaler.state_dict()
            self._scaler.load_state_dict({key: type(fresh[key])(state["scaler"][key].item()) for key in fresh})
        self.steps_since_restart = int(state["count"]["steps_since_restart"])
