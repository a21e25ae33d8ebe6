"""Where an export goes, and which files it may replace there."""

from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.outputs import refuse_to_overwrite
from glyphsmith.modelfile.metadata import is_model_file
from glyphsmith.training.runs.run_folder import RunFolder


def home_of(checkpoint: Path) -> Path | None:
    """The run folder whose own checkpoint this is."""
    checkpoint = checkpoint if len(checkpoint.parts) > 1 else checkpoint.absolute()
    home = checkpoint.parent.parent
    return home if RunFolder(home).outputs.owns(checkpoint) else None


def as_own_file(target: Path, usual: Path, folder: RunFolder) -> Path | None:
    """None under a name of the user's choice. Such a file is theirs, and outlives the run."""
    if folder.path.is_file():
        return None
    names = (name for name in (folder.model, usual) if name.is_relative_to(folder.path))
    return next((name for name in names if name.resolve() == target.resolve()), None)


def refuse_to_replace(target: Path, run_file: Path | None, folder: RunFolder, overwrite: bool, is_named: bool) -> None:
    if target.is_dir():
        raise RefusedError(f"{target} is a folder. Give a file name, such as {target / folder.model.name}.")
    refuse_to_overwrite(target, overwrite, lambda path: is_model_file(path) or (is_named and path.suffix == ".onnx"))
    if run_file:
        folder.outputs.claim(run_file)
