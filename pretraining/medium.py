"""Pretrain `medium` on rendered text and real lines, going on from where it stands. Its batches are sized for a GPU.

python -m pretraining.medium --out my-medium --minutes 9
"""

from pretraining.recogniser import Recogniser
from pretraining.session import main

_SIZE = {"channels": (32, 80, 160), "residuals": (2, 4), "feature_size": 320, "lstm_layers": 2, "dropout": 0.05}
MEDIUM = Recogniser(
    "medium",
    _SIZE,
    steps=60_000,
    batch_words=1536,
    learning_rate=3e-3,
    repeats=5,
    has_language_model=True,
    has_real_lines=True,
)

if __name__ == "__main__":
    main(MEDIUM.schedule(), __doc__)
