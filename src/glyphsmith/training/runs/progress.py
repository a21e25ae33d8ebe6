"""What a run says: first the data that it found and the settings that it chose, then its bar and each validation."""

from collections.abc import Sequence
from typing import Any

from glyphsmith.core.console import PLAIN_ONLY, Progress
from glyphsmith.core.messages import count, duration, list_characters, list_names, log, printable, visible
from glyphsmith.core.settings.schema import Role, keys_with
from glyphsmith.data.checking import name_problems
from glyphsmith.data.splitting import FEWEST_TO_SPLIT
from glyphsmith.document.page import Page
from glyphsmith.evaluation.survey import doubts
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.alphabet import NO_CLASS, characters_of
from glyphsmith.training.engine.devices import describe_machine
from glyphsmith.training.engine.loop import State, Watcher
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.task import Validation
from glyphsmith.training.nets.transfer import Transfer
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.tasks.recognition.crops import Crops
from glyphsmith.training.tasks.recognition.learnable import columns_needed
from glyphsmith.training.tasks.recognition.part import places_in_batch

_DIRECTIONS = {"ltr": "", "rtl": ", right to left", "visual": ", in visual order", "mixed": ", in both directions"}
_SAMPLES_SHOWN = 3


def log_overview(run: Run) -> list[str]:
    """Returns its warnings, for the summary."""
    plan, settings = run.plan, run.plan.settings
    _log_data(run)
    _log_network(run)
    log.info("Machine: %s.", describe_machine())
    in_each = f", in each of {run.team.size} processes" if run.team.size > 1 else ""
    log.info("Device: %s%s.", plan.device.describe(), in_each)
    is_default = not run.resumed and run.identity.asked.keys().isdisjoint(keys_with(Role.BUDGET))
    why = ", chosen for this much data; --time sets it" if is_default else ""
    log.info("Budget: %s%s.", Budget(settings.time, settings.steps).describe(), why)
    log.info(
        "Input %s. Batch %d, %s at a rate of %g%s.",
        plan.spec.preprocessing.describe(),
        settings.batch_size,
        settings.optimiser,
        settings.learning_rate,
        ", with images mirrored at random" if settings.flip else "",
    )
    warnings = _data_warnings(run) + doubts(run.survey)
    # The result will show whether these matter.
    for warning in (*(cause.advice for cause in run.data.causes), *warnings):
        log.warning("%s", warning)
    return warnings


def _log_data(run: Run) -> None:
    plan, settings, split, found = run.plan, run.plan.settings, run.split, run.survey
    for data in found.sets:
        samples = count(data.samples, "image" if split.whole else "sample")
        log.info("Found %s in %s (%s).", samples, data.data, data.format)
    if unopened := sum(not item.digest for item in split.train_crops):
        log.info("The data is large, so %s will be checked as training meets them.", count(unopened, "image"))
    name_problems(run.problems, rest_are_in="summary.json")
    if settings.valid:
        origin = "from --valid"
    elif split.shared == len(split.train_pages):
        origin = f"the same ones: a split needs {FEWEST_TO_SPLIT} images"
    elif split.by_page:
        origin = "whole pages held out"
    else:
        origin = f"held out by {'group' if settings.group_column else 'image'} hash"
    log.info("%s", f"Data: {len(split.train_pages):,} to train on, {len(split.valid_pages):,} to validate ({origin}).")
    if split.unlabelled.found:
        log.info("Found %s, to learn from by pseudo-labels.", count(split.unlabelled.found, "unlabelled image"))
    if settings.shares:
        places = places_in_batch(settings.shares, settings.batch_size)
        log.info("Each batch takes %s.", ", ".join(map("{} from {}".format, places, settings.data)))
    if plan.mix:
        log.info("Rendered text takes the place of up to %s of the training crops.", f"{plan.mix.share:.0%}")
    if settings.blank_share and not plan.spec.reads_text:
        log.info('The class "%s" is trained on blank and noisy images.', NO_CLASS)


def _log_network(run: Run) -> None:
    spec, settings = run.plan.spec, run.plan.settings
    if not spec.reads_text:
        log.info("Classes: %s.", list_names(spec.alphabet))
    else:
        log.info("Alphabet: %s%s.", list_characters(spec.alphabet), _DIRECTIONS[spec.direction])
    start = settings.base if run.transfer else "nothing"
    encoder, head = (
        sum(weight.numel() for weight in part.parameters()) for part in (run.network.encoder, run.network.head)
    )
    log.info(
        "Network: %s%s, from %s. Parameters: %s, of which %s in the head.",
        spec.architecture.name,
        f" at size {settings.size}" if settings.size else "",
        "its checkpoint" if run.resumed else start,
        f"{encoder + head:,}",
        f"{head:,}",
    )
    if spec.detector:
        sizes = " and ".join(f"{size:g}" for size in spec.detector.sizes)
        texts = len(run.split.train_crops)
        source = count(texts, "text") if texts else "boxes without texts, so the recogniser stays as it is"
        log.info("Detector: sees each image at a size of %s pixels, and learns from %s.", sizes, source)
    if run.transfer:
        _log_transfer(run.transfer, are_classes=not spec.reads_text)


def _log_transfer(taken: Transfer, are_classes: bool) -> None:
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


def _data_warnings(run: Run) -> list[str]:
    plan, split, problems = run.plan, run.split, run.problems
    warnings = [f"Left out {count(len(problems), 'row')} that cannot be used."] if problems else []
    if split.lost:
        warnings.append(f"Validation rows that cannot be read, and so score as wrong: {len(split.lost):,}.")
    sides = [[item.text for item in side] for side in (split.train_crops, split.valid_crops)]
    if not plan.spec.reads_text:
        if unseen := sorted(set(sides[1]) - set(sides[0])):
            warnings.append(f"Classes that only validation has: {list_names(unseen)}. Add images of them.")
        return warnings
    trained, validated = map(characters_of, sides)
    if not split.train_crops:
        return warnings
    if unseen := sorted(set(validated) - set(trained) - set(plan.mix.characters if plan.mix else ())):
        warnings.append(
            f"Characters that only validation labels have, which cannot be learned: {list_characters(unseen)}. "
            "Label more crops that show them."
        )
    if cramped := _cramped(split.measured, plan.spec):
        warnings.append(
            f"Labels too long for their image's width: {len(cramped):,}, among them {', '.join(cramped[:5])}. "
            "They are widened for training, but the model cannot read such crops whole. "
            "Check those labels, or raise the `stretch` setting."
        )
    return warnings


def _cramped(samples: Sequence[Page], spec: ModelSpec) -> list[str]:
    crops, names = Crops(samples, spec.preprocessing), []
    for index, item in enumerate(samples):
        needed = columns_needed(spec, item.text)
        if crops.widths[index] >= needed:
            continue
        if not spec.preprocessing.straighten or crops[index].shape[1] < needed:
            names.append(item.name)
    return names


class ProgressDisplay(Progress, Watcher):
    def __init__(self) -> None:
        super().__init__()
        self._loss: float | None = None
        self._samples: list[str] = []

    def stepped(self, state: State, loss: float, gradient_norm: float, batches: Sequence[Any]) -> None:
        self._loss = self._loss + 0.1 * (loss - self._loss) if self._loss and self._loss < float("inf") else loss
        self.show(state.progress, f"step {state.step:,}  loss {self._loss:.3f}{_time_left(state)}", self._samples)

    def validated(self, state: State, validation: Validation) -> None:
        result = validation.pooled
        name = f"step {state.step:,}" if state.step else "start"
        figures = f"CER {result.error:6.1%}  exact {result.accuracy:6.1%}"
        if validation.has_loss:
            figures += f"  loss {result.loss:6.3f}"
        mark = "best" if state.best.step == state.step > 0 else ""
        log.info("%s", f"{name:<11}  {figures}  {mark:<4}{_time_left(state)}".rstrip())
        if validation.sets:
            log.info("    %s", ", ".join(f"{name} {on_set.accuracy:.1%}" for name, on_set in validation.sets.items()))
        # Mistakes say more than successes, so they come first.
        shown = sorted(validation.examples, key=lambda pair: pair[0] == pair[1])[:_SAMPLES_SHOWN]
        self._samples = [
            printable(f'    read "{text}"' + ("" if text == label else f' for "{visible(label)}"'))
            for label, text in shown
        ]
        for line in self._samples:
            log.info("%s", line, extra=PLAIN_ONLY)


def _time_left(state: State) -> str:
    if not 0 < state.progress < 1:
        return ""
    return f"  {duration((state.seconds - state.since[1]) * (1 - state.progress) / state.progress)} left"
