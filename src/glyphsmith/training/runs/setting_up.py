"""From settings, data and a base to all that training starts from: aligned labels, a plan and a network."""

import time
from contextlib import closing
from dataclasses import dataclass, replace

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Problem
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.loop import Trainer
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.bases import Base, load_detector
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.transfer import Transfer, transfer
from glyphsmith.training.runs.checkpointing import Resumed
from glyphsmith.training.runs.run_data import within_charsets
from glyphsmith.training.tasks.budget import budget_for
from glyphsmith.training.tasks.plan import Plan, derive_plan
from glyphsmith.training.tasks.recognition.learnable import keep_learnable
from glyphsmith.training.tasks.recognition.new_script import needs_script, script_run
from glyphsmith.training.tasks.reviews import AlignmentRounds
from glyphsmith.training.tasks.task import History, ModelTask


@dataclass(frozen=True)
class Setup:
    """All that training starts from, as one process sees it. The `split` lacks the samples that are `left_out`."""

    plan: Plan
    split: Split
    left_out: list[Problem]
    network: Network
    transfer: Transfer | None
    team: Team
    history: History
    # Of the budget, on the first alignment.
    seconds_spent: float


def set_up(
    settings: Settings,
    split: Split,
    base: Base | None,
    device: Device,
    team: Team = ALONE,
    resumed: Resumed | None = None,
) -> Setup:
    """The plan follows from the sizes of the boxes, so labels without any are aligned first."""
    history, started = resumed.history if resumed else History(), time.monotonic()
    data = split.turned(settings.turn)
    if not resumed:
        if base and needs_script(data, base):
            base = _having_learned_script(settings, data, base, device, team)
        AlignmentRounds(data, settings, team, history.alignment).begin(base)
    if history.alignment.boxes:
        data, _ = within_charsets(data.with_alignment(history.alignment.boxes), settings)
    seconds_spent = time.monotonic() - started
    plan = derive_plan(settings, data, base, device, team, resumed.spec if resumed else None)
    learnable, left_out = keep_learnable(data, plan.spec)
    network = _new_network(plan, base)
    taken = transfer(base.network, network, settings.warm_start) if base else None
    if taken:
        history.left_new = taken.left_new
    return Setup(plan, learnable, left_out, network, taken, team, history, seconds_spent)


def _having_learned_script(settings: Settings, split: Split, base: Base, device: Device, team: Team) -> Base:
    log.info("The base cannot read the labels' script, so it first learns that from the labels, rendered in fonts.")
    setup = set_up(
        *script_run(settings, split, budget_for(settings, split)), replace(base, is_general=True), device, team
    )
    with closing(ModelTask(setup.network, setup.split, setup.plan, team, setup.history)) as task:
        trainer = Trainer(task, setup.plan.settings, device, team=team)
        trainer.begin()
        trainer.run()
    network = trainer.last_network().cpu()
    network.detector = (base.detector_from or base).network.detector
    return Base(network, is_general=True)


def _new_network(plan: Plan, base: Base | None) -> Network:
    plan.device.seed(plan.settings.seed)
    try:
        network = Network(plan.spec)
    except ValueError as error:
        raise RefusedError(
            f"The network {plan.spec.architecture.name} cannot be built: {error}. Change its settings."
        ) from error
    if network.detector:
        start = (base and (base.detector_from or base).network.detector) or load_detector()
        network.detector.load_weights(start.weights())
    return network
