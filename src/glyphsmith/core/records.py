"""The base of the results that jobs return, and those that the training loop gives."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Ending = Literal["budget", "goal", "collapse"]


class Record(BaseModel):
    """A frozen result whose fields are the keys of its JSON."""

    model_config = ConfigDict(frozen=True)


class Rollback(Record):
    """Training collapsed at `step`, and went back to the weights of `to_step` with this lower `learning_rate`."""

    step: int
    to_step: int
    cause: str
    learning_rate: float

    def describe(self) -> str:
        return (
            f"Training collapsed at step {self.step:,}: {self.cause}. Went back to the weights of step "
            f"{self.to_step:,} and lowered the learning rate to {self.learning_rate:.2g}."
        )
