"""A run's TensorBoard events."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.graph_pb2 import GraphDef

from glyphsmith.core.files import writing_to
from glyphsmith.core.messages import printable
from glyphsmith.core.settings.schema import Settings
from glyphsmith.modelfile.metadata import RECOGNISER
from glyphsmith.training.engine.loop import State, Watcher
from glyphsmith.training.engine.task import Validation
from glyphsmith.training.nets.trainable import Trainable
from glyphsmith.training.runs.checkpointing import Interval
from glyphsmith.training.runs.run_folder import RunFolder

_DEFAULT_SECONDS = 60.0
_SAMPLES_SHOWN = 5
_BINS = 30


class Events(Watcher):
    """Written from the training thread. tensorboardX's own would die on a full disk, and leave the run waiting."""

    def __init__(self, run_folder: RunFolder, network: Trainable, settings: Settings, first_step: int) -> None:
        folder, outputs = run_folder.tensorboard, run_folder.outputs
        self._folder, self._network = folder, network
        self._interval = Interval(settings.summary_steps, settings.summary_seconds, _DEFAULT_SECONDS)
        self._first_step = first_step
        with writing_to(self._folder):
            folder.mkdir(parents=True, exist_ok=True)
            # Absolute, because tensorboardX takes a path such as "s3:run" for a remote store.
            self._file = EventsWriter(str(folder.absolute() / "events"), suffix := f".{time.time_ns()}")
        # tensorboardX chooses the rest of the name.
        written = list(folder.glob(f"*{suffix}"))
        outputs.adopt(written, by_name=True)
        outputs.reserve(written[0])
        # Tells TensorBoard to forget what a crashed run wrote after its last checkpoint.
        self._write(first_step + 1 if first_step else 0, session_log=SessionLog(status=SessionLog.START))

    def close(self) -> None:
        # Every event has been flushed, so this can fail only with an error that was already raised.
        with suppress(OSError):
            self._file.close()

    def stepped(self, state: State, loss: float, gradient_norm: float, batches: Sequence[Any]) -> None:
        if not self._interval.is_due(state, anyway=state.step == self._first_step + 1):
            return
        figures = {"loss": loss, "learning_rate": state.rate, "gradient_norm": gradient_norm}
        entries = [summary.scalar(f"step/{name}", value) for name, value in figures.items()]
        for name, weight in self._network.named_parameters():
            for kind, values in (("weights", weight), ("gradients", weight.grad)):
                if values is not None and values.ndim > 1 and values.isfinite().all():
                    entries.append(summary.histogram(f"{kind}/{name}", values.detach().cpu().double().numpy(), _BINS))
        if batch := batches[0].get(RECOGNISER):
            crops = np.vstack([*batch.crops[:_SAMPLES_SHOWN]])
            entries.append(summary.image("training_crops", crops, dataformats="HWC"))
        self._write_summaries(state.step, entries)

    def validated(self, state: State, validation: Validation) -> None:
        pooled = validation.pooled
        figures = {"learning_rate": state.rate, "cer": pooled.error, "accuracy": pooled.accuracy}
        if state.train_loss is not None:
            figures["train_loss"] = state.train_loss
        for name, result in validation.sets.items():
            figures |= {f"{name}/accuracy": result.accuracy, f"{name}/cer": result.error}
        if validation.has_loss:
            figures["valid_loss"] = pooled.loss
            figures |= {f"{name}/loss": result.loss for name, result in validation.sets.items()}
        # TensorBoard renders Markdown, in which indented lines stay text.
        lines = [printable(f'    read "{text}" for "{label}"') for label, text in validation.examples[:_SAMPLES_SHOWN]]
        entries = [summary.scalar(name, value) for name, value in figures.items()]
        self._write_summaries(state.step, [*entries, summary.text("readings", "\n".join(lines))])

    def add_graph(self, model: bytes) -> None:
        graph, shown = onnx.load_model_from_string(model).graph, GraphDef()
        for entry in graph.input:
            shown.node.add(name=entry.name, op="Placeholder")
        nodes = list(_nodes(graph))
        makers = {entry.name: entry.name for entry in graph.input}
        for number, node in enumerate(nodes):
            name = f"{node.name.replace('//', '/').lstrip('/') or node.op_type}_{number}"
            shown.node.add(name=name, op=node.op_type, input=[makers[used] for used in node.input if used in makers])
            makers |= dict.fromkeys(filter(None, node.output), name)
        self._write(0, graph_def=shown.SerializeToString())

    def _write_summaries(self, step: int, entries: list[Any]) -> None:
        self._write(step, summary=summary.Summary(value=[value for entry in entries for value in entry.value]))

    def _write(self, step: int, **content: Any) -> None:
        with writing_to(self._folder):
            self._file.write_event(Event(wall_time=time.time(), step=step, **content))
            self._file.flush()


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """With those of an `If`'s branches in its place."""
    for node in graph.node:
        branches = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        for branch in branches:
            yield from _nodes(branch)
        if not branches:
            yield node
