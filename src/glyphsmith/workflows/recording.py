"""What a run writes to its folder while it trains."""

from collections.abc import Sequence

from tensorboardX import SummaryWriter

from glyphsmith.images.loading import Pixels
from glyphsmith.nets.network import Network
from glyphsmith.reports.summary import Point
from glyphsmith.training.checkpoint import save_checkpoint
from glyphsmith.training.loop import Watcher
from glyphsmith.training.validation import Validation
from glyphsmith.workflows.run_folder import RunFolder


class Recorder(Watcher):
    """TensorBoard scalars at each validation, and a checkpoint of each new best model."""

    def __init__(self, folder: RunFolder, probes: Sequence[Pixels]) -> None:
        self._folder, self._probes = folder, probes
        # Absolute, because tensorboardX takes a path such as "s3:run" for a remote store.
        self._events = SummaryWriter(str(folder.tensorboard.absolute()), flush_secs=10)

    def close(self) -> None:
        self._events.close()

    def validated(self, point: Point, validation: Validation, network: Network, is_best: bool) -> None:
        if is_best:
            save_checkpoint(self._folder.best_checkpoint, network, point.step, self._probes)
        for name, value in point.model_dump(exclude={"step", "seconds"}, exclude_none=True).items():
            self._events.add_scalar(name, value, point.step)
