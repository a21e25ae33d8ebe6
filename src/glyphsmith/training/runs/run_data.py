"""A run's data: checked, and split into what it trains on and what it validates on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from glyphsmith.annotate.alignment import aligned_by
from glyphsmith.annotate.tightening import Tightener
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.model_names import MINI
from glyphsmith.core.settings.config import CLASSIFIER, given, load_settings
from glyphsmith.core.settings.schema import DataSettings, Settings, with_earlier_defaults
from glyphsmith.data.dataset import Dataset, load_datasets, opened_for_training
from glyphsmith.data.sources import set_names
from glyphsmith.data.splitting import Split, split_by_hash
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.advice import Cause, causes_in
from glyphsmith.evaluation.survey import Survey, survey
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.charsets import Charset, load_charset
from glyphsmith.text.language import is_running_text
from glyphsmith.text.metrics import ScoringProtocol
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.tasks.detection.plan import are_pages
from glyphsmith.training.tasks.recognition.learnable import keep_learnable

# Reading a whole image takes as long as reading many crops.
_MOST_IMAGES_HELD_OUT = 300
# A precision of 95% takes 59 right readings, and some more images may be doubted. Fewer images cannot spare so many.
_ENOUGH_TO_VOUCH, _FOR_A_THRESHOLD = 66, range(280, 800)


@dataclass(frozen=True)
class RunData:
    """The samples that a model can learn from and is scored on, with the settings that they were read by."""

    settings: Settings
    spec: ModelSpec
    split: Split

    @property
    def protocol(self) -> ScoringProtocol:
        return self.spec.protocol(self.settings.ignore_case, self.settings.alnum)

    @cached_property
    def causes(self) -> list[Cause]:
        """Faults in the data that would explain a poor result."""
        if not (self.spec.reads_text and self.split.train_crops):
            return []
        return causes_in(list(self.split.measured), self.settings)


def reload_data(folder: RunFolder, paths: Sequence[Path], spec: ModelSpec) -> RunData:
    """An earlier run's, found again from its config.yaml. `paths` take the place of its training data."""
    config = folder.config if folder.config.is_file() else None
    if not (config or paths):
        raise RefusedError(
            f"{folder.path} is not a run folder, so its data is unknown. Give labelled crops with --data."
        )
    elsewhere = {"data": paths, "shares": None, "valid": None} if paths else {}
    settings = load_settings(config, elsewhere)
    if config:
        settings = settings.model_copy(update=with_earlier_defaults(given(settings)))
    is_tight = bool(spec.detector and spec.detector.drawn_margins)
    settings = settings.model_copy(update={"whole": spec.detector is not None, "tighten_boxes": is_tight})
    try:
        split = load_data(settings.model_copy(update={"train_only": ()}))[0]
        if split.lacks_boxes:
            split = aligned_by(folder.stored_model() or ModelFile(MINI), split, {})
        return RunData(settings, spec, keep_learnable(split.turned(spec.preprocessing.turn), spec)[0])
    except RefusedError as error:
        if paths:
            raise
        raise RefusedError(f"{error} If the run's data has moved, give it with --data.") from None


def read_training_sets(settings: Settings) -> list[Dataset]:
    """As far as their formats are known, before any crop is opened."""
    _refuse_miscounts(settings)
    return load_datasets(settings.data, settings, whole=settings.whole, keep_outside_charset=True, opened="none")


def with_enough_held_out(settings: Settings, opened: list[Dataset]) -> Settings:
    """To vouch for a threshold, where the usual share may be too few. Running text is seldom right as a whole."""
    if given(settings).keys() & {"valid_share", "valid_samples"} or settings.valid:
        return settings
    pages = _pages_of(opened)
    images = len({page.digest for page in pages})
    if images not in _FOR_A_THRESHOLD or is_running_text([text for page in pages for text in page.texts] or [""]):
        return settings
    return settings.model_copy(update={"valid_samples": max(_ENOUGH_TO_VOUCH, round(settings.valid_share * images))})


def with_tightening(settings: Settings, opened: list[Dataset], base: Base | None) -> Settings:
    """A classifier needs all that is in a box, and an earlier run is used to the boxes that it had."""
    if not settings.whole or "tighten_boxes" in given(settings) or settings.recipe == CLASSIFIER:
        return settings
    if base and not base.is_general:
        tightens = bool(base.network.spec.any_detector.drawn_margins)
    else:
        tightens = Tightener(_pages_of(opened)).would_help()
    if tightens:
        log.info("The boxes lie loosely round their texts, so the run learns from the texts inside them.")
    return settings.model_copy(update={"tighten_boxes": tightens})


def load_data(settings: Settings, opened: list[Dataset] | None = None) -> tuple[Split, Survey, list[Problem]]:
    """The problems are the survey's, and labels with characters that the run does not allow."""
    train = opened or opened_for_training(read_training_sets(settings), settings.split_pages, settings.keep_together)
    # Groups only steer the split, so validation data need not have them.
    ungrouped = settings.model_copy(update={"group_column": None})
    valid = load_datasets(settings.valid, ungrouped, whole=settings.whole, keep_outside_charset=True)
    # These are crops in Glyphsmith's own format, or one that needs no settings.
    extra = load_datasets(settings.train_only, DataSettings())
    for dataset in train + valid + extra:
        dataset.refuse_if_mostly_bad()
    split, undecodable = _split(train, valid, settings), list[Problem]()
    if settings.tighten_boxes:
        pages, first_valid = Tightener(split.pages).tightened(), len(split.train_pages)
        split = replace(split, train_pages=pages[:first_valid], valid_pages=pages[first_valid:])
    if settings.whole:
        split, undecodable = split.with_boxes_cut()
        if all(box.ignored for page in split.train_pages for box in page.regions):
            raise RefusedError(
                "No text or box is left to train on. Add labelled images, or name other data with --valid."
            )
    if extra:
        split = split.with_crops(split.train_crops + _pages_of(extra), split.valid_crops)
    split, outside = within_charsets(split, settings)
    problems = [problem for dataset in train + valid + extra for problem in dataset.problems] + undecodable
    found = survey([dataset for dataset in train + valid + extra if dataset.whole == settings.whole])
    return split, found, list(dict.fromkeys(problems)) + outside


def within_charsets(split: Split, settings: Settings) -> tuple[Split, list[Problem]]:
    problems = []
    if settings.charset:
        charset = load_charset(settings.charset)
        split, outside = split.leave_out(lambda crop: charset.objection(crop.text))
        problems += outside
    if settings.alphabet:
        alphabet = Charset(settings.alphabet)
        split, outside = split.leave_out(lambda crop: alphabet.objection(crop.text, "alphabet"))
        problems += outside
    return split, problems


def _refuse_miscounts(settings: Settings) -> None:
    if settings.shares and len(settings.shares) != len(settings.data):
        raise RefusedError(
            f"`shares` has {len(settings.shares)} numbers for {len(settings.data)} data sets. "
            "Give one for each, in their order, such as --set shares=3,1."
        )
    if settings.shares and settings.train_only:
        raise RefusedError("`shares` are for `data` alone. Move the `train_only` sets there, or leave `shares` unset.")
    names = {name.casefold() for name in settings.valid_names}
    if names and not len(names) == len(settings.valid_names) == len(settings.valid):
        raise RefusedError(
            f"`valid_names` has {len(names)} different names for {len(settings.valid)} validation sets. "
            "Give one for each, in their order."
        )


def _split(train: list[Dataset], valid: list[Dataset], settings: Settings) -> Split:
    pages = _pages_of(train)
    if valid:
        names = settings.valid_names or set_names(settings.valid)
        # Of a whole image, only a problem with a label has cost a text.
        lost = [(name, p) for name, d in zip(names, valid, strict=True) for p in d.problems if p.label or not d.whole]
        return Split(pages, _pages_of(valid), names, tuple(lost))
    share, wanted = settings.valid_share, settings.valid_samples
    if settings.whole:
        share = min(share, _MOST_IMAGES_HELD_OUT / len(pages))
        # Among a few scanned pages, chance could hold out a quarter, or a single one.
        if not wanted and are_pages(pages):
            wanted = min(len(pages) - 1, math.ceil(share * len(pages)))
    return split_by_hash(pages, share, wanted, by_page=settings.split_pages, keep_together=settings.keep_together)


def _pages_of(datasets: list[Dataset]) -> list[Page]:
    return [page for dataset in datasets for page in dataset.pages]
