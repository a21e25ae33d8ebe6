"""The optimisers, and their state as named tensors. Constants are TensorFlow's, whose rates users bring along."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn, optim

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine.muon import Muon, is_hidden_matrix
from glyphsmith.training.nets.trainable import Trainable, Weights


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
