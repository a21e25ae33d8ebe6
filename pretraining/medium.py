"""Pretrain `medium` on rendered text and real lines, going on from where it stands.

python -m pretraining.medium --out my-medium --minutes 9
"""

from pretraining.recogniser import Recogniser
from pretraining.session import main

_SIZE = {"channels": (32, 64, 128), "residuals": (3, 8), "feature_size": 256, "lstm_layers": 2, "dropout": 0.05}
MEDIUM = Recogniser(
    "medium",
    _SIZE,
    steps=36_000,
    batch_words=192,
    learning_rate=1.4e-3,
    repeats=1,
    has_language_model=True,
    straightens_lines=True,
    base="mini",
)

if __name__ == "__main__":
    main(MEDIUM.schedule(), __doc__)
