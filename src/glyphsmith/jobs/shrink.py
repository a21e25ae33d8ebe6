"""`glyphsmith.shrink`: distilling a slow, accurate run into a small network."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from random import Random
from time import monotonic
from typing import Any

from glyphsmith.annotate.pseudo_labels import LabelledCopyError, read_unlabelled, recombined, sure_crops
from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import RefusedError, count, duration, list_names, log
from glyphsmith.core.model_names import MINI, TINY
from glyphsmith.core.settings.config import given, load_settings
from glyphsmith.core.settings.schema import DataSettings, Role, Settings, keys_with
from glyphsmith.data.sources import Data, kept_in_run
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.evaluation.model_comparison import compare_models, refuse_if_no_better, refuse_if_unreadable
from glyphsmith.evaluation.results import ModelComparison
from glyphsmith.formats.writers.labels import write_folder
from glyphsmith.jobs.train import train
from glyphsmith.media.folders import find_images
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.training.runs.run_folder import RunFolder

# What the student takes over: its data, and how that is read, split and scored.
_INHERITED = {*DataSettings.model_fields, *keys_with(Role.SCORING)}
_DEFAULT_SECONDS = 300
_TEACHERS_SHARE = 0.15
_RENDERED_SHARE = 0.1
_CROPS_FOR_A_STEP = 16


def shrink(
    run: PathLike,
    out: PathLike,
    *,
    size: str = MINI,
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    unlabelled: PathLike | Iterable[PathLike] = (),
    data: Data = (),
    max_loss: float = 3.0,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> ModelComparison:
    """Train "mini" or "tiny", by `size`, in the folder `out`, on the data of `run` and on crops that its model labels.

    >>> shrink("accurate", "fast", unlabelled="more-crops").after.crops_per_second
    1480.3

    The result has `before` and `after`, each with `bytes`, `crops_per_second` and `scores`. A model that is no faster,
    or whose CER on validation is more than `max_loss` points higher, is refused.

    `unlabelled` names further images for the run's model to label. A model for whole images hands on its detector, and
    they are then whole images too. `data` takes the place of the run's data, if that has moved. It and the other
    arguments are as for `train`.
    """
    started, folder, teacher = monotonic(), RunFolder(Path(out)), ModelFile(run)
    asked = load_settings(None, settings, time=time, steps=steps, seed=seed)
    if not teacher.spec.reads_text or teacher.spec.preprocessing.views > 1:
        raise RefusedError(
            "The small network reads text from one view, so it cannot learn from this model. Keep it as it is."
        )
    if size not in EMBEDDED:
        raise RefusedError(f"There is no size `{size}`. Give {' or '.join(EMBEDDED)}.")
    if folder.path.resolve() == teacher.path.resolve().parent:
        raise RefusedError(f"{out} holds the model that is to be shrunk. Give another folder with --out.")
    folder.check_free(overwrite)
    folder.claim_pseudo_labels(())
    images = find_images(map(str, paths)) if (paths := as_paths(unlabelled)) else []
    require_training()

    from glyphsmith.training.engine.schedule import Budget
    from glyphsmith.training.nets.network import ENCODERS
    from glyphsmith.training.runs.run_data import reload_data
    from glyphsmith.training.tasks.recognition.input_shape import affords_height, height_for

    with showing_messages(progress), kept_in_run(folder.path, data, ()) as (moved, _):
        large, small = teacher.spec.architecture, ModelFile(EMBEDDED[size], threads=1).spec.architecture
        if large.name == small.name and large.options["feature_size"] <= small.options["feature_size"]:
            remedy = "`export --int8`" if size == TINY else f"--size {TINY}"
            log.warning("%s has so small a network already that it is unlikely to get faster. Try %s.", run, remedy)
        earlier = reload_data(RunFolder(Path(run)), moved, teacher.spec)
        split, protocol = earlier.split, earlier.protocol
        samples = split.valid_pages
        refuse_if_unreadable(teacher, samples, protocol)
        inputs = [teacher.path, *images, *split.files(), *filter(None, [asked.lexicon, asked.base])]
        folder.claim_pseudo_labels(inputs)
        folder.claim(split.set_names, inputs, is_new=True)
        seconds = _DEFAULT_SECONDS if asked.time is None and asked.steps is None else asked.time
        crops = _pseudo_labelled(teacher, split, images, asked, monotonic() + _TEACHERS_SHARE * (seconds or math.inf))
        outputs = folder.pseudo_label_outputs
        outputs.remove(outputs.files())
        if crops:
            write_folder(((crop, crop.image.read()) for crop in crops), folder.pseudo_labels, outputs)
        left = seconds and max(seconds / 2, seconds - (monotonic() - started))
        student = _inherited(earlier.settings, teacher.spec) | _constraint(teacher.spec, asked, folder) | given(asked)
        student |= {"time": left, "train_only": [folder.pseudo_labels] if crops else []}
        if detector := teacher.spec.detector:
            student = {"locator_base": teacher.path, "locator_sizes": detector.sizes} | student | {"turn": None}
        if not (asked.base or asked.recipe):
            student["base"] = size
            # Counted as labels, the teacher's crops would make a tall input look too costly for small text.
            can_afford = affords_height(Budget(left, asked.steps), sum(len(crop.text) for crop in split.train_crops))
            student.setdefault("height", height_for(split.measured, ENCODERS[small.name].traits, can_afford))
        summary = train(out=out, settings=student, overwrite=overwrite, progress=progress)
        log.info("Took %s. On the %d validation images:", duration(monotonic() - started), len(samples))
        comparison = compare_models(teacher, ModelFile(summary.model), samples, protocol)
    try:
        refuse_if_no_better(comparison, max_loss, "Give it a longer --time, or crops with --unlabelled.")
    except RefusedError as error:
        folder.outputs.remove([folder.model])
        raise RefusedError(f"{error} `glyphsmith export` on {out} writes it anyway.") from None
    return comparison


def _pseudo_labelled(
    teacher: ModelFile, split: Split, images: Sequence[Path], asked: Settings, deadline: float
) -> list[Page]:
    """Further crops to train on. The teacher stops at the `deadline`, or at about as many as the steps can use."""
    rng, most, unreadable = Random(asked.seed), asked.steps and _CROPS_FOR_A_STEP * asked.steps, []

    def in_time(batches: Iterator[list[Page]]) -> Iterator[Page]:
        while monotonic() < deadline and (batch := next(batches, None)) is not None:
            yield from batch

    def sure_of(read: Page) -> list[Page]:
        if read.error and not isinstance(read.error, LabelledCopyError):
            unreadable.append(read.name)
        return sure_crops(read, teacher.spec)

    files, labelled = map(str, rng.sample(images, len(images))), {page.digest for page in split.pages}
    with closing(tracked(read_unlabelled(Pipeline.of(teacher), files, labelled), len(images), "images")) as read:
        crops = list(islice(in_time(map(sure_of, read)), most))
    if unreadable:
        log.warning("Unlabelled files that cannot be read: %s.", list_names(unreadable, 5))
    if images:
        texts, among = count(len(crops), "text"), count(len(images), "image")
        log.info("The teacher labelled %s in %s, leaving out copies and doubtful ones.", texts, among)
    made = list(islice(in_time(recombined(Pipeline.of(teacher, whole=False), split.measured, rng)), most))
    log.info("The teacher confirmed %s made from pieces of the training crops.", count(len(made), "crop"))
    return crops + made


def _inherited(earlier: Settings, teacher: ModelSpec) -> dict[str, Any]:
    settings = {key: value for key, value in given(earlier).items() if key in _INHERITED}
    return settings | {
        "synth_share": _RENDERED_SHARE,
        "turn": teacher.preprocessing.turn,
        "direction": teacher.direction,
    }


def _constraint(teacher: ModelSpec, asked: Settings, folder: RunFolder) -> dict[str, Any]:
    """From the model, since `export` may have stored another than the run's settings have."""
    constraint = teacher.constraint
    if constraint is None:
        return {}
    settings: dict[str, Any] = {"allow": constraint.allow, "pattern": constraint.pattern, "check": constraint.check}
    if constraint.lexicon and not asked.lexicon:
        settings["lexicon"] = folder.pseudo_labels / "lexicon.txt"
        folder.pseudo_label_outputs.write(settings["lexicon"], "".join(f"{entry}\n" for entry in constraint.lexicon))
    return settings
