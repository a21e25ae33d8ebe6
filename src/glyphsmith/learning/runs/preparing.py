"""All that can still be refused before a run's first step: its settings, data, plan and network."""

from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import log
from glyphsmith.core.settings.recipes import CLASSIFIER, with_recipe
from glyphsmith.core.settings.schema import FROM_NOTHING, Settings
from glyphsmith.data.sample import Problem
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.survey import Survey
from glyphsmith.learning.engine.devices import choose_device
from glyphsmith.learning.engine.state import State, grouped
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.nets.bases import Base, load_base
from glyphsmith.learning.nets.checkpoint import Checkpoint
from glyphsmith.learning.nets.network import Network, Weights
from glyphsmith.learning.nets.transfer import Transfer, transfer
from glyphsmith.learning.runs.identity import Identity, as_stored
from glyphsmith.learning.runs.training_data import load_data, refuse_empty_share
from glyphsmith.learning.tasks.recognise.derive import Plan, derive_plan
from glyphsmith.learning.tasks.recognise.fitness import fit_to_network
from glyphsmith.learning.tasks.recognise.model_shape import build_network
from glyphsmith.modelfile.opening import MINI
from glyphsmith.modelfile.spec import ModelSpec


@dataclass(frozen=True)
class Earlier:
    """The checkpoint that a run goes on from."""

    spec: ModelSpec
    identity: Identity
    state: State
    tensors: dict[str, Weights]

    @classmethod
    def from_bytes(cls, content: bytes, path: Path) -> "Earlier":
        checkpoint = Checkpoint.from_bytes(content, path)
        if not checkpoint.run:
            raise RefusedError(f"The newest step checkpoint in {path} holds only a model. Give it as --base instead.")
        identity, state = Identity(**checkpoint.run["identity"]), State(**checkpoint.run["state"])
        return cls(checkpoint.spec, identity, state, grouped(checkpoint.tensors))


@dataclass(frozen=True)
class Setup:
    plan: Plan
    split: Split
    found: Survey
    problems: list[Problem]
    network: Network
    taken: Transfer | None
    identity: Identity
    causes: list[Cause]


def prepare(asked: Settings, earlier: Earlier | None, team: Team) -> Setup:
    settings = earlier.identity.continued(asked) if earlier else with_recipe(asked)
    device = choose_device(settings.device, settings.precision, team)
    split, found, problems = load_data(settings)
    if not earlier:
        settings = with_start(settings, [data.format for data in found.sets[: len(settings.data)]])
    base = None if earlier else load_base(settings.base or FROM_NOTHING)
    settings = with_turn_of(base, settings)
    split = split.turned(settings.turn)
    plan = derive_plan(settings, split, base, device, team.size, earlier.spec if earlier else None)
    split, unfit = fit_to_network(split, plan.spec)
    refuse_empty_share(settings, split)
    identity = Identity.of(earlier.identity.asked_with(asked) if earlier else as_stored(asked), plan.settings, split)
    if earlier:
        earlier.identity.refuse_other_data(identity, any(item.sample.origin for item in split.train + split.valid))
    _refuse_disagreement(identity, team)
    device.seed(plan.seed)
    network = build_network(plan.spec)
    taken = transfer(base.network, network, settings.warm_start) if base else None
    samples = [item.sample for item in split.measured]
    causes = [] if plan.spec.output == "class" else causes_in(samples, plan.settings)
    return Setup(plan, split, found, problems + unfit, network, taken, identity, causes)


def with_start(settings: Settings, formats: list[str]) -> Settings:
    """With the recipe and the base that data in these formats calls for."""
    if set(formats) == {"classes"} and not settings.recipe and not settings.base:
        log.info("A folder for each class means --recipe classifier. To read their names as text, give --base.")
        settings = with_recipe(settings.model_copy(update={"recipe": CLASSIFIER}))
    return settings.model_copy(update={"base": settings.base or (FROM_NOTHING if settings.recipe else MINI)})


def with_turn_of(base: Base | None, settings: Settings) -> Settings:
    """An earlier run keeps its preprocessing. This part of it is needed before any size is measured."""
    if base and settings.turn is None and not settings.recipe:
        return settings.model_copy(update={"turn": base.network.spec.preprocessing.turn})
    return settings


def _refuse_disagreement(identity: Identity, team: Team) -> None:
    leader, *others = (Identity(**fields) for fields in team.gather(identity.model_dump(mode="json")))
    for rank, other in enumerate(others, 1):
        # These may be paths, which differ between machines.
        ours, theirs = (own.fixed_settings() | {"base": None, "charset": None} for own in (leader, other))
        keys = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        if change := leader.data_change_to(other) or (keys and f"the setting `{keys[0]}` differs"):
            raise RefusedError(
                f"Process {rank} would not train the same run as process 0: between them, {change}. "
                "Give every machine the same command and a copy of the same data."
            )
