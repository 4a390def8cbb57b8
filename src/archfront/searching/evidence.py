"""What the trials of an `auto` search show beyond their noise.

The lowest error among a few dozen trials is mostly luck, so the search also puts questions: it trains the first design
with one change at a time. An answer counts only if it is clear.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from archfront.data.splits import Rows
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.runs.measures import quality
from archfront.searching import scaling

SECOND_SIZE = 64
# A trial that is picked as the best of many must lead by more. Within its first epoch, a lead goes to what learns
# fastest at first, and says little of the end.
LEAD_OF_THE_BEST, LEAD_IN_FIRST_EPOCH = 1.5, 4
DISTORTIONS = "lighting", "warp"
# A short trial punishes what a long training needs, so these harm only if they cost several times the noise.
HARMFUL_LOSS = {"horizontal_flip": 2, **dict.fromkeys(DISTORTIONS, 4)}
# Mirror images are more to learn. On many validation images that cost is clear, and a long training still gains.
HARMFUL_FACTOR = {"horizontal_flip": 1.25}


def questions(side: int, stored_side: int, allows: Callable[[Config], bool]) -> dict[str, Config]:
    """The changes that data sets differ in most, the weightiest first, each under the name of its setting."""
    larger = min(max(SECOND_SIZE, 2 * side), stored_side)
    deeper = {"image_size": larger, "stacks": scaling.sound_stacks(larger)}
    changes: list[Config] = [
        {"horizontal_flip": True},
        {"vertical_flip": True},
        deeper if allows(deeper) else {"image_size": larger},
        {"standardize": True},
        {"lighting": 0.5},
        *([{"warp": 0.5}] if stored_side >= scaling.SMALLEST_MOVED_SIDE else []),
    ]
    return {next(iter(change)): change for change in changes}


def has_settings(config: Config, settings: Config) -> bool:
    return settings.items() <= config.items()


def independent_share(targets: Rows, groups: Rows, balanced: bool) -> float:
    """What validation images are worth, as a share of as many that are unrelated and weigh the same (after Kish).

    Look-alikes are right or wrong together, and in a balanced error a rare class's few images weigh as much as any.
    """
    weights = 1 / np.bincount(targets)[targets] if balanced else np.ones(len(targets))
    return float(weights.sum() ** 2 / np.square(np.bincount(groups, weights)).sum() / len(targets))


@dataclass(frozen=True)
class Evidence:
    trials: Sequence[Trial]  # the complete ones
    start: Config
    questions: dict[str, Config]
    objectives: list[str]
    scored: int  # validation images
    independent: float = 1  # their `independent_share`

    def lead(self, trial: Trial, other: Trial) -> float:
        """How much better `trial` is, where 1 is one to two standard errors if all images are independent."""
        return math.log(self._factor(trial, other)) * math.sqrt(max(map(self._mistakes, (trial, other))))

    def answer(self, name: str) -> float | None:
        """The lead that a change gives. None if it was not tried."""
        return self.lead(*pair) if (pair := self._pair(name)) else None

    def helps(self, name: str) -> bool:
        return (self.answer(name) or 0) * math.sqrt(self.independent) > 1

    def harms(self, name: str) -> bool:
        """Look-alikes count in full here: a flip that changes labels must not hide in a wider noise."""
        if not (pair := self._pair(name)):
            return False
        return self.lead(*pair) < -HARMFUL_LOSS.get(name, 1) and 1 / self._factor(*pair) > HARMFUL_FACTOR.get(name, 1)

    def is_harmless(self, name: str) -> bool:
        return self.answer(name) is not None and not self.harms(name)

    @property
    def improved(self) -> Config:
        """The first design with every change that helps."""
        changes = (change for name, change in self.questions.items() if self.helps(name))
        return self.start | {name: value for change in changes for name, value in change.items()}

    def basis(self, best: Trial) -> Trial:
        """The trial to scale up: the first design's, unless `best` clearly beats it and each variation of it."""
        if not (first := self._trials_of(self.start)):
            return best
        varied = [self.improved, *(self.start | change for change in self.questions.values())]
        rivals = [*first, *(trial for config in varied for trial in self._trials_of(config))]
        needed = LEAD_OF_THE_BEST if (best.epochs or 0) >= 1 else LEAD_IN_FIRST_EPOCH
        if all(self.lead(best, rival) * math.sqrt(self.independent) > needed for rival in rivals):
            return best
        return max(first, key=lambda trial: trial.config["seconds"])

    def design(self, basis: Trial, scarce: bool) -> Config:
        """Its own or, since the answers hold only for the first design, that one with them."""
        if not has_settings(basis.config, self.start):
            return dict(basis.config)
        presumed = {"standardize": True} if scarce and self.is_harmless("standardize") else {}
        return basis.config | self.improved | presumed

    def _pair(self, name: str) -> tuple[Trial, Trial] | None:
        """The longest trials of one length with and without a change."""
        if name not in self.questions:
            return None
        plain = {trial.config["seconds"]: trial for trial in self._trials_of(self.start)}
        changed = [t for t in self._trials_of(self.start | self.questions[name]) if t.config["seconds"] in plain]
        longest = max(changed, key=lambda trial: trial.config["seconds"], default=None)
        return (longest, plain[longest.config["seconds"]]) if longest else None

    def _factor(self, trial: Trial, other: Trial) -> float:
        """How many times better `trial` is. The error matters and the cross-entropy is less noisy, so both count."""
        own, theirs = (self._mistakes(t) * (t.values["cross_entropy"] + 1e-3) for t in (trial, other))
        return math.sqrt(theirs / own)

    def _mistakes(self, trial: Trial) -> float:
        return quality(trial.values, self.objectives)[0] * self.scored + 1

    def _trials_of(self, config: Config) -> list[Trial]:
        return [trial for trial in self.trials if has_settings(trial.config, config)]
