"""Where an export goes, and which files it may replace there."""

from collections.abc import Iterable
from pathlib import Path

from glyphsmith.core.files import PathLike, write_whole
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.outputs import refuse_inputs, refuse_to_overwrite
from glyphsmith.modelfile.metadata import is_model_file
from glyphsmith.training.runs.run_folder import RunFolder


class Target:
    """A file under a name of the user's choice is theirs, and outlives the run. Any other is its `run_file`."""

    def __init__(self, out: PathLike | None, usual: Path, folder: RunFolder, is_run: bool) -> None:
        self.path, self.folder, self._is_named = Path(usual if out is None else out), folder, out is not None
        names = (name for name in (folder.model, usual) if is_run and name.is_relative_to(folder.path))
        self.run_file = next((name for name in names if name.resolve() == self.path.resolve()), None)

    def claim(self, inputs: Iterable[PathLike], overwrite: bool) -> None:
        refuse_inputs([self.path], inputs)
        if self.path.is_dir():
            example = self.path / self.folder.model.name
            raise RefusedError(f"{self.path} is a folder. Give a file name, such as {example}.")
        refuse_to_overwrite(
            self.path, overwrite, lambda path: is_model_file(path) or (self._is_named and path.suffix == ".onnx")
        )
        if self.run_file:
            self.folder.outputs.claim(self.run_file)

    def write(self, content: bytes) -> None:
        if self.run_file:
            self.folder.outputs.write(self.run_file, content)
        else:
            write_whole(self.path, content)


def home_of(checkpoint: Path) -> Path | None:
    """The run folder whose own checkpoint this is."""
    checkpoint = checkpoint if len(checkpoint.parts) > 1 else checkpoint.absolute()
    home = checkpoint.parent.parent
    return home if RunFolder(home).outputs.owns(checkpoint) else None
