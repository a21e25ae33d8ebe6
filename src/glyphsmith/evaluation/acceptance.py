"""How many readings can be accepted unchecked, and from which confidence on."""

import math
from collections.abc import Sequence

from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.summary import Acceptance

PRECISIONS = (0.99, 0.95)
# The chance that so few mistakes were luck: a one-sided Clopper-Pearson bound at 95%.
_DOUBT = 0.05


def cuts(predicted: Sequence[Prediction]) -> list[tuple[float, int, int]]:
    """For each confidence, from the highest: how many readings have at least that, and how many of those are wrong."""
    read = sorted(((row.confidence, row.right) for row in predicted if row.confidence is not None), reverse=True)
    found, wrong = {}, 0
    for accepted, (confidence, is_right) in enumerate(read, 1):
        wrong += not is_right
        # A threshold is stated with four decimals.
        found[math.floor(confidence * 10_000) / 10_000] = accepted, wrong
    return [(threshold, *counts) for threshold, counts in found.items()]


def acceptance(predicted: Sequence[Prediction]) -> list[Acceptance]:
    """At the lowest threshold whose readings bear the precision out."""
    lowest_first, results = cuts(predicted)[::-1], []
    for precision in PRECISIONS:
        passing = (cut for cut in lowest_first if _is_borne_out(precision, *cut[1:]))
        threshold, accepted, _ = next(passing, (None, 0, 0))
        results.append(
            Acceptance(
                precision=precision,
                threshold=threshold,
                share=accepted / max(1, len(predicted)),
                samples=len(predicted),
                samples_needed=math.ceil(math.log(_DOUBT) / math.log(precision)),
            )
        )
    return results


def _is_borne_out(precision: float, accepted: int, wrong: int) -> bool:
    if wrong >= (1 - precision) * accepted:
        return False
    ways = math.lgamma(accepted + 1) - math.lgamma(wrong + 1) - math.lgamma(accepted - wrong + 1)
    term = total = math.exp(ways + wrong * math.log(1 - precision) + (accepted - wrong) * math.log(precision))
    for fewer in range(wrong, 0, -1):
        term *= fewer / (accepted - fewer + 1) * precision / (1 - precision)
        total += term
    return total <= _DOUBT
