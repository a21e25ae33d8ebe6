"""The former names, until their callers have moved to `tasks.plan`."""

from torch import distributed

from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.engine.devices import Device, choose_device
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import ENCODERS
from glyphsmith.training.tasks import plan
from glyphsmith.training.tasks.budget import work_in
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.hyperparameters import CACHE_BYTES, regime_for
from glyphsmith.training.tasks.recognition.input_shape import height_for

__all__ = ["CACHE_BYTES", "Plan"]


def derive_plan(
    settings: Settings, split: Split, base: Base | None, device: Device, size: int = 1, spec: ModelSpec | None = None
) -> Plan:
    team = Team(distributed.get_rank(), size) if size > 1 else ALONE
    return plan.derive_plan(settings, split, base, device, team, spec)


def height_for_budget(network: str, split: Split, budget: Budget) -> int:
    regime = regime_for(Settings(), split, None, work_in(budget, choose_device(None, None), ALONE))
    return height_for(split.measured, ENCODERS[network].traits, regime.can_afford_height)
