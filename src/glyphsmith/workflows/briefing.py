"""What a run says before its first step: the data that it found and the settings that it chose."""

from collections.abc import Sequence

from glyphsmith.data.checking import name_problems
from glyphsmith.data.sample import Problem
from glyphsmith.data.splitting import FEWEST_TO_SPLIT, Split
from glyphsmith.messages import count, list_characters, log
from glyphsmith.nets.transfer import AlphabetChange
from glyphsmith.reports.survey import Survey, doubts
from glyphsmith.settings.schema import Settings
from glyphsmith.text.alphabet import characters_of
from glyphsmith.training.derive import Plan
from glyphsmith.training.model_shape import columns_needed
from glyphsmith.training.ordering import places_in_batch


def brief(settings: Settings, plan: Plan, split: Split, found: Survey, change: AlphabetChange | None) -> list[str]:
    """Log the briefing, and return its warnings for the summary."""
    spec = plan.spec
    for data in found.sets:
        log.info("Found %s in %s (%s).", count(data.samples, "sample"), data.data, data.format)
    if unopened := sum(item.digest is None for item in split.train):
        log.info("The data is large, so %s will be checked as training meets them.", count(unopened, "image"))
    name_problems(found.problems, rest_are_in="summary.json")
    if settings.valid:
        origin = "from --valid"
    elif split.shared == len(split.train):
        origin = f"the same ones: a split needs {FEWEST_TO_SPLIT} images"
    else:
        origin = f"held out by {'group' if settings.group_column else 'image'} hash"
    log.info(
        "Data: %s to train on, %s to validate (%s).", *map("{:,}".format, map(len, (split.train, split.valid))), origin
    )
    if plan.shares:
        places = places_in_batch(plan.shares, plan.batch_size)
        log.info("Each batch takes %s.", ", ".join(map("{} from {}".format, places, settings.data)))
    if plan.mix:
        log.info("Rendered text takes the place of up to %s of the training crops.", f"{plan.mix.share:.0%}")
    log.info("Alphabet: %s%s.", list_characters(spec.alphabet), ", right to left" if spec.direction == "rtl" else "")
    log.info("Network: %s, from %s.", spec.architecture.name, settings.base if change else "nothing")
    if change:
        log.info(
            "Characters of the base: kept %s; added %s; dropped %s.",
            list_characters(change.kept),
            list_characters(change.added),
            list_characters(change.dropped, most=10),
        )
    log.info("Device: %s.", plan.device.describe())
    is_default = settings.time is None and settings.steps is None
    log.info("Budget: %s%s.", plan.budget.describe(), ", chosen for this much data; --time sets it" * is_default)
    log.info(
        "Input %d high, stretch %g, at least %d wide. Batch %d, learning rate %g.",
        spec.preprocessing.height,
        spec.preprocessing.stretch,
        spec.preprocessing.min_width,
        plan.batch_size,
        plan.learning_rate,
    )
    warnings = _data_warnings(plan, split, found.problems) + doubts(found)
    for warning in warnings:
        log.warning("%s", warning)
    return warnings


def _data_warnings(plan: Plan, split: Split, problems: Sequence[Problem]) -> list[str]:
    warnings = [f"Left out {count(len(problems), 'row')} that cannot be used."] if problems else []
    trained, validated = (characters_of(item.sample.label for item in side) for side in (split.train, split.valid))
    if unseen := sorted(set(validated) - set(trained) - set(plan.mix.characters if plan.mix else ())):
        warnings.append(
            f"Characters that only validation labels have, which training cannot teach: {list_characters(unseen)}. "
            "Label more crops that show them."
        )
    cramped = [
        item.sample.name
        for item in split.measured
        if plan.spec.preprocessing.width_for(item.aspect) < columns_needed(plan.spec, item.sample.label)
    ]
    if cramped:
        warnings.append(
            f"Labels too long for their image's width: {len(cramped):,}, among them {', '.join(cramped[:5])}. "
            "They are widened for training, but the model cannot read such crops whole. "
            "Check those labels, or raise the `stretch` setting."
        )
    return warnings
