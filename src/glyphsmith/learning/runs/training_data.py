"""A run's data: checked, and split into what it trains on and what it validates on."""

from dataclasses import replace

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import DataSettings, Settings
from glyphsmith.data.charsets import Charset, load_charset
from glyphsmith.data.checking import CheckedSet, check_sets, refuse_if_mostly_bad
from glyphsmith.data.naming import set_names
from glyphsmith.data.sample import Problem
from glyphsmith.data.splitting import Split, split_by_hash
from glyphsmith.evaluation.survey import Survey, survey
from glyphsmith.learning.tasks.recognise.fitness import leave_out


def load_data(settings: Settings) -> tuple[Split, Survey, list[Problem]]:
    """The problems are the survey's, and labels with characters that the run does not allow."""
    _refuse_miscounts(settings)
    train = check_sets(settings.data, settings, may_sample=True, keep_outside_charset=True)
    # Groups only steer the split, so validation data need not have them.
    valid = check_sets(settings.valid, settings.model_copy(update={"group_column": None}), keep_outside_charset=True)
    # These are in Glyphsmith's own format, or one that needs no settings.
    extra = check_sets(settings.train_only, DataSettings())
    for checked in train + valid + extra:
        refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
    found = survey(train + valid + extra)
    split, problems = _split(train, valid, settings), list(found.problems)
    split = replace(split, train=split.train + [item for checked in extra for item in checked.samples])
    if settings.charset:
        charset = load_charset(settings.charset)
        split, outside = leave_out(split, lambda item: charset.objection(item.sample.label))
        problems += outside
    if settings.alphabet:
        alphabet = Charset(settings.alphabet)
        split, outside = leave_out(split, lambda item: alphabet.objection(item.sample.label, "alphabet"))
        problems += outside
    return split, found, problems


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
        return split_by_hash(samples, settings.valid_share, settings.valid_samples)
    names = settings.valid_names or set_names(settings.valid)
    lost = tuple((name, problem) for name, checked in zip(names, valid, strict=True) for problem in checked.problems)
    return Split(samples, held_out, names, lost)
