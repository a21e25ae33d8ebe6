"""Exporting a checkpoint as a model file: as it is, in int8, or for RapidOCR."""

from functools import cached_property, partial
from pathlib import Path

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.config import load_settings
from glyphsmith.evaluation.calibrating import calibrated, gives_away_labels
from glyphsmith.evaluation.model_comparison import compare_models, refuse_if_no_better, refuse_if_unreadable
from glyphsmith.jobs.export.targets import Target
from glyphsmith.media.loading import load_grey_or_rgb
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER, assemble
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.decoding.constraints import constraint_from
from glyphsmith.standalone.building import with_preprocessing
from glyphsmith.training.export.int8 import quantised, quantised_detector
from glyphsmith.training.export.parity import checked_model
from glyphsmith.training.export.rapidocr import for_rapidocr
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.training.runs.publishing import UNSCORED, publish, rescored
from glyphsmith.training.runs.run_data import RunData, reload_data

_CALIBRATION_CROPS = 100


class CheckpointExport:
    def __init__(self, source: Path, target: Target, data: list[Path]) -> None:
        self._target, self._folder, self._paths = target, target.folder, data
        self._checkpoint, self._stored = Checkpoint.load(source), target.folder.stored_model()
        self._model = checked_model(self._checkpoint.network(source), self._checkpoint.probes, target.path)
        # With the same weights, model.onnx has what was fitted last.
        if self._stored and assemble(self._stored.spec, self._model.graphs()) == self._stored.to_bytes():
            self._model = self._stored

    def constrained(self, asked: Constraint | None) -> ModelFile:
        """The model, with the constraint that is `asked` for, or else the run's."""
        own = (self._stored and self._stored.spec.constraint) or self._checkpoint.spec.constraint
        if not (asked or own or self._folder.model.exists()) and self._folder.config.is_file():
            # A run that was killed has it nowhere else.
            settings = load_settings(self._folder.config, {})
            own = constraint_from(settings.allow, settings.pattern, settings.lexicon, settings.check)
        return self._model.changed(constraint=asked or own)

    def write_for_rapidocr(self, model: ModelFile) -> None:
        is_straightened = model.spec.preprocessing.straighten and model.spec.output == "ctc"
        content = for_rapidocr(with_preprocessing(model) if is_straightened else model.content, model.spec)
        self._save(model, content, can_be_scored=False)

    def write(self, model: ModelFile, language_model: bool, int8_max_loss: float | None) -> None:
        fitted = self._model.spec
        # Data that was named, or that int8 needs, must be there.
        data = self._data if self._paths or int8_max_loss is not None else None
        scorer = (fitted.detector or fitted).scorer
        lacks_fit = not (scorer and scorer.coverage)
        if language_model and gives_away_labels(fitted):
            log.warning(
                "The run's language model holds whole labels. It is made anew from the run's data, or left out."
            )
            model, lacks_fit = model.changed(language=None), True
        if (lacks_fit or model.spec.constraint != fitted.constraint) and (data := data or self._data_if_there()):
            model = calibrated(model, data.settings, data.split)
        model = model.constrained(None, language_model)
        if int8_max_loss is not None:
            model = _as_int8(model, self._data, int8_max_loss)
        self._save(model, model.to_bytes(), can_be_scored=True)

    @cached_property
    def _data(self) -> RunData:
        return reload_data(self._folder, self._paths, self._model.spec)

    def _data_if_there(self) -> RunData | None:
        try:
            return self._data
        except RefusedError as error:
            if self._model.spec.calibration is None:
                log.warning("The model's confidence is not calibrated. %s", error)
            return None

    def _save(self, model: ModelFile, content: bytes, can_be_scored: bool) -> None:
        """A new model.onnx is scored again if the summary describes its weights, and the same crops are there."""
        folder = self._folder
        if self._target.run_file != folder.model:
            self._target.write(content)
            return
        if self._stored and self._stored.to_bytes() == content:
            return
        folder.outputs.claim(folder.report)
        summary = folder.stored_summary() if can_be_scored and folder.outputs.owns(folder.summary) else None
        data = self._data_if_there() if summary and summary.best_step == self._checkpoint.step else None
        if summary and data and _names(summary.validation_files) == _names(data.split.validation_files):
            for name in data.split.set_names:
                folder.outputs.claim(folder.results(name))
            publish(folder, model, data, partial(rescored, summary, data))
            return
        publish(folder, model, content=content)
        if folder.report.exists():
            log.warning("%s Score it with `glyphsmith eval --report`.", UNSCORED)


def _names(files: list[str]) -> list[str]:
    return [Path(file).name for file in files]


def _as_int8(model: ModelFile, data: RunData, max_loss: float) -> ModelFile:
    split, graphs = data.split, {}
    samples = split.valid_pages
    chosen = split.measured[:: len(split.measured) // _CALIBRATION_CROPS + 1]
    crops = [model.spec.preprocessing.apply(load_grey_or_rgb(item.image.read())) for item in chosen]
    if split.whole:
        trained = split.train_pages[:: len(split.train_pages) // _CALIBRATION_CROPS + 1]
        graphs[DETECTOR] = quantised_detector(model, (image.load() for image in trained[::4]))
        # One more miss among a few validation images would look like a large loss.
        samples = samples + trained
    if crops:
        graphs[RECOGNISER] = quantised(model.content, model.spec, crops)
    small = ModelFile(model.path, content=assemble(model.spec, model.graphs() | graphs))
    refuse_if_unreadable(model, samples, data.protocol)
    comparison = compare_models(model, small, samples, data.protocol)
    refuse_if_no_better(comparison, max_loss, "Keep the float model, or try `glyphsmith shrink`.")
    return small
