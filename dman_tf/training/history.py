"""How far a run has come."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    """With the weights and the optimiser, all that it takes to resume.

    Shuffling, dropout and sampling follow from the seed and the step, so they hold no state.
    """

    step: int = 0
    entries: list[dict[str, Any]] = field(default_factory=list)  # one for each scoring of dev
    seconds: float = 0.0  # of training and scoring, over all sittings
    reopened_at: int = 0  # the step at which a run that had ended was asked to train on
    # Since the last scoring:
    pairs: int = 0
    total_loss: float = 0.0
    step_seconds: float = 0.0

    @property
    def best(self) -> dict[str, Any]:
        return max(self.entries, key=lambda entry: entry["dev_accuracy"])

    @property
    def steps_without_gain(self) -> int:
        return self.entries[-1]["step"] - max(self.best["step"], self.reopened_at)
