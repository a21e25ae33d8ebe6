"""The former names, until their callers have moved to `tasks.plan`."""

from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.team import ALONE
from glyphsmith.training.nets.network import ENCODERS
from glyphsmith.training.tasks.budget import work_in
from glyphsmith.training.tasks.plan import Plan, derive_plan
from glyphsmith.training.tasks.recognition.hyperparameters import regime_for
from glyphsmith.training.tasks.recognition.input_shape import height_for

__all__ = ["Plan", "derive_plan"]


def height_for_budget(network: str, split: Split, budget: Budget) -> int:
    regime = regime_for(Settings(), split, None, work_in(budget, choose_device(None, None), ALONE))
    return height_for(split.measured, ENCODERS[network].traits, regime.can_afford_height)
