"""`glyphsmith.train`: prepare a run, fit its network, and publish the model.

What needs torch is imported late, so that a mistaken request is refused at once.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import load_settings
from glyphsmith.data.sources import Data, kept_in_run
from glyphsmith.evaluation.results import Summary
from glyphsmith.formats.splits import with_splits
from glyphsmith.modelfile.opening import as_base_name
from glyphsmith.text.checks import refuse_unstorable
from glyphsmith.training.runs.request import TrainRequest

if TYPE_CHECKING:
    from glyphsmith.training.engine.team import Team


def train(
    data: Data = (),
    out: PathLike | None = None,
    *,
    valid: Data = (),
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    check: str | None = None,
    recipe: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    devices: int | None = None,
    progress: bool = True,
    whole: bool = False,
    unlabelled: PathLike | Iterable[PathLike] = (),
) -> Summary:
    """Train a model, and write model.onnx, a report and a summary to the folder `out`.

    >>> summary = train("crops", "run", time="120s")
    >>> summary.model, summary.after.accuracy
    (PosixPath('run/model.onnx'), 0.97)

    `data` and `valid` are each a path, several paths, a data frame, or pairs of an image and its text. What is given in
    memory is copied into the run folder. Without `valid`, a part of `data` is held out. The images are crops of one
    text each, or with `whole` photographs or pages, in which the model also learns to detect the texts. Where a text
    has no box, the run finds one. `unlabelled` names folders or globs of further images, to learn from by
    pseudo-labels.

    `time` is in seconds, or a duration such as "5m". With `steps` alone, the same `seed` gives the same model. `base`
    is "none", "mini", "tiny", "ppocr-v6-small", "resnet18" or a path. The named arguments win over the dictionary
    `settings`, which wins over the `config` file and then the `recipe`; what is left open is derived from the data.
    `check` names a check digit, such as "iso6346", which is stored in the model as its constraint.

    `resume` goes on with the run in `out`, if there is one, and `overwrite` replaces it. On Ctrl-C or SIGTERM, the run
    is saved first, and the signal is then passed on to your program. `devices` is how many processes train on this
    machine. Under torchrun, every process calls `train` and gets the summary, which has the fields of summary.json.
    Progress goes to standard error, or to one bar in a notebook. Without `progress`, only warnings are printed.
    """
    if out is None:
        raise RefusedError("No run folder was given. Name one with `out`.")
    config = None if config is None else Path(config)
    arguments = {"time": time, "steps": steps, "seed": seed, "base": as_base_name(base), "recipe": recipe}
    refuse_unstorable(check)
    switches = {"resume": resume, "overwrite": overwrite, "progress": progress}
    with kept_in_run(Path(out), data, valid) as (data_paths, valid_paths):
        paths = {"data": data_paths or None, "valid": valid_paths or None, "unlabelled": as_paths(unlabelled) or None}
        asked = with_splits(load_settings(config, settings, whole=whole or None, check=check, **arguments, **paths))
        request = TrainRequest(settings=asked, config=config, out=Path(out), devices=devices, **switches)
        request.refuse_if_mistaken()
        require_training()
        from glyphsmith.training.runs.launching import launch

        return launch(_train_in_team, request)


def _train_in_team(request: TrainRequest, team: "Team") -> Summary:
    """What each process does. Most often there is only one."""
    from glyphsmith.training.engine.signals import Interruption
    from glyphsmith.training.runs.finishing import finish
    from glyphsmith.training.runs.fitting import fit
    from glyphsmith.training.runs.preparing import prepare

    with prepare(request, team) as run:
        if isinstance(run, Summary):
            return run
        # Ctrl-C and SIGTERM wait until the run has been saved.
        with Interruption() as interruption:
            fitted = fit(run, interruption)
            summary = finish(run, fitted) if team.is_leader else None
            interruption.raise_if_signalled(team, has_finished=bool(fitted.state.ended_by))
        summary, *_ = team.gather(summary, Summary | None)
    assert summary, "only an interrupted run has none"
    return summary


if __name__ == "__main__":
    from glyphsmith.training.runs.launching import follow

    follow(_train_in_team)
