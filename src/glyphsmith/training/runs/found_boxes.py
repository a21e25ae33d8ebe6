"""Writing the boxes that alignment has found, for the user."""

from pathlib import Path

from glyphsmith.core.files import name_from
from glyphsmith.data.splitting import Split
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.formats.writers.labels import whole_label_rows
from glyphsmith.training.runs.run_folder import RunFolder


def write_found_boxes(folder: RunFolder, split: Split) -> None:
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
