"""A trial: every model that a run makes is one."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

# Exploring trials run side by side. The others have a machine to themselves, and write checkpoints.
Stage = Literal["explore", "final", "closing"]
# What a flip of the validation images does to a model that never trained with it.
Verdict = Literal["swaps", "unnoticed", "noticed", "unknown"]
BOTH_FLIPS = "both"


@dataclass(frozen=True)
class Trial:
    """docs/search.md explains each role."""

    number: int
    state: Literal["running", "complete", "failed", "interrupted"]
    config: dict[str, Any]
    values: dict[str, float] = field(default_factory=dict)
    reason: str | None = None  # why it failed, or ended early
    epochs: float | None = None
    device: str | None = None
    started: float | None = None  # seconds into the run
    finished: float | None = None
    curve: list[list[Any]] = field(default_factory=list, repr=False)
    kind: str = "scratch"  # of candidate
    role: str = "proposal"
    stage: Stage = "explore"
    parents: list[int] = field(default_factory=list)
    inherits: int | None = None  # in an update, the earlier run's trial that it goes on from
    # On each fold of the validation images, for paired tests. See `Validation`.
    fold_errors: list[float] = field(default_factory=list, repr=False)
    fold_losses: list[float] = field(default_factory=list, repr=False)
    mirrors: dict[str, Verdict] = field(default_factory=dict, repr=False)  # by the flip's name, and `BOTH_FLIPS`
    step_seconds: float | None = field(default=None, repr=False)  # on the run's scale

    @property
    def ended(self) -> bool:
        return self.state in ("complete", "failed")

    @property
    def cause(self) -> str:
        """Reasons that differ only in their numbers are one cause."""
        return re.sub(r"-?\d[\d.e+-]*|\b(nan|inf)\b", "", self.reason or "")

    @property
    def goes_on(self) -> bool:
        """Whether it starts from its parent's weights."""
        return self.role in ("continued", "refit")

    @property
    def sees_validation(self) -> bool:
        """Whether it trains on the validation images too. It then carries its parent's scores."""
        return self.role in ("refit", "unvalidated")

    @property
    def is_short(self) -> bool:
        """Whether it ran only to be compared, and stopped long before it had learned what it can."""
        return self.role == "screening" or (self.stage == "explore" and "seconds" in self.config)

    @property
    def losses(self) -> list[float]:
        """A trial of run format 1, or from a table, has no folds."""
        return self.fold_losses or [self.values.get("cross_entropy", 0)]
