"""Pretrain `tiny` on rendered text, going on from where it stands.

python -m pretraining.tiny --minutes 80
"""

from pretraining.recogniser import Recogniser
from pretraining.session import main

_SIZE = {"channels": (16, 32, 48), "residuals": (1, 1), "feature_size": 96}
TINY = Recogniser("tiny", _SIZE, steps=16_000, batch_words=96, learning_rate=4e-3, repeats=4)

if __name__ == "__main__":
    main(TINY.schedule(), __doc__)
