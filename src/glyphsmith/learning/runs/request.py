"""What a caller of `train` asked for, in a form that can be sent to another process."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from glyphsmith.core.settings.schema import Settings


class Request(BaseModel):
    model_config = ConfigDict(frozen=True)

    settings: Settings
    # The file that some of them came from.
    config: Path | None
    out: Path
    resume: bool
    overwrite: bool
    progress: bool
    # How many processes to start on this machine; 0 if the caller is the only one, or a launcher started them all.
    devices: int
