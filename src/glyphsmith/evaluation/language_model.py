"""The language model that a run's model gets: built from its labels, and kept only if it helps on validation."""

from collections.abc import Sequence
from pathlib import Path

from glyphsmith.core.messages import log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.modelfile.spec import LanguageModel, ModelSpec
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import is_of_shared_beginnings, is_running_text, pack_shared_beginnings
from glyphsmith.text.metrics import compare

_MOST_LINES = 50_000
# Each weight, and the bonus for each character that keeps it from preferring short texts. The weakest come first.
_STRENGTHS = ((0.3, 0.7), (0.5, 1.6), (0.7, 2.2))
# Enough to tell the strengths apart, in a few seconds.
_TRIAL_CHARACTERS = 5000
_LEAST_GAIN, _LEAST_ERRORS_SAVED = 0.03, 3


def fitted_language(
    model: ModelFile, settings: Settings, split: Split, held_out: Sequence[Page]
) -> LanguageModel | None:
    labels = _own_labels(settings, split)
    if not (model.spec.output == "ctc" and is_running_text(labels)):
        return None
    protocol = model.spec.protocol(settings.ignore_case, settings.alnum)
    trial = held_out[:: sum(len(sample.text) for sample in held_out) // _TRIAL_CHARACTERS + 1]

    def errors(language: LanguageModel | None) -> int:
        pairs = zip(trial, Pipeline.of(model.changed(language=language), whole=False).run(trial), strict=True)
        return sum(compare(sample.text, reading.text, protocol).character_errors for sample, reading in pairs)

    best, fewest = None, errors(None)
    plain = fewest
    grams = pack_shared_beginnings(to_visual(label, model.spec.direction) for label in labels)
    for weight, bonus in _STRENGTHS:
        if plain < _LEAST_ERRORS_SAVED or not is_of_shared_beginnings(grams):
            break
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


def _own_labels(settings: Settings, split: Split) -> list[str]:
    """`train_only` sets are mostly made from the others, as by `shrink`, and would pass one label off as several."""
    samples = split.train_crops
    made = {
        file
        for file in {sample.listed_in for sample in samples}
        if any(Path(file).resolve().is_relative_to(path.resolve()) for path in settings.train_only)
    }
    labels = [sample.text for sample in samples if sample.listed_in not in made]
    return labels[:: len(labels) // _MOST_LINES + 1]


def gives_away_labels(spec: ModelSpec) -> bool:
    """Earlier releases stored every n-gram of the labels. The built-in model's are of rendered texts."""
    if spec.language is None or is_of_shared_beginnings(spec.language.grams):
        return False
    return spec.language != ModelFile(MINI, threads=1).spec.language
