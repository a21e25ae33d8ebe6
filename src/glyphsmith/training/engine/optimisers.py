"""The optimisers, and their state as named tensors. Constants are TensorFlow's, whose rates users bring along."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn, optim

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.nets.trainable import Trainable, Weights

_MUON_MOMENTUM = 0.95
# The published coefficients of Muon's Newton-Schulz iteration.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
# Gives an orthogonal update about the size of AdamW's, so that one rate serves both.
_LIKE_ADAM = 0.2


def orthogonalised(update: Tensor) -> Tensor:
    matrix = update.reshape(len(update), -1)
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC), wide, beta=_LINEAR)
    return torch.reshape(wide.T if is_tall else wide, update.shape) * (_LIKE_ADAM * math.sqrt(max(matrix.shape)))


def is_hidden_matrix(weight: Tensor) -> bool:
    """Not a first layer, a depthwise kernel or a score, which are too thin for orthogonality to mean much."""
    return weight.ndim > 1 and min(weight.shape[:2]) > 8


class Muon(optim.AdamW):
    """Momentum, with each matrix's update made orthogonal, in groups that have `orthogonal` set. Others get AdamW.

    torch's own Muon takes no convolution kernels, and works in bfloat16, which most CPUs only emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        groups = self.param_groups
        for group in (group for group in groups if group["orthogonal"]):
            for matrix in group["params"]:
                if not self.state[matrix]:
                    # AdamW expects a count of steps in any state that it loads.
                    self.state[matrix].update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))
                momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MUON_MOMENTUM)
                update = orthogonalised(matrix.grad.lerp(momentum, _MUON_MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            super().step()
        finally:
            self.param_groups = groups


def new_optimiser(
    network: Trainable, settings: LoopSettings, may_overflow: bool, rate_factors: Mapping[nn.Module, float]
) -> optim.Optimizer:
    """Each group has a `factor` for its rate."""
    groups, momentum, betas = _groups(network, settings, rate_factors), settings.momentum, (0.9, settings.beta2)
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


def _groups(
    network: Trainable, settings: LoopSettings, rate_factors: Mapping[nn.Module, float]
) -> list[dict[str, Any]]:
    decayed, outputs = set(network.decayed()), set(network.output_layer().parameters())
    factors = {weight: factor for part, factor in rate_factors.items() for weight in part.parameters()}
    members = defaultdict(list)
    for weight in network.parameters():
        if weight.requires_grad:
            factor = settings.output_rate_factor if weight in outputs else factors.get(weight, 1.0)
            decay = settings.weight_decay if weight in decayed else 0.0
            orthogonal = settings.optimiser == "muon" and weight not in outputs and is_hidden_matrix(weight)
            members[factor, decay, orthogonal].append(weight)
    return [
        {"params": weights, "factor": factor, "weight_decay": decay, "orthogonal": orthogonal}
        for (factor, decay, orthogonal), weights in members.items()
    ]


def optimiser_state(optimiser: optim.Optimizer, network: Trainable) -> Weights:
    return {
        f"{name}/{key}": value.to("cpu", copy=True).contiguous()
        for name, weight in network.named_parameters()
        for key, value in optimiser.state.get(weight, {}).items()
    }


def restore_optimiser(optimiser: optim.Optimizer, network: Trainable, tensors: Weights) -> None:
    weights = dict(network.named_parameters())
    places = {
        weight: place for place, weight in enumerate(w for group in optimiser.param_groups for w in group["params"])
    }
    state: dict[int, Weights] = defaultdict(dict)
    for full_name, tensor in tensors.items():
        name, _, key = full_name.partition("/")
        # Fused kernels walk raw memory, so a tensor must be laid out as its weight is.
        laid_out = torch.empty_like(weights[name]).copy_(tensor) if tensor.ndim else tensor.clone()
        state[places[weights[name]]][key] = laid_out
    optimiser.load_state_dict({**optimiser.state_dict(), "state": dict(state)})
