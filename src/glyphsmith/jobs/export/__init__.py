"""`glyphsmith.export`: a model file from a run's checkpoint."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import RefusedError
from glyphsmith.jobs.export.targets import Target, home_of
from glyphsmith.modelfile.metadata import MODEL_FILE, is_model_file
from glyphsmith.modelfile.opening import ModelFile, is_model_name
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.report.html_pages import described
from glyphsmith.text.checks import refuse_unstorable
from glyphsmith.training.runs.run_folder import RunFolder


def export(
    run: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    best_on: str | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    check: str | None = None,
    int8: bool = False,
    data: PathLike | Iterable[PathLike] = (),
    max_loss: float = 0.5,
    rapidocr: bool = False,
    language_model: bool = True,
    constraint: bool = True,
    standalone: bool = False,
    reasons: bool = False,
    web: PathLike | None = None,
    runtime: PathLike | None = None,
    whole: bool | None = None,
) -> Path:
    """Write the best model of a run, finished or interrupted, and return its path: by default RUN/model.onnx.

    >>> export("run", "plates.onnx")
    PosixPath('plates.onnx')

    `run` may also be any checkpoint file. `best_on` names one of several validation sets, whose own best model is
    written instead. `allow`, `pattern`, `lexicon` and `check` are as for `Reader`, and are stored in the model, in
    place of the constraint that the run's model has.
    `int8` quantises it with the run's crops, or those of `data`, and refuses a result that is no faster or
    whose CER is more than `max_loss` points higher. `rapidocr` writes it as RapidOCR's recogniser.
    Without `language_model`, the file has none.

    `standalone` writes one graph from pixels to text, by default RUN/model-standalone.onnx. `web` is a folder for a
    static site that reads with such a graph; `runtime` is a copy of onnxruntime-web for it, in place of a download.
    With `reasons`, the graph also gives the image's confidence and why it is doubted, as a site's always does.
    For these two, `run` may be a model file as well, and `whole` is as for `Reader`. A graph is refused if more than
    `max_loss` percent of its words differ from `Reader`'s. Neither it nor RapidOCR can use a language model or a
    stored constraint, so a model that has one is refused unless `language_model` or `constraint` is false.

    The file is checked against the torch network on real crops first. Any existing file other than
    the run's own model.onnx is replaced only with `overwrite`. If that one changes, so does the run's report.
    """
    refuse_unstorable(check)
    asked = constraint_from(allow, pattern, lexicon, check)
    if rapidocr and asked:
        raise RefusedError("RapidOCR does its own decoding, and would ignore a constraint. Leave one of them out.")
    given, data = Path(run), as_paths(data)
    if runtime is not None and web is None:
        raise RefusedError("Only a site needs --runtime. Add --web FOLDER, or leave it out.")
    if reasons and not (standalone or web):
        raise RefusedError("--reasons adds outputs to a standalone graph. Add --standalone, or leave it out.")
    if standalone or web is not None:
        _refuse_for_standalone(asked, int8 or rapidocr, has_two_targets=web is not None and out is not None)
        require_training()
        from glyphsmith.jobs.export.standalone import StandaloneExport

        full = _finished_model(run, best_on, data)
        plain = _without_search(full, "A standalone graph", language_model, constraint)
        graph = StandaloneExport(run, plain, full, data, whole, max_loss)
        if web is not None:
            return graph.write_site(Path(web), None if runtime is None else Path(runtime))
        return graph.write_graph(out, best_on, overwrite, reasons)
    if whole is not None:
        raise RefusedError(
            "--whole and --no-whole are for --standalone and --web. Other files are told when they read."
        )
    if not (constraint or rapidocr):
        raise RefusedError(
            "--no-constraint is for --standalone, --web and --rapidocr. To free other files, give --pattern '.*'."
        )
    if is_model_name(run) and not given.exists():
        raise RefusedError(
            f"The model `{run}` has no run folder, so it can be exported only with --standalone or --web. "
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
    target = Target(out, usual, folder, is_run=not folder.path.is_file())
    inputs = [source, *data, *([lexicon] if isinstance(lexicon, str | os.PathLike) else [])]
    target.claim(inputs, overwrite or target.run_file == folder.model == usual)
    require_training()
    from glyphsmith.jobs.export.checkpoint import CheckpointExport

    job = CheckpointExport(source, target, data)
    model = job.constrained(asked)
    if rapidocr:
        job.write_for_rapidocr(_without_search(model, "RapidOCR", language_model, constraint))
    else:
        job.write(model, language_model, max_loss if int8 else None)
    return target.path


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
    is_unfinished = not is_model_name(run) and given.is_dir() and not (given / MODEL_FILE).is_file()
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
