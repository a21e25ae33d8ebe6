"""What the training loop needs of any network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from torch import Tensor, nn

Weights = dict[str, Tensor]


class Trainable(nn.Module, ABC):
    @abstractmethod
    def stages(self) -> list[nn.Module]:
        """The parts that `frozen_stages` counts, from the input on."""

    def decayed(self) -> list[Tensor]:
        """The weights that weight decay acts on."""
        return [weight for weight in self.parameters() if weight.ndim > 1]

    @abstractmethod
    def output_layer(self) -> nn.Module:
        """The part that `output_rate_factor` applies to."""

    def weights(self) -> Weights:
        """Everything that decides the output, under its torch name. The tensors are the network's own, not copies."""
        # The rest is batch norm's count of batches, which is unused with a fixed momentum.
        return {name: tensor for name, tensor in self.state_dict().items() if tensor.is_floating_point()}

    def copy_weights(self) -> Weights:
        return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in self.weights().items()}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            if weights[name].shape != tensor.shape:
                raise ValueError(f"{name} has shape {tuple(weights[name].shape)}, not {tuple(tensor.shape)}")
            tensor.copy_(weights[name])
