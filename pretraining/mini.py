"""Pretrain `mini` on rendered text, going on from where it stands.

python -m pretraining.mini --minutes 80
"""

from pretraining.recogniser import Recogniser
from pretraining.session import main

MINI = Recogniser("mini", {}, steps=63_000, batch_words=192, learning_rate=2.5e-3, repeats=2, has_language_model=True)

if __name__ == "__main__":
    main(MINI.schedule(), __doc__)
