"""One optimiser step, and the running average of the weights."""

import copy
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.optimisers import new_optimiser, optimiser_state, restore_optimiser
from glyphsmith.training.engine.task import NetworkT, Task
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.trainable import Weights

# The average spans about the last tenth of the steps so far. It needs no knowledge of the run's length,
# and forgets the starting weights at once.
_AVERAGE_POWER = 9


@dataclass(frozen=True)
class StepResult:
    """This process's summed loss, and the norm of the whole team's gradient.

    The loss is NaN, and nothing was learned, if the gradient was not finite.
    """

    loss: float
    gradient_norm: float


class _Loss(nn.Module):
    """The task's loss as a module, which is what `DistributedDataParallel` wraps."""

    def __init__(self, task: Task[Any, Any]) -> None:
        super().__init__()
        self.network, self._task = task.network, task

    def forward(self, batch: Any, guidance: float) -> Tensor:
        if batch is None:
            # A process with no samples in this step must still take part in summing the gradients.
            return 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        return self._task.loss(batch, guidance)


class Learner(Generic[NetworkT]):
    def __init__(self, task: Task[NetworkT, Any], settings: LoopSettings, device: Device, team: Team) -> None:
        self._task, self._settings, self._device, self._team = task, settings, device, team
        # Copied before they move: moving lays an LSTM's weights out for cuDNN, and a later copy would lose that.
        self.network, self.average = task.network, copy.deepcopy(task.network).eval()
        for model in (self.network, self.average):
            model.to(device.name)
            if device.kind != "mps":
                model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.train()
        for stage in self.network.stages()[: settings.frozen_stages]:
            stage.requires_grad_(False).eval()
        self._loss: nn.Module = _Loss(task)
        if team.size > 1:
            group = team.gradient_group(device.kind)
            self._loss = DistributedDataParallel(self._loss, process_group=group, forward_sync_buffers=False)
            self.average.load_weights(self.network.weights())
        self._trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._norms = [module for module in self.network.modules() if isinstance(module, nn.BatchNorm2d)]
        self._live, self._averaged = (list(model.weights().values()) for model in (self.network, self.average))
        self._scaler = torch.amp.GradScaler(device.kind, enabled=device.precision == "float16")
        self._new_optimiser = partial(new_optimiser, self.network, settings, self._scaler.is_enabled())
        self._optimiser = self._new_optimiser(task.rate_factors)
        self.steps_since_restart = 0

    def step(self, batches: Sequence[Any], rate: float, guidance: float) -> StepResult:
        with self._device.quick_products():
            return self._step(batches, rate, guidance)

    def _step(self, batches: Sequence[Any], rate: float, guidance: float) -> StepResult:
        self._optimiser.zero_grad()
        *others, last = batches or [None]
        loss = sum(self._backward(batch, guidance, is_last=False) for batch in others)
        loss += self._backward(last, guidance, is_last=True)
        self._scaler.unscale_(self._optimiser)
        norm = float(nn.utils.clip_grad_norm_(self._trained, self._settings.clip_norm or math.inf))
        # Under float16 an overflow is routine: the scaler skips that step and lowers its scale.
        if not self._scaler.is_enabled() and not math.isfinite(norm):
            return StepResult(math.nan, norm)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        share = (_AVERAGE_POWER + 1) / (self.steps_since_restart + _AVERAGE_POWER + 1)
        share = max(share, 1 / self._task.most_averaged_steps)
        for averaged, live in zip(self._averaged, self._live, strict=True):
            averaged.lerp_(live, share)
        self.steps_since_restart += 1
        return StepResult(loss, norm)

    def _backward(self, batch: Any, guidance: float, is_last: bool) -> float:
        module = self._loss
        with module.no_sync() if isinstance(module, DistributedDataParallel) and not is_last else nullcontext():
            with self._device.autocast():
                loss = module(batch, guidance)
            # The processes' gradients are averaged, and must add up.
            self._scaler.scale(loss * self._team.size / self._task.loss_divisor).backward()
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

        In small batches a network learns to lean on each batch's own statistics, which the exported model lacks.
        """
        if any(norm.training for norm in self._norms):
            self.share_statistics()
            for norm in self._norms:
                norm.eval()

    def restart_from(self, weights: Weights) -> None:
        """Go back to `weights`, and forget the momentum that led away from them."""
        self.network.load_weights(weights)
        self.average.load_weights(weights)
        self._optimiser = self._new_optimiser(self._task.rate_factors)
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
