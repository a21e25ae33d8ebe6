"""What a caller of `train` asked for, in a form that can be sent to another process. It needs no torch."""

import os
from pathlib import Path

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import with_recipe
from glyphsmith.core.settings.schema import Role, Settings, keys_with
from glyphsmith.training.runs.run_folder import RunFolder


class TrainRequest(Record):
    settings: Settings
    # The file that some of them came from.
    config: Path | None
    out: Path
    resume: bool
    overwrite: bool
    progress: bool
    devices: int | None

    @property
    def starts_processes(self) -> bool:
        """False if the caller is the only process, or torchrun has started them all."""
        return (self.devices or 1) > 1

    def refuse_if_mistaken(self) -> None:
        """The checks that are quick enough to make before torch loads."""
        if not self.settings.data and not self.resume:
            raise RefusedError("No data was given. Name a folder, a file or a glob of labelled crops.")
        if self.resume and self.overwrite:
            raise RefusedError("--resume goes on with a run, and --overwrite replaces it. Choose one.")
        if (self.devices is not None and self.devices < 1) or (self.starts_processes and torchrun_size() > 1):
            raise RefusedError(
                f"--devices cannot be {self.devices}. Give 1 or more; under torchrun, use --nproc-per-node instead."
            )
        for key in keys_with(Role.WHOLE_ONLY):
            if getattr(self.settings, key) and not (self.settings.whole or self.resume):
                raise RefusedError(f"The setting `{key}` is for whole images. Add --whole, or leave it unset.")
        if not self.resume:
            with_recipe(self.settings)
        if is_leader():
            RunFolder(self.out).check_free(self.overwrite or self.resume)


def torchrun_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_leader() -> bool:
    """False in all of torchrun's processes but the first."""
    return torchrun_size() == 1 or os.environ.get("RANK", "0") == "0"
