"""Fitting what a model does after its network: its constraint, its language model and its confidence."""

import statistics
from collections.abc import Sequence

from glyphsmith.data.sample import Sample
from glyphsmith.data.splitting import Split
from glyphsmith.messages import log
from glyphsmith.reading.calibration import fit_calibration
from glyphsmith.reading.model import Model
from glyphsmith.reading.spec import LanguageModel, ModelSpec
from glyphsmith.reports.predictions import read_samples
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import pack_grams
from glyphsmith.text.metrics import compare
from glyphsmith.training.derive import Plan

# Shorter labels are words or codes, of which a model would only learn the training set's own.
_LEAST_LINE_LENGTH = 12
_MOST_LINES = 50_000
# Each weight, and the bonus for each character that keeps it from preferring short texts. The weakest come first.
_STRENGTHS = ((0.3, 0.7), (0.5, 1.2), (0.7, 1.7))
# Enough to tell the strengths apart, in a few seconds.
_TRIAL_CHARACTERS = 5000
_LEAST_GAIN, _LEAST_ERRORS_SAVED = 0.03, 3
_MOST_FOR_CALIBRATION = 5000


def tuned_spec(model: Model, plan: Plan, split: Split) -> ModelSpec:
    trained = {item.digest for item in split.train}
    held_out = [item.sample for item in split.valid if item.digest not in trained]
    model = model.decoding_by(constraint=plan.constraint)
    model = model.decoding_by(language=_language(model, plan, split, held_out))
    samples = held_out[:: len(held_out) // _MOST_FOR_CALIBRATION + 1]
    pairs = zip(samples, read_samples(model, samples), strict=True)
    chosen = [(sample, own) for sample, own in pairs if not own.error and own.constraint in (None, "met")]
    are_right = [compare(sample.label, own.text, plan.protocol).right for sample, own in chosen]
    return model.spec.model_copy(
        update={"calibration": fit_calibration([own.confidence for _, own in chosen], are_right)}
    )


def _language(model: Model, plan: Plan, split: Split, held_out: Sequence[Sample]) -> LanguageModel | None:
    labels = [item.sample.label for item in split.train[:: len(split.train) // _MOST_LINES + 1]]
    are_lines = (
        statistics.median(map(len, labels)) >= _LEAST_LINE_LENGTH
        and sum(" " in own for own in labels) > len(labels) / 2
    )
    if not (plan.settings.language_model and model.spec.output == "ctc" and are_lines):
        return None
    trial = held_out[:: sum(len(sample.label) for sample in held_out) // _TRIAL_CHARACTERS + 1]

    def errors(language: LanguageModel | None) -> int:
        pairs = zip(trial, read_samples(model.decoding_by(language=language), trial), strict=True)
        return sum(compare(sample.label, own.text, plan.protocol).character_errors for sample, own in pairs)

    best, fewest = None, (plain := errors(None))
    grams = pack_grams(to_visual(label, model.spec.direction) for label in labels)
    for weight, bonus in _STRENGTHS if plain >= _LEAST_ERRORS_SAVED else ():
        language = LanguageModel(grams=grams, weight=weight, bonus=bonus)
        if (now := errors(language)) >= fewest:
            break
        best, fewest = language, now
    if plain - fewest < max(_LEAST_ERRORS_SAVED, _LEAST_GAIN * plain):
        log.info("A language model of the labels did not win on validation, so the model has none.")
        return None
    log.info(
        "A language model of the labels removes %s of validation's errors, and is kept.", f"{1 - fewest / plain:.0%}"
    )
    return best
