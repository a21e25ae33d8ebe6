"""The last part of a run: from its best weights to the model that it publishes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from glyphsmith.annotate.alignment import aligned_by
from glyphsmith.core.files import name_from
from glyphsmith.core.messages import ImageError, log
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.calibrating import calibrated
from glyphsmith.evaluation.results import Summary
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.formats.writers.labels import whole_label_rows
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.training.export.parity import checked_model
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.training.runs.checkpointing import save_final
from glyphsmith.training.runs.fitting import HOW_TO_RESUME, Fitted
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.publishing import publish
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.runs.summarising import summarise
from glyphsmith.training.tasks.recognition.crops import Crops

# Fewer crops do not show that the next one will have one row too.
_FEWEST_CROPS = 100
# About 16,000 plates or 3,000 lines, which take some seconds.
_MOST_COLUMNS = 2_000_000
_AT_ONCE = 256


def finish(run: Run, fitted: Fitted) -> Summary | None:
    """An interrupted run gets its best model so far, and no summary."""
    folder, state, is_interrupted = run.folder, fitted.state, not fitted.state.ended_by
    if is_interrupted and folder.report.exists() and folder.model.exists():
        kept = f"{folder.model} is still the finished run's; `glyphsmith export` writes the best model so far."
        log.warning("Saved step %d. %s %s", state.step, kept, HOW_TO_RESUME)
        return None
    model = checked_model(fitted.best, fitted.probes, folder.model)
    rows = run.plan.settings.text_rows or (not is_interrupted and _rows_needed(model, run.split))
    if rows and rows < model.spec.text_rows:
        fitted.best.keep_rows(rows)
        model = checked_model(fitted.best, fitted.probes, folder.model)
    model = model.constrained(run.plan.constraint)
    boxes = run.history.alignment.boxes
    run = replace(run, split=run.split.with_alignment(boxes) if is_interrupted else aligned_by(model, run.split, boxes))
    model = calibrated(model, run.plan.settings, run.split, is_quick=is_interrupted)
    if is_interrupted:
        publish(folder, model)
        log.warning("Saved step %d, and the best model so far as %s. %s", state.step, folder.model, HOW_TO_RESUME)
        return None
    save_final(folder, Checkpoint(model.spec, state.best.step, fitted.best.copy_weights(), fitted.probes))
    if run.events:
        run.events.add_graph(model.content)
    _write_found_boxes(folder, run.split)
    return publish(folder, model, run.data, partial(summarise, run, fitted))


def _rows_needed(model: ModelFile, split: Split) -> int:
    """One row is read faster, and is enough if no crop of the run has a second. A sample would miss a rare one."""
    rows, labelled = model.spec.text_rows, [*split.train_crops, *split.valid_crops]
    unlabelled = [] if split.whole else split.unlabelled.files
    if rows == 1 or len(labelled) < _FEWEST_CROPS:
        return rows
    usual_width = Crops(split.measured, model.spec.preprocessing).widths.mean()
    if usual_width * (len(labelled) + len(unlabelled)) > _MOST_COLUMNS:
        log.info("The crops are too many to check for a second row of text. If none has one, set `text_rows` to 1.")
        return rows

    def each_crop() -> Iterator[Pixels]:
        for image in [*(item.image for item in labelled), *map(ImageFile, unlabelled)]:
            # A file that has gone since the run began must not cost it its model.
            with suppress(ImageError):
                yield model.spec.preprocessing.apply(load_grey_or_rgb(image.read()))

    crops = each_crop()
    while some := list(islice(crops, _AT_ONCE)):
        for _, batch in batches_of_equal_shape(some):
            _, *lower = np.split(model.graph().log_probs(batch), rows, axis=1)
            if np.argmax(lower, axis=-1).any():
                return rows
    log.info("The crops have one row of text, so the model reads only one. For two, set `text_rows` to 2.")
    return 1


def _write_found_boxes(folder: RunFolder, split: Split) -> None:
    """With the other labelled images too, so that it can be corrected and trained on in place of the data."""
    if not split.aligned:
        return
    # Validation sets of their own stay apart. With too few images to hold any out, each is on both sides.
    once = {
        (name_from(folder.found_boxes, Path(page.image.path)), page.number): page
        for page in map(split.aligned_page, range(len(split.train_pages if split.names else split.pages)))
        if isinstance(page.image, ImageFile)
    }
    folder.outputs.write(folder.found_boxes, whole_label_rows((name, page) for (name, _), page in once.items()))
