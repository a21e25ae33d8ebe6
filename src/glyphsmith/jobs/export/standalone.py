"""Exporting a standalone graph, alone or within a site."""

from pathlib import Path

from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.document.page import Page
from glyphsmith.jobs.export.targets import Target, home_of
from glyphsmith.modelfile.metadata import MODEL_FILE
from glyphsmith.modelfile.opening import ModelFile, is_model_name
from glyphsmith.pipeline.pipeline import reads_whole
from glyphsmith.standalone.building import standalone_graph
from glyphsmith.standalone.checking import GraphCheck
from glyphsmith.standalone.site import Site
from glyphsmith.training.runs.run_data import reload_data
from glyphsmith.training.runs.run_folder import RunFolder

_MOST_CROPS, _MOST_WHOLE_IMAGES = 1000, 200


class StandaloneExport:
    def __init__(
        self, run: PathLike, model: ModelFile, stored: ModelFile, data: list[Path], whole: bool | None, max_loss: float
    ) -> None:
        """`model` is the `stored` one without what a graph cannot hold."""
        self._stored, self._max_loss = stored, max_loss
        self._given = given = Path(run)
        self._model, self._data, self._whole = model, data, reads_whole(model.spec, whole)
        self._is_folder = not is_model_name(run) and given.is_dir()
        if given.name == MODEL_FILE:
            self._folder = RunFolder(given.parent)
        elif self._is_folder:
            self._folder = RunFolder(given)
        else:
            self._folder = RunFolder(home_of(given) or model.path)

    def write_graph(self, out: PathLike | None, best_on: str | None, overwrite: bool, reasons: bool) -> Path:
        folder = self._folder
        source = folder.model if self._is_folder else self._given
        usual = source.with_name("-".join(filter(None, [source.stem, best_on, "standalone.onnx"])))
        target = Target(out, usual, folder, is_run=folder.config.is_file())
        if target.run_file == folder.model:
            raise RefusedError(f"{target.path} is the name of the run's own model. Give another, or leave --out unset.")
        target.claim([self._given, folder.model, *self._data], overwrite)
        target.write(self._checked_graph(target.path, reasons))
        return target.path

    def write_site(self, target: Path, runtime: Path | None) -> Path:
        site = Site(target, runtime)
        site.write(self._checked_graph(target, reasons=True), self._model.spec, self._whole)
        return target

    def _checked_graph(self, target: Path, reasons: bool) -> bytes:
        graph = standalone_graph(self._model, self._whole, reasons)
        GraphCheck(self._model, self._stored, self._whole, self._examples(), self._max_loss).run(graph, target)
        return graph

    def _examples(self) -> list[Page]:
        """The run's validation images, or those that it would hold out of the given data."""
        if not (self._data or self._folder.config.is_file()):
            return []
        # Data that is given for the built-in detector is whole images, though the model's own was crops.
        model = self._model.changed(detector=self._model.detector) if self._whole and self._data else self._model
        try:
            split = reload_data(self._folder, self._data, model.spec).split
        except RefusedError as error:
            if self._data:
                raise
            log.warning("%s", error)
            return []
        if self._whole and split.whole:
            return split.valid_pages[:_MOST_WHOLE_IMAGES]
        return split.valid_crops[:_MOST_CROPS]
