"""One optimiser step, and the running average of the weights."""

import copy
import math
from collections.abc import Sequence

import torch

from glyphsmith.data.loading import Batch
from glyphsmith.nets.network import Network, Weights
from glyphsmith.training.derive import Plan

# The average spans about the last tenth of the steps so far. It needs no knowledge of the run's length,
# and forgets the starting weights at once.
_AVERAGE_POWER = 9
# The output rows must move furthest, above all those of new characters, and disturb nothing below them.
_HEAD_RATE_FACTOR = 3.0


class Learner:
    def __init__(self, network: Network, plan: Plan) -> None:
        self._plan = plan
        self.network = network.to(plan.device.name)
        if plan.device.kind != "mps":
            self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval()
        self.network.train()
        for stage in self.network.encoder.stages()[: plan.frozen_stages]:
            stage.requires_grad_(False).eval()
        self._trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._norms = [module for module in self.network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        self._live, self._averaged = (list(model.weights().values()) for model in (self.network, self.average))
        self._scaler = torch.amp.GradScaler(plan.device.kind, enabled=plan.device.precision == "float16")
        self._optimiser = self._new_optimiser()
        self.steps_since_restart = 0

    def _new_optimiser(self) -> torch.optim.Optimizer:
        encoder = [parameter for parameter in self.network.encoder.parameters() if parameter.requires_grad]
        groups = [
            {"params": [parameter for parameter in encoder if parameter.ndim > 1], "factor": 1.0},
            {"params": [parameter for parameter in encoder if parameter.ndim <= 1], "factor": 1.0, "weight_decay": 0},
            {"params": list(self.network.head.parameters()), "factor": _HEAD_RATE_FACTOR, "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=self._plan.weight_decay, fused=True)

    def step(self, parts: Sequence[Batch], rate: float, guidance: float) -> float:
        """Learn from a batch and return its loss for each character: NaN, with no update, if that was not finite."""
        device = self._plan.device
        with device.autocast():
            losses = [
                self.network(torch.from_numpy(part.crops).to(device.name), part.labels, guidance) for part in parts
            ]
        total = torch.cat(losses).sum()
        loss = float(total.detach()) / sum(max(1, len(label)) for part in parts for label in part.labels)
        if not math.isfinite(loss):
            return math.nan
        self._optimiser.zero_grad()
        # By the nominal size, so that a sample in a short batch weighs no more than any other.
        self._scaler.scale(total / self._plan.batch_size).backward()  # type: ignore[no-untyped-call]
        self._scaler.unscale_(self._optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self._trained, self._plan.clip_norm)
        # Under float16 an overflow is routine: the scaler skips that step and lowers its scale.
        if not self._scaler.is_enabled() and not math.isfinite(norm):
            return math.nan
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        share = (_AVERAGE_POWER + 1) / (self.steps_since_restart + _AVERAGE_POWER + 1)
        for averaged, live in zip(self._averaged, self._live, strict=True):
            averaged.lerp_(live, share)
        self.steps_since_restart += 1
        return loss

    def fix_statistics(self) -> None:
        """Normalise with the stored statistics from now on, as the exported model will.

        In small batches a network learns to lean on each batch's own statistics, which reading lacks.
        """
        for norm in self._norms:
            norm.eval()

    def restart_from(self, weights: Weights) -> None:
        """Go back to `weights`, and forget the momentum that led away from them."""
        self.network.load_weights(weights)
        self.average.load_weights(weights)
        self._optimiser = self._new_optimiser()
        self.steps_since_restart = 0
