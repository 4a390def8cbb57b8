"""The changes that data sets differ in most, each tried on the baseline and judged by one paired test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from archfront.optimize import Config
from archfront.runs.trial import Trial
from archfront.runs.validation import z_score
from archfront.searching.candidates import baseline
from archfront.searching.candidates.candidate import Proposal, Slot
from archfront.searching.context import Context
from archfront.training.recipe import FLIP_AXES

# The z-score that a change needs. It is negative where short trials punish what a long training gains from. The
# weightiest comes first.
PRIORS = {"horizontal_flip": -4, "vertical_flip": 1, "image_size": 1, "standardize": 1, "lighting": -3, "warp": -3}
DISTORTIONS = "lighting", "warp"
CLEAR_GAIN = 1
TRAINING_NOISE = 0.05, 0.002  # between two runs of one design: a share of the loss, and a floor
SECOND_SIZE = 64
ATTEMPTS = 2  # at the baseline


def loss_z_score(trial: Trial, other: Trial) -> float:
    """Positive if `trial` is the better."""
    share, floor = TRAINING_NOISE
    return z_score(trial.losses, other.losses, share * fmean([fmean(trial.losses), fmean(other.losses)]) + floor)


@dataclass(frozen=True)
class Ablations:
    context: Context
    trials: Sequence[Trial]

    @cached_property
    def control(self) -> Trial | None:
        return next((t for t in self.trials if t.role == "baseline" and t.state in ("running", "complete")), None)

    def open(self, slot: Slot) -> Iterator[Proposal]:
        """The baseline, then the changes that have not been tried, as long as they take at most half the trials."""
        roles = [trial.role for trial in self.trials if trial.state != "interrupted"]
        if self.control is None:
            if self.context.spec.has_baseline and roles.count("baseline") < ATTEMPTS:
                yield Proposal(self.context.baseline | ({"seconds": slot.longest} if slot.longest else {}), "baseline")
        elif sum(role.startswith("ablation") for role in roles) < slot.trials / 2:
            for name, change in self._changes.items():
                if f"ablation:{name}" not in roles:
                    yield Proposal(self.control.config | change, f"ablation:{name}", [self.control.number])

    @cached_property
    def adopted(self) -> list[str]:
        mirrors = self.context.ranking(self.trials).mirrors

        def suits(name: str) -> bool:
            needed: float = PRIORS[name]
            z = self._z_scores.get(name)
            if name in FLIP_AXES and (verdict := mirrors.get(name, "unknown")) != "noticed":
                if verdict == "unnoticed":
                    return z is None or z > min(needed, -CLEAR_GAIN)
                needed = CLEAR_GAIN if verdict == "unknown" else math.inf
            return z is not None and z > needed

        adopted = [*filter(suits, self._changes)]
        flips = {**self.context.designer.fixed} | dict.fromkeys(adopted, True)
        vetoed = self.context.ranking(self.trials).vetoed_flips(flips)
        # If the flip to drop from a half turn is a fixed one, the other has to go.
        dropped = vetoed if set(vetoed) <= set(adopted) else FLIP_AXES
        return [name for name in adopted if name not in dropped]

    @property
    def flips(self) -> Config:
        """For any design: none is used without evidence, since a wrong one would change labels."""
        return {name: name in self.adopted for name in FLIP_AXES if name in self._changes}

    @property
    def distortions(self) -> list[str]:
        return [name for name in DISTORTIONS if name in self.adopted]

    @property
    def improved(self) -> Config:
        """The baseline with what was adopted, less the distortions, whose strength follows a training's length."""
        config = self._plain
        for name in self.adopted:
            changed = config | self._changes[name]
            if name not in DISTORTIONS and self._is_allowed(changed, alone=True):
                config = changed
        return config

    @cached_property
    def _plain(self) -> Config:
        return self.context.conformed(self.control.config) if self.control else self.context.baseline

    @cached_property
    def _changes(self) -> dict[str, Config]:
        """Those that the space leaves open."""
        if not self.context.spec.has_baseline:
            return {}
        plain, stored = self._plain, self.context.designer.side
        larger = min(max(SECOND_SIZE, 2 * max(self.context.design(plain).graph.image[:2])), stored)
        deeper = {"image_size": larger, "stacks": baseline.stacks_for(larger)}
        wanted: dict[str, Config] = {name: {name: 0.5 if name in DISTORTIONS else True} for name in PRIORS}
        wanted["image_size"] = deeper if self._is_allowed(plain | deeper) else {"image_size": larger}
        if stored < baseline.SMALLEST_MOVED_SIDE:
            del wanted["warp"]
        changes = {name: self.context.space.nearest(change) for name, change in wanted.items()}
        return {name: change for name, change in changes.items() if name in change and change[name] != plain[name]}

    @cached_property
    def _z_scores(self) -> dict[str, float]:
        complete = {trial.number: trial for trial in self.trials if trial.state == "complete"}
        return {
            trial.role.removeprefix("ablation:"): loss_z_score(trial, complete[trial.parents[0]])
            for trial in complete.values()
            if trial.role.startswith("ablation:") and trial.parents[0] in complete
        }

    def _is_allowed(self, config: Config, alone: bool = False) -> bool:
        return self.context.constraints.excess(self.context.design(self.context.conformed(config)), alone=alone) <= 0
