"""Muon: momentum, with each matrix's update made orthogonal. Other weights get AdamW.

torch's own Muon takes no convolution kernels, and works in bfloat16, which most CPUs only emulate.
"""

import math
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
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


class Muon(torch.optim.AdamW):
    """Groups with `orthogonal` set get Muon's update."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        groups = self.param_groups
        for group in (group for group in groups if group["orthogonal"]):
            for matrix in group["params"]:
                if not self.state[matrix]:
                    # AdamW expects a count of steps in any state that it loads.
                    self.state[matrix].update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))
                momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                update = orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
        self.param_groups = [group for group in groups if not group["orthogonal"]]
        try:
            super().step()
        finally:
            self.param_groups = groups
