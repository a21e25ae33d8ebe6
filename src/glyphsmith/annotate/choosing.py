"""Which matches to trust.

Each photograph is also searched for another one's label. How often that wins shows what chance can do, with these
labels and this reader, and so how much evidence to ask for.
"""

import math
import statistics
from collections.abc import Sequence

from glyphsmith.annotate.attempts import LEAST_EVIDENCE, Attempt
from glyphsmith.document.page import Region

# Fewer matches than this could all be chance.
_MOST_BY_CHANCE, _FEWEST_MATCHES = 0.05, 5
# A line whose reading is much worse than the others' is most likely transcribed otherwise than it is written.
_ERROR_MARGIN, _TIMES_USUAL_ERROR = 0.15, 2


def trusted_boxes(attempts: Sequence[Attempt]) -> list[list[Region]]:
    """For each attempt, its texts with the boxes that can be trusted, and to be ignored a page's other lines."""
    least_evidence = _least_evidence([one for one in attempts if not one.is_page])
    errors = [match.error for one in attempts if one.is_page for match in one.matches if match.corners]
    most_error = _ERROR_MARGIN + _TIMES_USUAL_ERROR * statistics.median(errors or [0])
    results = []
    for one in attempts:
        boxes, others = [], list(one.others)
        for match in one.matches:
            is_trusted = match.error <= most_error if one.is_page else match.evidence >= least_evidence
            if match.corners and is_trusted:
                boxes.append(Region(match.text, points=match.corners, is_model_labelled=True))
                continue
            boxes.append(Region(match.text))
            if match.corners and one.is_page:
                others.append(match.corners)
        if any(box.points for box in boxes):
            boxes += [Region(points=corners, ignored=True, is_model_labelled=True) for corners in others]
        results.append(boxes)
    return results


def _least_evidence(attempts: Sequence[Attempt]) -> float:
    """The lowest at which few of the images' best matches are those of another image's label."""
    own = [max(match.evidence for match in one.matches) for one in attempts]
    winners = [(max(best, one.chance), one.chance > best) for best, one in zip(own, attempts, strict=True)]
    least, true, by_chance = math.inf, 0, 0
    for evidence, is_chance in sorted(winners, reverse=True):
        if evidence < LEAST_EVIDENCE:
            break
        true, by_chance = true + (not is_chance), by_chance + is_chance
        if by_chance <= _MOST_BY_CHANCE * true and true >= min(_FEWEST_MATCHES, len(attempts) / 2):
            least = evidence
    # Further labels of an image may be weaker than any image's best.
    return LEAST_EVIDENCE if least < math.inf and not by_chance else least
