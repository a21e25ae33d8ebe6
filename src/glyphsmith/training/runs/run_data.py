"""A run's data: checked, and split into what it trains on and what it validates on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from glyphsmith.annotate.rounds import with_found_boxes
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.config import given, load_settings
from glyphsmith.core.settings.schema import DataSettings, Settings, with_earlier_defaults
from glyphsmith.data.charsets import Charset, load_charset
from glyphsmith.data.checking import CheckedSet, check_sets, refuse_if_mostly_bad
from glyphsmith.data.naming import set_names
from glyphsmith.data.splitting import Split, split_by_hash
from glyphsmith.document.page import Problem
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.survey import Survey, survey
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.metrics import Protocol
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.whole_data import load_whole_data
from glyphsmith.training.tasks.detection.alignment import found_by
from glyphsmith.training.tasks.detection.plan import MARGINS
from glyphsmith.training.tasks.recognition.learnable import keep_learnable, leave_out


@dataclass(frozen=True)
class RunData:
    """The samples that a model can learn from and is scored on, with the settings that they were read by."""

    settings: Settings
    spec: ModelSpec
    split: Split

    @property
    def protocol(self) -> Protocol:
        return self.spec.protocol(self.settings.ignore_case, self.settings.alnum)

    @cached_property
    def causes(self) -> list[Cause]:
        """Faults in the data that would explain a poor result."""
        if not (self.spec.reads_text and self.split.train):
            return []
        return causes_in(list(self.split.measured), self.settings)


def reload_data(folder: RunFolder, paths: Sequence[Path], spec: ModelSpec) -> RunData:
    """An earlier run's, found again from its config.yaml. `paths` take the place of its training data."""
    if not folder.config.is_file() and not paths:
        raise RefusedError(
            f"{folder.path} is not a run folder, so its data is unknown. Give labelled crops with --data."
        )
    elsewhere = {"data": paths, "shares": None, "valid": None} if paths else {}
    settings = load_settings(folder.config if folder.config.is_file() else None, elsewhere)
    if folder.config.is_file():
        settings = settings.model_copy(update=with_earlier_defaults(given(settings)))
    settings = settings.model_copy(update={"whole": spec.detector is not None})
    try:
        split = load_data(settings.model_copy(update={"train_only": ()}))[0]
        if split.images and split.images.lacks_boxes:
            found = found_by(folder.stored_model() or ModelFile(MINI), split.images, {})
            split = with_found_boxes(split, found, MARGINS)
        return RunData(settings, spec, keep_learnable(split.turned(spec.preprocessing.turn), spec)[0])
    except RefusedError as error:
        if paths:
            raise
        raise RefusedError(f"{error} If the run's data has moved, give it with --data.") from None


def load_data(settings: Settings) -> tuple[Split, Survey, list[Problem]]:
    """The problems are the survey's, and labels with characters that the run does not allow."""
    _refuse_miscounts(settings)
    # These are crops in Glyphsmith's own format, or one that needs no settings.
    extra = check_sets(settings.train_only, DataSettings())
    for checked in extra:
        refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
    split, found, problems = (load_whole_data if settings.whole else _load_crops)(settings, extra)
    split = replace(split, train=split.train + [item for checked in extra for item in checked.samples])
    split, outside = within_charsets(split, settings)
    return split, found, problems + outside


def within_charsets(split: Split, settings: Settings) -> tuple[Split, list[Problem]]:
    problems = []
    if settings.charset:
        charset = load_charset(settings.charset)
        split, outside = leave_out(split, lambda item: charset.objection(item.text))
        problems += outside
    if settings.alphabet:
        alphabet = Charset(settings.alphabet)
        split, outside = leave_out(split, lambda item: alphabet.objection(item.text, "alphabet"))
        problems += outside
    return split, problems


def _load_crops(settings: Settings, extra: list[CheckedSet]) -> tuple[Split, Survey, list[Problem]]:
    train = check_sets(
        settings.data,
        settings,
        may_sample=True,
        by_page=settings.split_pages,
        keep_together=settings.keep_together,
        keep_outside_charset=True,
    )
    # Groups only steer the split, so validation data need not have them.
    valid = check_sets(settings.valid, settings.model_copy(update={"group_column": None}), keep_outside_charset=True)
    for checked in train + valid:
        refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
    found = survey(train + valid + extra)
    return _split(train, valid, settings), found, list(found.problems)


def refuse_empty_share(settings: Settings, split: Split) -> None:
    if settings.shares and (emptied := set(range(len(settings.data))) - {item.source for item in split.train}):
        raise RefusedError(
            f"All of {settings.data[min(emptied)]} was held out for validation or left out, so it cannot have a share. "
            "Add samples to it, or name the validation data with --valid."
        )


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


def _split(train: list[CheckedSet], valid: list[CheckedSet], settings: Settings) -> Split:
    samples, held_out = ([item for checked in sets for item in checked.samples] for sets in (train, valid))
    if not valid:
        return split_by_hash(
            samples,
            settings.valid_share,
            settings.valid_samples,
            by_page=settings.split_pages,
            keep_together=settings.keep_together,
        )
    names = settings.valid_names or set_names(settings.valid)
    lost = tuple((name, problem) for name, checked in zip(names, valid, strict=True) for problem in checked.problems)
    return Split(samples, held_out, names, lost)
