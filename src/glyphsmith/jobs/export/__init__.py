"""`glyphsmith.export`: a model file from a run's checkpoint."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths, write_whole
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import log
from glyphsmith.core.outputs import refuse_inputs
from glyphsmith.core.settings.config import load_settings
from glyphsmith.document.page import Page
from glyphsmith.evaluation.calibrating import calibrated
from glyphsmith.evaluation.language_model import gives_away_labels
from glyphsmith.evaluation.model_comparison import compare_models, refuse_if_no_better, refuse_if_unreadable
from glyphsmith.jobs.export.targets import as_own_file, home_of, refuse_to_replace
from glyphsmith.media.loading import load_grey_or_rgb
from glyphsmith.modelfile.metadata import DETECTOR, MODEL_FILE, RECOGNISER, assemble, is_model_file
from glyphsmith.modelfile.opening import MINI, ModelFile, is_embedded
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.report.html_pages import described
from glyphsmith.training.runs.run_folder import RunFolder

if TYPE_CHECKING:
    from glyphsmith.training.runs.run_data import RunData

_CALIBRATION_CROPS = 100


def export(
    run: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    best_on: str | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    int8: bool = False,
    data: PathLike | Iterable[PathLike] = (),
    max_loss: float = 0.5,
    rapidocr: bool = False,
    language_model: bool = True,
    constraint: bool = True,
    standalone: bool = False,
    web: PathLike | None = None,
    runtime: PathLike | None = None,
    whole: bool | None = None,
) -> Path:
    """Write the best model of a run, finished or interrupted, and return its path: by default RUN/model.onnx.

    >>> export("run", "plates.onnx")
    PosixPath('plates.onnx')

    `run` may also be any checkpoint file. `best_on` names one of several validation sets, whose own best model is
    written instead. `allow`, `pattern` and `lexicon` are as for `Reader`, and are stored in the model, in place of
    the constraint that the run's model has.
    `int8` quantises it with the run's crops, or those of `data`, and refuses a result that is no faster or
    whose CER is more than `max_loss` points higher. `rapidocr` writes it as RapidOCR's recogniser.
    Without `language_model`, the file has none.

    `standalone` writes one graph from pixels to text, by default RUN/model-standalone.onnx. `web` is a folder for a
    static site that reads with such a graph; `runtime` is a copy of onnxruntime-web for it, in place of a download.
    For these two, `run` may be a model file as well, and `whole` is as for `Reader`. A graph is refused if more than
    `max_loss` percent of its words differ from `Reader`'s. Neither it nor RapidOCR can use a language model or a
    stored constraint, so a model that has one is refused unless `language_model` or `constraint` is false.

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx is replaced only with `overwrite`. If that one changes, so does the run's report.
    """
    asked = constraint_from(allow, pattern, lexicon)
    if rapidocr and asked:
        raise RefusedError("RapidOCR does its own decoding, and would ignore a constraint. Leave one of them out.")
    given, data = Path(run), as_paths(data)
    if runtime is not None and web is None:
        raise RefusedError("Only a site needs --runtime. Add --web FOLDER, or leave it out.")
    if standalone or web is not None:
        _refuse_for_standalone(asked, int8 or rapidocr, has_two_targets=web is not None and out is not None)
        require_training()
        from glyphsmith.jobs.export.standalone import StandaloneExport

        full = _finished_model(run, best_on, data)
        plain = _without_search(full, "A standalone graph", language_model, constraint)
        job = StandaloneExport(run, plain, full, data, whole, max_loss)
        if web is not None:
            return job.write_site(Path(web), None if runtime is None else Path(runtime))
        return job.write_graph(out, best_on, overwrite)
    if whole is not None:
        raise RefusedError(
            "--whole and --no-whole are for --standalone and --web. Other files are told when they read."
        )
    if not (constraint or rapidocr):
        raise RefusedError(
            "--no-constraint is for --standalone, --web and --rapidocr. To free other files, give --pattern '.*'."
        )
    if is_embedded(run) and not given.exists():
        raise RefusedError(
            f"The built-in model `{run}` has no run folder, so it can be exported only with --standalone or --web. "
            "For another kind of file, train a model first."
        )
    if given.suffix == ".onnx" and is_model_file(given):
        raise RefusedError(
            f"{given} is a finished model, and this export needs a checkpoint. "
            "Give its run's folder, or train again with the model as --base."
        )
    is_plainer = not (language_model or rapidocr)
    suffixes = ((best_on, best_on), ("no-language-model", is_plainer), ("int8", int8), ("rapidocr", rapidocr))
    variant = "".join(f"-{name}" for name, is_asked in suffixes if is_asked)
    if given.is_file():
        source, folder = given, RunFolder(home_of(given) or given)
        usual = given.with_name(f"{given.stem}{variant}.onnx")
    else:
        folder = RunFolder(given)
        source, usual = _best_checkpoint(folder, best_on), folder.model.with_stem(folder.model.stem + variant)
    target = usual if out is None else Path(out)
    run_file = as_own_file(target, usual, folder)
    refuse_inputs([target], [source, *data, *([lexicon] if isinstance(lexicon, str | os.PathLike) else [])])
    refuse_to_replace(
        target, run_file, folder, overwrite or (run_file == folder.model == usual), is_named=out is not None
    )
    require_training()
    from glyphsmith.training.export.parity import checked_model
    from glyphsmith.training.nets.checkpoint import Checkpoint
    from glyphsmith.training.runs.run_data import reload_data

    checkpoint, stored = Checkpoint.load(source), folder.stored_model()
    model = checked_model(checkpoint.network(source), checkpoint.probes, target)
    # With the same weights, model.onnx has what was fitted last.
    if stored and assemble(stored.spec, model.graphs()) == stored.to_bytes():
        model = stored
    fitted = model.spec
    stored_constraint = stored.spec.constraint if stored else None
    wanted = asked or stored_constraint or checkpoint.spec.constraint or _constraint_in_settings(folder)
    model = model.changed(constraint=wanted)
    if rapidocr:
        model = _without_search(model, "RapidOCR", language_model, constraint)
    run_data = reload_data(folder, data, fitted) if int8 or data else None
    lacks_fit = None in (fitted.calibration, fitted.shapes) or (
        fitted.detector and fitted.detector.empty_confidence is None
    )
    if language_model and not rapidocr and gives_away_labels(fitted):
        log.warning("The run's language model holds whole labels. It is made anew from the run's data, or left out.")
        model, lacks_fit = model.changed(language=None), True
    if not rapidocr and (lacks_fit or wanted != fitted.constraint):
        run_data = run_data or _data_if_there(folder, fitted)
        if run_data:
            model = calibrated(model, run_data.settings, run_data.split)
    model = model.constrained(None, language_model)
    if int8 and run_data:
        model = _as_int8(model, run_data, max_loss)
    content = _for_rapidocr(model) if rapidocr else model.to_bytes()

    if run_file is None:
        write_whole(target, content)
    elif run_file != folder.model:
        folder.outputs.write(run_file, content)
    elif not (stored and stored.to_bytes() == content):
        _replace_model(folder, model, content, None if rapidocr else checkpoint.step, run_data)
    return target


def _without_search(model: ModelFile, user: str, language_model: bool, constraint: bool) -> ModelFile:
    """For a `user` that takes the network's likeliest symbols. What that loses has to be asked for."""
    lost = {}
    if model.spec.language and language_model:
        lost["--no-language-model"] = "use this model's language model"
    if model.spec.constraint and constraint:
        lost["--no-constraint"] = f"keep its readings to {described(model.spec.constraint)}"
    if lost:
        raise RefusedError(
            f"{user} cannot {' or '.join(lost.values())}, so it would not read as `read` does. "
            f"To export it all the same, add {' '.join(lost)}. `glyphsmith serve` loses nothing."
        )
    return model.changed(language=None, constraint=None)


def _for_rapidocr(model: ModelFile) -> bytes:
    from glyphsmith.standalone.building import with_preprocessing
    from glyphsmith.training.export.rapidocr import for_rapidocr

    is_straightened = model.spec.preprocessing.straighten and model.spec.output == "ctc"
    return for_rapidocr(with_preprocessing(model) if is_straightened else model.content, model.spec)


def _refuse_for_standalone(constraint: Constraint | None, is_other_format: bool, has_two_targets: bool) -> None:
    if constraint:
        raise RefusedError(
            "A standalone graph cannot hold a constraint. Leave it out, and check its texts in your program."
        )
    if is_other_format:
        raise RefusedError("--int8 and --rapidocr write other kinds of file than --standalone and --web. Choose one.")
    if has_two_targets:
        raise RefusedError("--web names where the site goes, with its graph. Leave --out unset.")


def _finished_model(run: PathLike, best_on: str | None, data: list[Path]) -> ModelFile:
    """A model file as it is, or else what `export` would write."""
    given = Path(run)
    is_unfinished = run != MINI and given.is_dir() and not (given / MODEL_FILE).is_file()
    if not (best_on or is_unfinished or given.suffix == ".safetensors"):
        return ModelFile(run)
    with TemporaryDirectory() as scratch:
        return ModelFile(export(given, Path(scratch, MODEL_FILE), best_on=best_on, data=data))


def _best_checkpoint(folder: RunFolder, best_on: str | None) -> Path:
    if not best_on and folder.outputs.owns(folder.final_checkpoint):
        return folder.final_checkpoint
    if (source := folder.best_checkpoint(best_on)).is_file():
        return source
    names = sorted(file.stem.removeprefix("best-") for file in folder.checkpoints.glob("best-*"))
    remedy = f"Choose from: {', '.join(names)}." if names else "Only a run with several --valid sets has these."
    remedy = remedy if best_on else "Give the run folder that `glyphsmith train` wrote."
    raise RefusedError(f"There is no checkpoint at {source}. {remedy}")


def _constraint_in_settings(folder: RunFolder) -> Constraint | None:
    """A run that was killed has it nowhere else."""
    if folder.model.exists() or not folder.config.is_file():
        return None
    settings = load_settings(folder.config, {})
    return constraint_from(settings.allow, settings.pattern, settings.lexicon)


def _data_if_there(folder: RunFolder, spec: ModelSpec) -> "RunData | None":
    from glyphsmith.training.runs.run_data import reload_data

    try:
        return reload_data(folder, (), spec)
    except RefusedError as error:
        if spec.calibration is None:
            log.warning("The model's confidence is not calibrated. %s", error)
        return None


def _replace_model(
    folder: RunFolder, model: ModelFile, content: bytes, step: int | None, data: "RunData | None"
) -> None:
    """It is scored again if the summary describes the weights of this `step`, and the same crops are there."""
    from glyphsmith.training.runs.publishing import UNSCORED, publish, publish_unscored, rescored

    folder.outputs.claim(folder.report)
    summary = folder.stored_summary() if folder.outputs.owns(folder.summary) else None
    if summary and step == summary.best_step:
        data = data or _data_if_there(folder, model.spec)
        crops = [Path(name).name for name in summary.validation_files]
        if data and crops == [Path(name).name for name in data.split.validation_files]:
            for name in data.split.set_names:
                folder.outputs.claim(folder.results(name))
            publish(folder, model, data, lambda scoring: rescored(summary, data, scoring))
            return
    publish_unscored(folder, content, model.spec.constraint)
    if folder.report.exists():
        log.warning("%s Score it with `glyphsmith eval --report`.", UNSCORED)


def _as_int8(model: ModelFile, data: "RunData", max_loss: float) -> ModelFile:
    from glyphsmith.training.export.int8 import quantised, quantised_detector

    split, graphs = data.split, {}
    samples: Sequence[Page] = list(split.valid_crops)
    chosen = split.measured[:: len(split.measured) // _CALIBRATION_CROPS + 1]
    crops = [model.spec.preprocessing.apply(load_grey_or_rgb(item.image.read())) for item in chosen]
    if split.whole:
        trained = split.train_pages[:: len(split.train_pages) // _CALIBRATION_CROPS + 1]
        graphs[DETECTOR] = quantised_detector(model, (image.load() for image in trained[::4]))
        # One more miss among a few validation images would look like a large loss.
        samples = split.valid_pages + trained
    if crops:
        graphs[RECOGNISER] = quantised(model.content, model.spec, crops)
    small = ModelFile(model.path, content=assemble(model.spec, model.graphs() | graphs))
    refuse_if_unreadable(model, samples, data.protocol)
    comparison = compare_models(model, small, samples, data.protocol)
    refuse_if_no_better(comparison, max_loss, "Keep the float model, or try `glyphsmith shrink`.")
    return small
