"""Scoring a network on held-out crops, with the decoding that `Reader` uses."""

import math
from dataclasses import dataclass

import torch

from glyphsmith.nets.network import Network
from glyphsmith.reading.decoding import Reading, batches_of_equal_shape, decoder_for
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.metrics import Scores, score
from glyphsmith.training.batches import Crops
from glyphsmith.training.model_shape import columns_needed


@dataclass(frozen=True)
class Validation:
    scores: Scores
    # For each character, over the labels that the network could give at all. The others still count as errors.
    loss: float
    readings: list[Reading]

    def beats(self, other: "Validation") -> bool:
        return math.isfinite(self.loss) and (self.scores.cer, self.loss) < (other.scores.cer, other.loss)


@torch.no_grad()
def validate(network: Network, crops: Crops) -> Validation:
    """Always in float32, as the exported model will run."""
    network.eval()
    device = next(network.parameters()).device
    decoder, alphabet = decoder_for(network.spec), Alphabet(network.spec.alphabet)
    readings: dict[int, Reading] = {}
    loss, characters = 0.0, 0
    for positions, batch in batches_of_equal_shape([crops[index] for index in range(len(crops))]):
        features = network.encoder(torch.from_numpy(batch).to(device))
        readings.update(zip(positions, decoder.decode(network.head(features).cpu().numpy()), strict=True))
        possible = {
            row: label
            for row, label in enumerate(crops.labels[position] for position in positions)
            if not alphabet.missing(label) and columns_needed(network.spec, label) <= batch.shape[2]
        }
        if possible:
            loss += float(network.head.loss(features[list(possible)], list(possible.values())).sum())
            characters += sum(max(1, len(label)) for label in possible.values())
    ordered = [readings[index] for index in range(len(crops))]
    scores = score(zip(crops.labels, (reading.text for reading in ordered), strict=True))
    return Validation(scores, loss / max(1, characters), ordered)
