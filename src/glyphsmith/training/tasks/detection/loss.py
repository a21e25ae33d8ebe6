"""The detector's loss."""

import torch
from torch import Tensor
from torch.nn import functional

from glyphsmith.modelfile.spec import Channel
from glyphsmith.training.nets.network import DetectorNetwork
from glyphsmith.training.tasks.detection.patches import FOR_ENDS, FOR_SCORE, FOR_SHAPE, Views

_CELLS_FOR_A_TEXT = 40
# A box that ends too soon loses a character, whereas one that goes on mostly gains paper.
_FOR_FALLING_SHORT = 2


def loss_on(views: Views, network: DetectorNetwork) -> Tensor:
    images, targets = (torch.from_numpy(own).to(network.cells.weight.device) for own in (views.images, views.targets))
    return detection_loss(network(images), targets)


def detection_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Summed over the patches, and about 1 for a text that is found poorly."""
    score = Channel.SCORE
    total = functional.binary_cross_entropy_with_logits(
        maps[:, score], targets[:, score], targets[:, FOR_SCORE], reduction="sum"
    )
    on_text = targets[:, FOR_SHAPE] > 0
    wanted, given = targets.permute(0, 2, 3, 1)[on_text].T, maps.permute(0, 2, 3, 1)[on_text].T
    errors, cos, sin = given - wanted[: len(Channel)], wanted[Channel.COS], wanted[Channel.SIN]
    along = errors[Channel.ACROSS] * cos + errors[Channel.DOWN] * sin
    across = errors[Channel.DOWN] * cos - errors[Channel.ACROSS] * sin
    overshoots = errors[Channel.HALF_LENGTH] + torch.stack([along, -along])
    ends = torch.maximum(overshoots, -_FOR_FALLING_SHORT * overshoots).sum(dim=0)
    shape = 2 * across.abs() + 2 * errors[Channel.LOG_HEIGHT].abs()
    shape += errors[Channel.AXIS_COS].abs() + errors[Channel.AXIS_SIN].abs()
    # Squared, so that doubt about which way is up gives a short vector, and not a guess.
    shape += (errors[Channel.COS].square() + errors[Channel.SIN].square()) / 2
    total += (shape * wanted[FOR_SHAPE] + ends * wanted[FOR_ENDS] / 2).sum()
    return torch.as_tensor(total / _CELLS_FOR_A_TEXT)
