"""How far a run has come, and the learning rate there."""

from dataclasses import dataclass

from glyphsmith.messages import count, duration

# The rate holds until this much of the budget is spent, then falls in a line.
_DECAY_FROM = 0.3
# From here on, batch norm uses its stored statistics. The rate is low enough by then to do without its steadying.
FIXED_STATISTICS_FROM = 0.8


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    steps: int | None

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearer. Without a time limit the clock plays no part."""
        by_steps = 0.0 if self.steps is None else step / self.steps if self.steps else 1.0
        return min(1.0, max(by_steps, 0.0 if self.seconds is None else seconds / self.seconds))

    def describe(self) -> str:
        limits = [duration(self.seconds)] if self.seconds is not None else []
        limits += [count(self.steps, "step")] if self.steps is not None else []
        return " or ".join(limits) + (", whichever ends first" if len(limits) == 2 else "")


def rate_factor(progress: float, steps_since_restart: int, warmup_steps: int) -> float:
    warmup = min(1.0, (steps_since_restart + 1) / (warmup_steps + 1))
    return warmup * min(1.0, max(0.01, (1 - progress) / (1 - _DECAY_FROM)))


def guidance_factor(progress: float, step: int, guide_steps: int) -> float:
    """Fades from 1 to 0 over `guide_steps`, and at the latest by the middle of the run."""
    return max(0.0, 1 - max(step / guide_steps, 2 * progress)) if guide_steps else 0.0
