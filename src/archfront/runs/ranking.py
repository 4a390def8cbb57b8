"""Which trials are on the front, and which is the best."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from archfront.optimize.fronts import front_rows
from archfront.runs.measures import CROSS_VALIDATED_LOSS, ERRORS, INT8_SIZE, Limit
from archfront.runs.trial import BOTH_FLIPS, Trial, Verdict
from archfront.runs.validation import z_score
from archfront.training.recipe import FLIP_AXES

CLEAR_Z = 1.5  # from here on, two errors are told apart
# The best of dozens of short trials is partly luck, so it needs this z-score over a long one, given this noise.
LUCKY_Z, LUCKY_LOSS = 0.8, 0.02
KEPT_BEST = 10
SPACING = 1.5  # of the costs of two probes on a front
USEFUL = 2 / 3  # of the highest accuracy: a member with less is no use at any cost
LEADING_KINDS = "probe", "scratch", "fine_tune"


@dataclass(frozen=True)
class Ranking:
    trials: Sequence[Trial]
    objectives: Sequence[str]
    quality: str  # the measure that says how good a trial is, rather than what it costs
    limits: Sequence[Limit] = ()
    maximised: frozenset[str] = frozenset()
    may_quantise: bool = False  # a trial then meets a limit on size if it would in 8 bits

    @cached_property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "complete"]

    @cached_property
    def ranked(self) -> list[Trial]:
        """The best trial, then the other complete ones by rising error, those that are allowed first."""

        def standing(trial: Trial) -> tuple[bool, ...]:
            is_needless = trial.role == "int8" and all(limit.measure != "size" for limit in self.limits)
            return bool(self.vetoed_flips(trial.config)), not self.allows(trial), is_needless

        def rank(trial: Trial) -> tuple[object, ...]:
            return standing(trial), self.cost(trial, self.quality), fmean(trial.losses), not trial.sees_validation

        ordered = sorted(self.complete, key=rank)
        best = ordered and self._best_of([trial for trial in ordered if standing(trial) == standing(ordered[0])])
        return sorted(ordered, key=lambda trial: trial is not best)

    @cached_property
    def distinct(self) -> list[Trial]:
        """As `ranked`, less the trials that a refit stands for."""
        refitted = {trial.parents[0] for trial in self.complete if trial.role == "refit"}
        return [trial for trial in self.ranked if trial.number not in refitted and trial.role != "unvalidated"]

    @cached_property
    def front(self) -> list[Trial]:
        """The best trial, and the allowed ones that no other beats in every objective."""
        allowed = [trial for trial in self.complete if self.allows(trial) and trial.role != "unvalidated"]
        best = [best for best in self.ranked[:1] if best.fold_losses and self.allows(best)]
        if "time" not in self.objectives and any(trial.stage != "explore" and not trial.is_short for trial in allowed):
            allowed = self._shippable(best)
        members = {trial.number for trial in (*best, *self._undominated(allowed))}
        # A refit takes its parent's place.
        front = [t for t in self.distinct if t.number in members or (t.role == "refit" and t.parents[0] in members)]
        return sorted(front, key=lambda trial: ([self.cost(trial, name) for name in self.objectives], trial.number))

    def _shippable(self, best: list[Trial]) -> list[Trial]:
        """Fully trained, and of some use. A trial in 8 bits stands for its parent.

        Probes are many and alike, so each must be the best of those that are clearly cheaper than the one before.
        """
        quantised = {trial.parents[0] for trial in self.complete if trial.role == "int8" and self.allows(trial)}
        rest = [t for t in self.distinct if self.allows(t) and not t.is_short and t.number not in quantised]
        rest.sort(key=lambda trial: self.cost(trial, self.quality))
        rest = [t for t in rest if 1 - t.values[self.quality] >= USEFUL * (1 - rest[0].values[self.quality])]
        probes, spaced = [trial for trial in rest if trial.kind == "probe"], [*best]
        costs = [name for name in self.objectives if name not in ERRORS]

        def is_cheaper(trial: Trial, than: Trial) -> bool:
            return any(SPACING * trial.values[name] < than.values[name] for name in costs)

        while probes := [trial for trial in probes if all(is_cheaper(trial, each) for each in spaced)]:
            spaced.append(self._surest(probes))
        return spaced + [trial for trial in rest if trial.kind != "probe" and trial not in best]

    @cached_property
    def worth_keeping(self) -> set[int]:
        """The trials whose weights stay. More training goes on from a refit's parent, which can still be validated."""
        lone = (trial for trial in self.complete if trial.stage != "explore" and not trial.is_short)
        by_flips = defaultdict(list)  # a veto may come later, and leave the front to the others
        for trial in filter(self._is_within_limits, (t for t in self.complete if t.role != "unvalidated")):
            by_flips[tuple(map(trial.config.get, FLIP_AXES))].append(trial)
        fronts = (trial for alike in by_flips.values() for trial in self._undominated(alike))
        kept = [*self.front, *fronts, *self.ranked[:1], *self.distinct[:KEPT_BEST], *lone]
        return {
            number for trial in kept for number in (trial.number, *trial.parents[: trial.role in ("refit", "int8")])
        }

    @cached_property
    def leaders(self) -> list[Trial]:
        """The best lone trial of each kind. Probes are told apart by their loss on all images, which is the surer."""
        lone = [t for t in self.distinct if t.stage != "explore" and t.kind in LEADING_KINDS and self.allows(t)]
        lone = [trial for trial in lone if trial.role != "screening"]  # whose loss is on a part of the images
        lone.sort(key=lambda trial: trial.values.get(CROSS_VALIDATED_LOSS, fmean(trial.losses)))
        return list({trial.kind: trial for trial in reversed(lone)}.values())

    @cached_property
    def mirrors(self) -> dict[str, Verdict]:
        """What flips do, as the best of the trials that were shown flipped images has it."""
        witnesses = [trial for trial in self.complete if trial.mirrors]
        return min(witnesses, key=lambda trial: fmean(trial.losses)).mirrors if witnesses else {}

    def vetoed_flips(self, config: Mapping[str, Any]) -> list[str]:
        """The flips in `config` that would turn one class into another."""
        used = [name for name in FLIP_AXES if config.get(name)]
        vetoed = [name for name in used if self.mirrors.get(name) == "swaps"]
        half_turn = len(used) == len(FLIP_AXES) and self.mirrors.get(BOTH_FLIPS) == "swaps"  # as of a 6 and a 9
        return vetoed or used[-1:] * half_turn

    def allows(self, trial: Trial) -> bool:
        return self._is_within_limits(trial) and not self.vetoed_flips(trial.config)

    def cost(self, trial: Trial, measure: str) -> float:
        return -trial.values[measure] if measure in self.maximised else trial.values[measure]

    def _is_within_limits(self, trial: Trial) -> bool:
        unknown = ERRORS if trial.role == "unvalidated" else ()  # it has only its short parent's
        values = trial.values
        if self.may_quantise and INT8_SIZE in values:
            values = values | {"size": min(values["size"], values[INT8_SIZE])}
        return all(values[measure] <= most for measure, most in self.limits if measure not in unknown)

    def _undominated(self, trials: Sequence[Trial]) -> list[Trial]:
        return [trials[row] for row in front_rows([[self.cost(t, name) for name in self.objectives] for t in trials])]

    def _best_of(self, ordered: list[Trial]) -> Trial:
        if self.complete[-1].role == "requested":
            return self.complete[-1]
        if unvalidated := [trial for trial in ordered if trial.role == "unvalidated"]:  # only its time speaks for it
            least = max(trial.values["time"] for trial in unvalidated) / 2
            ordered = [trial for trial in ordered if trial.stage != "explore" and trial.values["time"] >= least]
        return self._surest(ordered)

    def _surest(self, ordered: list[Trial]) -> Trial:
        """Of trials by rising error."""
        lowest = ordered[0]
        rivals = [
            trial
            for trial in ordered[1:]
            if lowest.fold_errors and trial.fold_errors and z_score(lowest.fold_errors, trial.fold_errors) < CLEAR_Z
        ]
        best, *others = sorted([lowest, *rivals], key=lambda trial: fmean(trial.losses))
        lone = next((trial for trial in others if trial.stage != "explore"), None)
        if lone and best.stage == "explore" and z_score(best.losses, lone.losses, LUCKY_LOSS) < LUCKY_Z:
            return lone
        return best
