"""From a network's probability for a text to the probability that the text is right."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from glyphsmith.core.tracing import clamp, exp, log

# What is assumed before any sample is seen, and how far it may be off. A network that has met its training
# crops many times is somewhat too sure. With few samples, or no mistake among them, the fit stays near this.
_PRIOR, _PRIOR_SPREAD = np.array([0.85, 0.0]), np.array([0.2, 0.5])
_PRIOR_SAMPLES = 100
_LEAST_SLOPE = 0.2
# float32 cannot tell probabilities nearer to 1 apart.
_MOST_LOG_ODDS = 14.0


def _log_odds(probability: float) -> float:
    log_odds: float = clamp(log(clamp(probability, 1e-200)) - log(clamp(1 - probability, 1e-200)), high=_MOST_LOG_ODDS)
    return log_odds


class Calibration(BaseModel):
    """A logistic curve over the log-odds, fitted to so many held-out `samples`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    slope: float = Field(gt=0)
    bias: float
    samples: int = Field(ge=0)

    @property
    def ceiling(self) -> float:
        """So few samples cannot show that mistakes are rarer than this."""
        return 1 - 1 / (self.samples + _PRIOR_SAMPLES)

    def apply(self, probability: float) -> float:
        """The standalone export traces this."""
        return self.ceiling / (1 + exp(clamp(-self.slope * _log_odds(probability) - self.bias, high=700)))


def fit_calibration(probabilities: Sequence[float], are_right: Sequence[bool]) -> Calibration:
    """The likeliest curve under the prior, by Newton's method."""
    inputs = np.array([[max(-_MOST_LOG_ODDS, _log_odds(given)), 1] for given in probabilities]).reshape(-1, 2)
    targets, firmness, fitted = np.array(are_right, float), _PRIOR_SPREAD**-2, _PRIOR.copy()
    for _ in range(100):
        predicted = 1 / (1 + np.exp(-inputs @ fitted))
        gradient = inputs.T @ (predicted - targets) + firmness * (fitted - _PRIOR)
        curvature = inputs.T * (predicted * (1 - predicted)) @ inputs + np.diag(firmness)
        step = np.linalg.solve(curvature, gradient)
        if fitted[0] <= _LEAST_SLOPE and step[0] > 0:
            step = np.array([0, gradient[1] / curvature[1, 1]])
        # Short steps, since a full one can overshoot where the curve is flat.
        fitted -= step / max(1, *np.abs(step / (0.1, 0.5)))
        fitted[0] = max(fitted[0], _LEAST_SLOPE)
    return Calibration(slope=round(fitted[0], 4), bias=round(fitted[1], 4), samples=len(targets))
