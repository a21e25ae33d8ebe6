"""Loading an ImageNet ResNet-18, as timm publishes it, into the classifier's own module."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from glyphsmith.core.settings.recipes import CLASSIFIER
from glyphsmith.core.settings.schema import RESNET18
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.training.nets.network import Network, options_for, restore_network

_SIDE = 224


def is_resnet18(path: Path) -> bool:
    try:
        with safe_open(path, framework="pt") as file:
            names = set(file.keys())
    except (OSError, SafetensorError):
        return False
    return {"layer4.1.conv2.weight", "fc.weight", "fc.bias"} <= names and "layer4.2.conv1.weight" not in names


def import_resnet18(path: Path) -> Network:
    published = load_file(path)
    options = options_for(CLASSIFIER, {"cnn": RESNET18, "colours": 3, "height": _SIDE, "width": _SIDE})
    spec = ModelSpec(
        architecture=Architecture(name=CLASSIFIER, options=options),
        output="class",
        alphabet=tuple(f"ImageNet class {number}" for number in range(len(published["fc.bias"]))),
        direction="ltr",
        preprocessing=Preprocessing(colour="rgb", height=_SIDE, width=_SIDE, stretch=1, min_width=1, max_width=_SIDE),
    )
    weights = {f"encoder.backbone.{name}": tensor for name, tensor in published.items()}
    weights |= {f"head.classifier.{part}": published[f"fc.{part}"] for part in ("weight", "bias")}
    return restore_network(spec, weights, path)
