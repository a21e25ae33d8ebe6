"""The data of a finished run, found again from its config.yaml."""

from collections.abc import Iterable

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.settings.config import load_settings
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.learning.runs.run_folder import RunFolder
from glyphsmith.modelfile.spec import ModelSpec


def settings_and_split(
    folder: RunFolder, data: PathLike | Iterable[PathLike], spec: ModelSpec
) -> tuple[Settings, Split]:
    """`data` takes the place of the run's training data, and is split in the same way."""
    from glyphsmith.learning.runs.training_data import load_data
    from glyphsmith.learning.tasks.recognise.fitness import fit_to_network

    paths = as_paths(data)
    if not folder.config.is_file() and not paths:
        raise RefusedError(
            f"{folder.path} is not a run folder, so its data is unknown. Give labelled crops with --data."
        )
    elsewhere = {"data": paths, "shares": None, "valid": None} if paths else {}
    settings = load_settings(folder.config if folder.config.is_file() else None, elsewhere)
    try:
        split = load_data(settings.model_copy(update={"train_only": ()}))[0]
        return settings, fit_to_network(split.turned(spec.preprocessing.turn), spec)[0]
    except RefusedError as error:
        raise (error if paths else RefusedError(f"{error} If the run's data has moved, give it with --data.")) from None
