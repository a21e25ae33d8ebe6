"""What lasts when pretraining stops: the model file itself, and the position in the schedule."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from glyphsmith.core.files import write_whole
from glyphsmith.learning.export.graph import to_onnx
from glyphsmith.learning.nets.bases import load_base
from glyphsmith.learning.nets.mini import MiniEncoder
from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.nets.trainable import Weights
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.opening import MINI, MINI_FILE
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from pretraining.corpus import ALPHABET
from pretraining.materials import HOME

TOTAL_STEPS = 48_000


@dataclass(frozen=True)
class Position:
    step: int = 0
    crops: int = 0
    seconds: int = 0


def _files(folder: Path | None) -> tuple[Path, Path]:
    return (folder / MINI_FILE.name, folder / "position.json") if folder else (MINI_FILE, HOME / "position.json")


def load(folder: Path | None) -> tuple[Network, Position]:
    """From `folder`, or the embedded model's own state. Where there is none, a new network."""
    model, position = _files(folder)
    if position.exists() and (base := load_base(str(model))):
        return base.network, Position(**json.loads(position.read_text(encoding="utf-8")))
    torch.manual_seed(0)
    spec = ModelSpec(
        architecture=Architecture(name=MINI, options=MiniEncoder.options_for({})),
        output="ctc",
        alphabet=ALPHABET,
        direction="ltr",
        text_rows=MiniEncoder.traits.text_rows,
        preprocessing=Preprocessing(
            colour="grey", height=32, stretch=1, min_width=24, max_width=DEFAULT_MAX_WIDTH, clearest_grey=True
        ),
    )
    return Network(spec), Position()


def save(spec: ModelSpec, weights: Weights, position: Position, folder: Path | None) -> None:
    model, position_file = _files(folder)
    network = Network(spec)
    network.load_weights(weights)
    write_whole(model, to_onnx(network, half=True))
    write_whole(position_file, json.dumps(asdict(position)) + "\n")
