"""The boxes that a run has found: looking for them a last time, and writing them for the user."""

from pathlib import Path

from glyphsmith.annotate.rounds import with_found_boxes
from glyphsmith.core.files import name_from
from glyphsmith.data.image_paths import ImageFile
from glyphsmith.data.splitting import Split
from glyphsmith.data.writing import whole_label_rows
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.runs.preparing import Run
from glyphsmith.training.runs.run_folder import RunFolder
from glyphsmith.training.tasks.detection.alignment import found_by
from glyphsmith.training.tasks.detection.plan import MARGINS


def final_split(run: Run, model: ModelFile, is_hurried: bool) -> Split:
    """In a hurry, with the boxes of the last round."""
    split, boxes = run.data.split, run.history.placed.boxes
    if not split.images:
        return split
    return with_found_boxes(split, boxes if is_hurried else found_by(model, split.images, boxes), MARGINS)


def write_found_boxes(folder: RunFolder, split: Split) -> None:
    """With the other labelled images too, so that it can be corrected and trained on in place of the data."""
    if not (split.images and split.images.found):
        return
    # Validation sets of their own stay apart. With too few images to hold any out, each is on both sides.
    numbers = range(len(split.images.train if split.names else split.images.all))
    once = {
        (name_from(folder.found_boxes, Path(image.image.path)), image.number): image
        for image in map(split.images.placed, numbers)
        if isinstance(image.image, ImageFile)
    }
    folder.outputs.write(folder.found_boxes, whole_label_rows((name, image) for (name, _), image in once.items()))
