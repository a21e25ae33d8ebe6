"""Pretrain `mini` on rendered text, going on from where it stands.

python -m pretraining.mini --minutes 80
"""

from pretraining.recogniser import Recogniser
from pretraining.sitting import main

MINI = Recogniser("mini", {}, steps=67_000, learning_rate=2.5e-3, repeats=3)

if __name__ == "__main__":
    main(MINI.course(), __doc__)
