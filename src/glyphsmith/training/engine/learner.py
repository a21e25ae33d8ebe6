"""One optimiser step, and the running average of the weights."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Generic

import torch
from torch import Tensor, nn, optim
from torch.nn.parallel import DistributedDataParallel

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.task import NetworkT, Task
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.trainable import Weights

_MUON_MOMENTUM = 0.95
# The published coefficients of Muon's Newton-Schulz iteration.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
# Gives an orthogonal update about the size of AdamW's, so that one rate serves both.
_LIKE_ADAM = 0.2
# The average spans about the last tenth of the steps so far. It needs no knowledge of the run's length,
# and forgets the starting weights at once.
_AVERAGE_POWER = 9


def _orthogonalised(update: Tensor) -> Tensor:
    matrix = update.reshape(len(update), -1)
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC), wide, beta=_LINEAR)
    return torch.reshape(wide.T if is_tall else wide, update.shape) * (_LIKE_ADAM * math.sqrt(max(matrix.shape)))


def _is_hidden_matrix(weight: Tensor) -> bool:
    """Not a first layer, a depthwise kernel or a score, which are too thin for orthogonality to mean much."""
    return weight.ndim > 1 and min(weight.shape[:2]) > 8


class Muon(optim.AdamW):
    """Momentum, with each matrix's update made orthogonal, in groups that have `orthogonal` set. Others get AdamW.

    torch's own Muon takes no convolution kernels, and works in bfloat16, which most CPUs only emulate.
    """

    # The processes that share out the matrices.
    team = ALONE

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        groups, team = self.param_groups, self.team
        matrices = [(matrix, group) for group in groups if group["orthogonal"] for matrix in group["params"]]
        matrices.sort(key=lambda own: own[0].numel())
        for place, (matrix, group) in enumerate(matrices):
            if not self.state[matrix]:
                # AdamW expects a count of steps in any state that it loads.
                self.state[matrix].update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))
            momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MUON_MOMENTUM)
            if place % team.size == team.rank:
                update = _orthogonalised(matrix.grad.lerp(momentum, _MUON_MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
        for rank in range(team.size):
            team.copy_from(rank, (matrix for matrix, _ in matrices[rank :: team.size]))
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            super().step()
        finally:
            self.param_groups = groups


def _optimiser_for(groups: list[dict[str, Any]], settings: LoopSettings, may_overflow: bool) -> optim.Optimizer:
    """Constants are TensorFlow's, whose rates users bring along."""
    momentum, betas = settings.momentum, (0.9, settings.beta2)
    match settings.optimiser:
        case "adamw":
            return optim.AdamW(groups, betas=betas, fused=True)
        case "muon":
            # A fused optimiser is trusted to skip float16's overflows itself, which Muon's own update does not.
            return Muon(groups, betas=betas, fused=not may_overflow)
        case "adam":
            return optim.Adam(groups, betas=betas, fused=True)
        case "sgd":
            return optim.SGD(groups)
        case "momentum" | "nesterov":
            return optim.SGD(groups, momentum=momentum, nesterov=settings.optimiser == "nesterov")
        case "adadelta":
            return optim.Adadelta(groups, rho=0.95, eps=1e-8)
        case "adagrad":
            return optim.Adagrad(groups, initial_accumulator_value=0.1)
        case "rmsprop":
            # TensorFlow adds 1e-10 under the root, and torch adds outside it.
            return optim.RMSprop(groups, alpha=0.9, eps=1e-5, momentum=momentum)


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
        self._restart_optimiser()

    def _restart_optimiser(self) -> None:
        """Each group has a `factor` for its rate."""
        settings, members = self._settings, defaultdict(list)
        decayed, outputs = set(self.network.decayed()), set(self.network.output_layer().parameters())
        factors = {weight: factor for part, factor in self._task.rate_factors.items() for weight in part.parameters()}
        for weight in self._trained:
            factor = settings.output_rate_factor if weight in outputs else factors.get(weight, 1.0)
            decay = settings.weight_decay if weight in decayed else 0.0
            orthogonal = settings.optimiser == "muon" and weight not in outputs and _is_hidden_matrix(weight)
            members[factor, decay, orthogonal].append(weight)
        groups = [
            {"params": weights, "factor": factor, "weight_decay": decay, "orthogonal": orthogonal}
            for (factor, decay, orthogonal), weights in members.items()
        ]
        self._optimiser = _optimiser_for(groups, settings, self._scaler.is_enabled())
        # A GPU is quicker to do them all than to wait for the others'.
        if isinstance(self._optimiser, Muon) and self._device.kind == "cpu":
            self._optimiser.team = self._team
        self.steps_since_restart = 0

    def step(self, batches: Sequence[Any], rate: float, guidance: float) -> tuple[float, float]:
        """This process's summed loss, and the norm of the whole team's gradient.

        The loss is NaN, and nothing was learned, if the gradient was not finite.
        """
        self._optimiser.zero_grad()
        *others, last = batches or [None]
        loss = sum(self._backward(batch, guidance, is_last=False) for batch in others)
        loss += self._backward(last, guidance, is_last=True)
        self._scaler.unscale_(self._optimiser)
        norm = float(nn.utils.clip_grad_norm_(self._trained, self._settings.clip_norm or math.inf))
        # Under float16 an overflow is routine: the scaler skips that step and lowers its scale.
        if not self._scaler.is_enabled() and not math.isfinite(norm):
            return math.nan, norm
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        share = (_AVERAGE_POWER + 1) / (self.steps_since_restart + _AVERAGE_POWER + 1)
        share = max(share, 1 / self._task.most_averaged_steps)
        for averaged, live in zip(self._averaged, self._live, strict=True):
            averaged.lerp_(live, share)
        self.steps_since_restart += 1
        return loss, norm

    def _backward(self, batch: Any, guidance: float, is_last: bool) -> float:
        module = self._loss
        with module.no_sync() if isinstance(module, DistributedDataParallel) and not is_last else nullcontext():
            with self._device.autocast():
                loss = module(batch, guidance)
            # The processes' gradients are averaged, and must add up.
            self._scaler.scale(loss * self._team.size / self._task.loss_divisor).backward()
        return float(loss.detach())

    def share_statistics(self) -> None:
        """Each process has gathered batch norm's statistics from its own samples. The leader's count.

        A checkpoint holds only those, so this must come before anything reads with the averaged network.
        """
        buffers = [*self.network.named_buffers(), *self.average.named_buffers()]
        self._team.copy_from(0, (own for name, own in buffers if name.endswith(("running_mean", "running_var"))))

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
        self._restart_optimiser()

    def state(self) -> dict[str, Weights]:
        scaler = {key: torch.tensor(value, dtype=torch.float64) for key, value in self._scaler.state_dict().items()}
        optimiser = {
            f"{name}/{key}": value.to("cpu", copy=True).contiguous()
            for name, weight in self.network.named_parameters()
            for key, value in self._optimiser.state.get(weight, {}).items()
        }
        return {
            "": self.average.copy_weights(),
            "live": self.network.copy_weights(),
            "optimiser": optimiser,
            "scaler": scaler,
            "count": {"steps_since_restart": torch.tensor(self.steps_since_restart)},
        }

    def restore(self, state: dict[str, Weights]) -> None:
        self.average.load_weights(state[""])
        self.network.load_weights(state["live"])
        for full_name, tensor in state.get("optimiser", {}).items():
            name, _, key = full_name.partition("/")
            weight = self.network.get_parameter(name)
            # Fused kernels walk raw memory, so a tensor must be laid out as its weight is.
            laid_out = torch.empty_like(weight).copy_(tensor) if tensor.ndim else tensor.clone()
            self._optimiser.state[weight][key] = laid_out
        # Loading moves each count of steps to the device where its optimiser wants it.
        self._optimiser.load_state_dict(self._optimiser.state_dict())
        if "scaler" in state and self._scaler.is_enabled():
            fresh = self._scaler.state_dict()
            self._scaler.load_state_dict({key: type(fresh[key])(state["scaler"][key].item()) for key in fresh})
        self.steps_since_restart = int(state["count"]["steps_since_restart"])
