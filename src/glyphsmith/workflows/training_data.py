"""A run's data: checked, and split into what it trains on and what it validates on."""

from glyphsmith.data.checking import check_sets, refuse_if_mostly_bad
from glyphsmith.data.splitting import Split, split_by_hash
from glyphsmith.errors import RefusedError
from glyphsmith.reports.survey import Survey, survey
from glyphsmith.settings.schema import Settings
from glyphsmith.text.alphabet import Alphabet


def load_data(settings: Settings) -> tuple[Split, Survey]:
    if settings.shares and len(settings.shares) != len(settings.data):
        raise RefusedError(
            f"`shares` has {len(settings.shares)} numbers for {len(settings.data)} data sets. "
            "Give one for each, in their order, such as --set shares=3,1."
        )
    alphabet = Alphabet(settings.alphabet) if settings.alphabet else None
    train = check_sets(settings.data, settings, alphabet, may_sample=True)
    # Groups only steer the split, so validation data need not have them.
    valid = check_sets(settings.valid, settings.model_copy(update={"group_column": None}))
    for checked in train + valid:
        refuse_if_mostly_bad(checked)
    samples, held_out = ([item for checked in sets for item in checked.samples] for sets in (train, valid))
    split = Split(samples, held_out) if valid else split_by_hash(samples, settings.valid_share)
    if settings.shares and (emptied := set(range(len(train))) - {item.source for item in split.train}):
        raise RefusedError(
            f"All of {settings.data[min(emptied)]} was held out for validation, so it cannot have a share. "
            "Add samples to it, or name the validation data with --valid."
        )
    return split, survey(train + valid)
