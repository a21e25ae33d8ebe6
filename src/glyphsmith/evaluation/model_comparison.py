"""Whether a smaller model is worth having: its size, speed and accuracy beside those of the model it came from."""

import math
import time
from collections.abc import Sequence
from itertools import cycle, islice

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.document.page import Page
from glyphsmith.evaluation.results import ModelComparison, ModelFigures
from glyphsmith.evaluation.scoring import score_model
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.metrics import ScoringProtocol

# A smaller gain is within the noise of timing.
_LEAST_GAIN = 1.05
_MOST_TRIED, _USELESS_CER, _LEAST_LINE_LENGTH = 200, 0.6, 12
_ROUNDS, _ROUND_SECONDS, _MOST_TIMED = 3, 0.5, 2000


def refuse_if_unreadable(model: ModelFile, samples: Sequence[Page], protocol: ScoringProtocol) -> None:
    """Where the first model reads nothing, a broken second one would seem to lose nothing."""
    samples = samples[:: len(samples) // _MOST_TRIED + 1]
    scores = score_model(model, [("", samples)], protocol).scores()
    # Lines may all have a mistake, and still be read well.
    labels = [label for item in samples for label in item.texts]
    are_lines = sum(map(len, labels)) >= _LEAST_LINE_LENGTH * len(labels)
    if scores.cer >= _USELESS_CER or (not scores.accuracy and not are_lines):
        raise RefusedError(
            f"The model reads {scores.accuracy:.0%} of these crops exactly, with a CER of {scores.cer:.0%}, so they "
            "cannot show what a smaller model would lose. Give labelled crops that it can read, with --data."
        )


def compare_models(
    before: ModelFile, after: ModelFile, samples: Sequence[Page], protocol: ScoringProtocol
) -> ModelComparison:
    models = [before, after]
    scored = [score_model(model, [("", samples)], protocol).scores() for model in models]
    first, second = (
        ModelFigures(bytes=len(model.content), crops_per_second=speed, scores=scores)
        for model, scores, speed in zip(models, scored, measure_speeds(models, samples), strict=True)
    )
    for name, figures in (("Before", first), ("After", second)):
        log.info("%s: %s.", name, figures.describe())
    return ModelComparison(before=first, after=second)


def measure_speeds(models: Sequence[ModelFile], samples: Sequence[Page]) -> list[float]:
    """From file to text. They take turns and their best rounds count, which discounts other work on the machine."""
    speeds = [_speed(model, samples[:8]) for model in models]
    counts = [min(_MOST_TIMED, math.ceil(speed * _ROUND_SECONDS)) for speed in speeds]
    count = max(min(len(samples), 32), round(math.sqrt(min(counts) * max(counts))))
    timed = list(islice(cycle(samples), count))
    rounds = [[_speed(model, timed) for model in models] for _ in range(_ROUNDS)]
    return list(map(max, *rounds))


def _speed(model: ModelFile, samples: Sequence[Page]) -> float:
    started = time.perf_counter()
    return sum(1 for _ in Pipeline.of(model).run(samples)) / (time.perf_counter() - started)


def refuse_if_no_better(comparison: ModelComparison, max_loss: float, remedy: str) -> None:
    """`max_loss` is in points of CER."""
    before, after = comparison.before, comparison.after
    figures = f"Before: {before.describe()}. After: {after.describe()}."
    if (loss := 100 * (after.scores.cer - before.scores.cer)) > max_loss + 1e-9:
        raise RefusedError(
            f"The result loses {loss:.2f} points of CER, and --max-loss is {max_loss:g}. {figures} {remedy}"
        )
    if after.crops_per_second < _LEAST_GAIN * before.crops_per_second:
        raise RefusedError(f"The result is no faster on this machine, so keep the model that you have. {figures}")
