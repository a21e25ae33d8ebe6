"""The detector: a small convolutional pyramid that says, for each cell of an image, where a wanted text lies."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.detector import Channel, DetectorSpec
from glyphsmith.modelfile.graph import Floats
from glyphsmith.training.nets.parts import Residual, convolution, planes
from glyphsmith.training.nets.trainable import Trainable

# About one cell in a hundred lies on a text.
_FIRST_SCORE = -4.5


class DetectorNetwork(Trainable):
    """It works at an eighth of the image's size and less, and gives four cells for each place there."""

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = spec.channels
        self.fine = nn.Sequential(
            convolution(3, half, (2, 2)),
            convolution(half, quarter, (2, 2)),
            convolution(quarter, eighth, (2, 2)),
            Residual(eighth),
        )
        self.middle = nn.Sequential(convolution(eighth, sixteenth, (2, 2)), Residual(sixteenth), Residual(sixteenth))
        self.coarse = nn.Sequential(
            convolution(sixteenth, coarsest, (2, 2)), Residual(coarsest), convolution(coarsest, sixteenth, kernel=1)
        )
        self.middle_with_context = convolution(sixteenth, eighth)
        self.fine_with_context = nn.Sequential(Residual(eighth), convolution(eighth, 2 * eighth, kernel=1))
        self.cells = nn.Conv2d(2 * eighth, 4 * len(Channel), 1)
        assert self.cells.bias is not None
        self.cells.weight.data *= 0.1
        self.cells.bias.data.zero_().view(len(Channel), 4)[Channel.SCORE] = _FIRST_SCORE

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(planes(images) / 64 - 2)
        middle = self.middle(fine)
        middle = self.middle_with_context(middle + functional.interpolate(self.coarse(middle), scale_factor=2.0))
        features = self.fine_with_context(fine + functional.interpolate(middle, scale_factor=2.0))
        # Half precision is too coarse for the corners.
        with torch.autocast(images.device.type, enabled=False):
            return functional.pixel_shuffle(self.cells(features.float()), 2)

    @torch.no_grad()
    def maps(self, images: Pixels) -> Floats:
        return self.eval()(torch.from_numpy(images).to(self.cells.weight.device)).cpu().numpy()

    def stages(self) -> list[nn.Module]:
        return list(self.fine)

    def decayed(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.ndim > 1]

    def output_layer(self) -> nn.Module:
        return self.cells
