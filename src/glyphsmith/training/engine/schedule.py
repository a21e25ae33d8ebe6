"""How far a run has come, and the learning rate there."""

from dataclasses import dataclass

import numpy as np

from glyphsmith.core.messages import count, duration
from glyphsmith.core.settings.schema import LoopSettings

# Places in a cycle, and the share of the peak rate at each.
_CYCLE = (0, 0.45, 0.9, 1), (0.1, 1, 0.1, 0.001)


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    steps: int | None

    def progress(self, step: int, seconds: float, since: tuple[int, float] = (0, 0.0)) -> float:
        """From 0 at the step and time `since` to 1, by whichever limit is nearer.

        Without a time limit the clock plays no part.
        """
        shares = [
            (now - start) / (limit - start) if limit > start else 1.0
            for now, start, limit in zip((step, seconds), since, (self.steps, self.seconds), strict=True)
            if limit is not None
        ]
        return min(1.0, max(shares))

    def describe(self) -> str:
        if self.steps is None:
            return duration(self.seconds or 0)
        if self.seconds is None:
            return count(self.steps, "step")
        return f"{duration(self.seconds)} or {count(self.steps, 'step')}, whichever ends first"


def rate_factor(settings: LoopSettings, progress: float, step: int, decay_from: float) -> float:
    if settings.schedule == "linear":
        return min(1.0, max(0.01, (1 - progress) / (1 - decay_from)))
    if settings.schedule == "cyclic":
        place = step % settings.cycle_steps / settings.cycle_steps if settings.cycle_steps else progress
        return float(np.interp(place, *_CYCLE))
    if settings.schedule == "exponential":
        return settings.decay_rate ** (step // settings.decay_steps)
    return 1.0


def warmup_factor(steps_since_restart: int, warmup_steps: int) -> float:
    return min(1.0, (steps_since_restart + 1) / (warmup_steps + 1))


def ends_at_low_rate(settings: LoopSettings) -> bool:
    return settings.schedule == "linear" or (settings.schedule == "cyclic" and not settings.cycle_steps)


def guidance_factor(progress: float, step: int, guide_steps: int) -> float:
    """Fades from 1 to 0 over `guide_steps`, and at the latest by the middle of the run."""
    return max(0.0, 1 - max(step / guide_steps, 2 * progress)) if guide_steps else 0.0
