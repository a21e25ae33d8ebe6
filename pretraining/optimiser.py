"""Muon for the encoder's matrices and kernels, and AdamW for the rest, in step across processes."""

import torch
from torch import Tensor, distributed
from torch.nn.utils import clip_grad_norm_

from glyphsmith.learning.engine.muon import is_hidden_matrix, orthogonalised
from glyphsmith.learning.nets.network import Network

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05


def sum_across_processes(tensors: list[Tensor]) -> None:
    if distributed.get_world_size() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, summed in zip(tensors, torch.split(flat, [tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(summed.view(tensor.shape))


class Optimiser:
    def __init__(self, network: Network) -> None:
        self._parameters = list(network.parameters())
        hidden = [weight for weight in network.encoder.parameters() if is_hidden_matrix(weight)]
        self._matrices = sorted(hidden, key=Tensor.numel)
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        others = [weight for weight in self._parameters if not any(weight is matrix for matrix in hidden)]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0)
        for weight in self._parameters:
            weight.grad = torch.zeros_like(weight)
        self._gradients = {weight: weight.grad for weight in self._parameters if weight.grad is not None}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients of all processes, and clear them. Each process orthogonalises its share."""
        sum_across_processes(list(self._gradients.values()))
        clip_grad_norm_(self._parameters, 1.0, error_if_nonfinite=True)
        updates = [torch.zeros(matrix.shape) for matrix in self._matrices]
        for index in range(distributed.get_rank(), len(updates), distributed.get_world_size()):
            gradient = self._gradients[self._matrices[index]]
            momentum = self._momenta[index].lerp_(gradient, 1 - _MOMENTUM)
            updates[index] = orthogonalised(gradient.lerp(momentum, _MOMENTUM))
        sum_across_processes(updates)
        for matrix, update in zip(self._matrices, updates, strict=True):
            matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(update, alpha=rate)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for gradient in self._gradients.values():
            gradient.zero_()
