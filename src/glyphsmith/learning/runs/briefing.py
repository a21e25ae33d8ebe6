"""What a run says before its first step: the data that it found and the settings that it chose."""

from glyphsmith.core.messages import count, list_characters, list_names, log
from glyphsmith.data.checking import name_problems
from glyphsmith.data.splitting import FEWEST_TO_SPLIT
from glyphsmith.evaluation.survey import doubts
from glyphsmith.learning.engine.devices import describe_machine
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.nets.transfer import Transfer
from glyphsmith.learning.runs.preparing import Setup
from glyphsmith.learning.tasks.recognise.fitness import columns_needed
from glyphsmith.learning.tasks.recognise.ordering import places_in_batch
from glyphsmith.text.alphabet import NO_CLASS, characters_of

_DIRECTIONS = {"ltr": "", "rtl": ", right to left", "visual": ", in visual order"}


def brief(setup: Setup, team: Team, is_resumed: bool) -> list[str]:
    """Log the briefing, and return its warnings for the summary."""
    plan = setup.plan
    _brief_data(setup)
    _brief_network(setup, is_resumed)
    log.info("Machine: %s.", describe_machine())
    log.info("Device: %s%s.", plan.device.describe(), f", in each of {team.size} processes" * (team.size > 1))
    is_default = not is_resumed and not {"time", "steps"} & setup.identity.asked.keys()
    log.info("Budget: %s%s.", plan.budget.describe(), ", chosen for this much data; --time sets it" * is_default)
    log.info(
        "Input %s. Batch %d, %s at a rate of %g%s.",
        plan.spec.preprocessing.describe(),
        plan.batch_size,
        plan.optimiser,
        plan.learning_rate,
        ", with images mirrored at random" * plan.flip,
    )
    warnings = _data_warnings(setup) + doubts(setup.found)
    # The result will show whether these matter.
    for warning in (*(cause.advice for cause in setup.causes), *warnings):
        log.warning("%s", warning)
    return warnings


def _brief_data(setup: Setup) -> None:
    plan, settings, split, found = setup.plan, setup.plan.settings, setup.split, setup.found
    for data in found.sets:
        log.info("Found %s in %s (%s).", count(data.samples, "sample"), data.data, data.format)
    if unopened := sum(item.digest is None for item in split.train):
        log.info("The data is large, so %s will be checked as training meets them.", count(unopened, "image"))
    name_problems(setup.problems, rest_are_in="summary.json")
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
    if plan.blank_share and plan.spec.output == "class":
        log.info('The class "%s" is taught with blank and noisy images.', NO_CLASS)


def _brief_network(setup: Setup, is_resumed: bool) -> None:
    spec, settings = setup.plan.spec, setup.plan.settings
    if spec.output == "class":
        log.info("Classes: %s.", list_names(spec.alphabet))
    else:
        log.info("Alphabet: %s%s.", list_characters(spec.alphabet), _DIRECTIONS[spec.direction])
    encoder, head = (sum(weight.numel() for weight in part.parameters()) for part in setup.network.children())
    log.info(
        "Network: %s%s, from %s. Parameters: %s, of which %s in the head.",
        spec.architecture.name,
        f" at size {settings.size}" if settings.size else "",
        "its checkpoint" if is_resumed else settings.base if setup.taken else "nothing",
        f"{encoder + head:,}",
        f"{head:,}",
    )
    if setup.taken:
        _brief_transfer(setup.taken, are_classes=spec.output == "class")


def _brief_transfer(taken: Transfer, are_classes: bool) -> None:
    kind, listed = ("Classes", list_names) if are_classes else ("Characters", list_characters)
    if taken.kept or taken.added:
        changes = listed(taken.kept), listed(taken.added), listed(taken.dropped, 10)
        log.info("%s of the base: kept %s; added %s; dropped %s.", kind, *changes)
    if taken.left_new or taken.unused:
        log.info(
            "Weights: %d from the base; new %s, which summary.json lists; unused of the base %s.",
            taken.taken,
            list_names(taken.left_new),
            list_names(taken.unused),
        )


def _data_warnings(setup: Setup) -> list[str]:
    plan, split, problems = setup.plan, setup.split, setup.problems
    warnings = [f"Left out {count(len(problems), 'row')} that cannot be used."] if problems else []
    if split.lost:
        warnings.append(f"Validation rows that cannot be read, and so score as wrong: {len(split.lost):,}.")
    sides = [[item.sample.label for item in side] for side in (split.train, split.valid)]
    if plan.spec.output == "class":
        if unseen := sorted(set(sides[1]) - set(sides[0])):
            warnings.append(f"Classes that only validation has: {list_names(unseen)}. Add images of them.")
        return warnings
    trained, validated = map(characters_of, sides)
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
