"""`glyphsmith.export`: a model file from a run's checkpoint."""

from pathlib import Path

from glyphsmith.errors import RefusedError
from glyphsmith.files import PathLike
from glyphsmith.workflows.extras import require_training
from glyphsmith.workflows.run_folder import RunFolder


def export(run: PathLike, out: PathLike | None = None, *, overwrite: bool = False) -> Path:
    """Write the best model of a run, finished or interrupted, and return its path: by default RUN/model.onnx.

    >>> export("run", "plates.onnx")
    PosixPath('plates.onnx')

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx, which this checkpoint made, is replaced only with `overwrite`.
    """
    folder = RunFolder(Path(run))
    if not folder.best_checkpoint.is_file():
        raise RefusedError(
            f"There is no checkpoint at {folder.best_checkpoint}. Give the run folder that `glyphsmith train` wrote."
        )
    target = folder.model if out is None else Path(out)
    if target.is_dir():
        raise RefusedError(f"{target} is a folder. Give a file name, such as {target / folder.model.name}.")
    if target.exists() and not overwrite and target.resolve() != folder.model.resolve():
        raise RefusedError(f"{target} already exists. Give another name, or add --overwrite to replace it.")
    require_training()

    from glyphsmith.exporting.parity import write_model
    from glyphsmith.training.checkpoint import load_checkpoint

    write_model(*load_checkpoint(folder.best_checkpoint), target)
    return target
