"""The classifier: four plain convolutions and two hidden layers, or ResNet-18, and one class for a whole image."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.core.settings.schema import RESNET18
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.layers import cross_entropy, map_shape, planes, scaled
from glyphsmith.training.nets.parts import Encoder, Head, Options, Traits
from glyphsmith.training.nets.resnet import resnet18


class ClassHead(Head):
    output = "class"

    def __init__(self, feature_size: int, spec: ModelSpec, *, label_smoothing: float = 0) -> None:
        super().__init__(feature_size, spec)
        self.symbols = list(spec.alphabet)
        self._rows = {name: row for row, name in enumerate(spec.alphabet)}
        self._smoothing = label_smoothing
        self.classifier = nn.Linear(feature_size, len(self.symbols))

    def length(self, label: str) -> int:
        return 1

    def knows(self, label: str) -> bool:
        return label in self._rows

    def forward(self, features: Tensor) -> Tensor:
        """(batch, 1, features) to log-probabilities (batch, classes)."""
        return functional.log_softmax(self.classifier(features[:, 0].float()), dim=1)

    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        targets = torch.tensor([self._rows[label] for label in labels], device=features.device)
        return cross_entropy(self.classifier(features[:, 0]), targets, self._smoothing)


class _Standardise(nn.Module):
    """Over all of an image's pixels and channels together, which keeps its hues."""

    def forward(self, pixels: Tensor) -> Tensor:
        centred = pixels - pixels.mean((1, 2, 3), keepdim=True)
        return centred * torch.rsqrt((centred * centred).mean((1, 2, 3), keepdim=True) + 1)


def _plain(colours: int, scale: float, batch_norm: bool) -> nn.Sequential:
    sizes = [colours, *(scaled(channels, scale) for channels in (60, 90, 120, 150))]
    stages = (
        nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=not batch_norm),
            nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
        )
        for inputs, outputs in pairwise(sizes)
    )
    return nn.Sequential(_Standardise(), *stages)


class ClassifierEncoder(Encoder):
    traits = Traits(ClassHead, "rgb", heights=(48,), batch_columns=1024, learning_rate=1e-3)

    @classmethod
    def stronger_base(cls, options: Options) -> str | None:
        return None if options.get("cnn") == RESNET18 else RESNET18

    def __init__(
        self,
        *,
        colours: int,
        height: int,
        width: int,
        cnn: str = "plain",
        channel_scale: float = 1,
        batch_norm: bool = False,
        hidden_size: int = 200,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        if cnn not in ("plain", RESNET18):
            raise ValueError(f"its cnn is plain or {RESNET18}")
        self.backbone = resnet18() if cnn == RESNET18 else _plain(colours, channel_scale, batch_norm)
        channels, rows, columns = map_shape(self.backbone, colours, height, width)
        if cnn == RESNET18:
            self.feature_size = channels
            self.hidden = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(dropout))
            return
        self.feature_size = hidden_size
        self.hidden = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(channels * rows * columns, hidden_size),
            nn.ReLU(True),
            nn.Linear(hidden_size, hidden_size),
            nn.ReLU(True),
        )

    def stages(self) -> list[nn.Module]:
        return [stage for stage in self.backbone if list(stage.parameters())]

    def decayed(self) -> list[Tensor]:
        return [weight for weight in self.hidden.parameters() if weight.ndim > 1] or super().decayed()

    def forward(self, crops: Tensor) -> Tensor:
        features: Tensor = self.hidden(self.backbone(planes(crops)))
        return features[:, None]
