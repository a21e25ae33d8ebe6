"""How the reading of a detection bears on whether it is a wanted text, and on which way up it lies.

The pipeline and the standalone graph both judge by these formulas, so they are written to be traced.
"""

from glyphsmith.core.tracing import Array, choose, clamp, cos, exp, log, power
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.detection.cells import Detection

# What counts for reading a text the way up that the detector gives, if it is sure of that.
_FOR_UPRIGHT = 1.5
# A reading that is less sure is tried again, cut with so many more text heights along and across.
SURE, OTHER_CUTS = 0.9, ((0.1, 0.12), (-0.05, -0.05))
# The log-odds of a character in a text that is read as usual, and how far a reading can sway the detector's score.
_USUAL_CHARACTER, _MOST_AGAINST, MOST_FOR = 3.0, -3.0, 1.5
FOR_NOTHING = _MOST_AGAINST - _FOR_UPRIGHT
# Beside the widest of the training crops.
_WIDEST_CHARACTER = 1.5


def reading_support(probability: float, characters: int) -> float:
    """In log-odds. What is no text, or not of the wanted kind, is read with little confidence."""
    each = power(probability, 1 / clamp(characters, low=1))
    log_odds = log(clamp(each, low=1e-9) / clamp(1 - each, low=1e-9))
    support: float = clamp((log_odds - _USUAL_CHARACTER) / 2, _MOST_AGAINST, MOST_FOR)
    return choose(characters > 0, support, FOR_NOTHING)


def upright_bonus(detection: Detection) -> float:
    """The surer the detector is of which way is up, the more support a reading needs to turn a text over."""
    return _FOR_UPRIGHT * detection.upright + cos(detection.rectangle.angle) / 2


def needs_vote(detection: Detection, probability: float, characters: int) -> bool:
    """Whether it is worth reading in the `OTHER_CUTS` too."""
    return (characters > 0) & (probability < SURE) & (detection.score > 0)


def fills(rectangle: Rectangle, characters: int, spec: ModelSpec, detector: DetectorSpec) -> Array:
    """In a text that it was trained to pass over, a recogniser may yet see a character or two, and be sure of them."""
    if not (spec.detector and spec.shapes):
        return True
    crop = rectangle.widened(*detector.margins)
    return crop.length / crop.height <= _WIDEST_CHARACTER * spec.shapes.character_aspects[1] * characters


def odds_of(detection: Detection, support: float) -> float:
    """That it is a wanted text."""
    return exp(clamp(detection.score + support, high=50))
