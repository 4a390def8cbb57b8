"""Every analysis of one record, done once for the page and for `--json`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.report import contrasts, features, formats, influence, progress
from archfront.report.associations import AssociationRule, association_rules
from archfront.report.features import Feature
from archfront.report.records import Record
from archfront.report.rules import Rule, rules_of_thumb

MAX_STUDIED = 1500  # trials: an effect that so many do not show is too small to matter


@dataclass(frozen=True)
class Findings:
    record: Record
    reference: Sequence[float] | None
    good_accuracy: float | None = None

    @cached_property
    def hypervolume(self) -> float | None:
        return progress.front_hypervolume(self.record, self.reference)

    @cached_property
    def good(self) -> contrasts.Mask:
        return contrasts.good_trials(self.record, self.good_accuracy)

    @cached_property
    def best_accuracy(self) -> float | None:
        accuracies = self.record.accuracies
        return None if accuracies is None or not len(accuracies) else float(accuracies.max())

    @cached_property
    def exploring_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero([(trial.kind, trial.stage) == ("scratch", "explore") for trial in self.record.complete])

    @cached_property
    def studied_rows(self) -> NDArray[np.intp]:
        rows = self.exploring_rows
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_STUDIED)).round().astype(np.intp)]

    @cached_property
    def studied(self) -> Record:
        """The trials behind everything below: those that explore the space, spread evenly over a very long search."""
        return replace(self.record, trials=[self.record.complete[row] for row in self.studied_rows])

    @cached_property
    def parameters(self) -> list[Feature]:
        return features.parameters(self.studied)

    @cached_property
    def derived(self) -> list[Feature]:
        return features.derived(self.studied)

    @cached_property
    def importance(self) -> dict[str, dict[str, float]]:
        record = self.studied
        costs = record.costs(record.complete, record.objectives)
        return {name: influence.importances(self.parameters, costs[:, n]) for n, name in enumerate(record.objectives)}

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of_thumb(self.studied, self.parameters + self.derived)

    @cached_property
    def association_rules(self) -> list[AssociationRule]:
        return association_rules(self.studied, self.parameters, self.good[self.studied_rows])

    def evidence(self, rule: Rule) -> str:
        median, other = (formats.measured(self.record, rule.measure, v) for v in (rule.median, rule.other_median))
        return (
            f"The {rule.trials:,} trials that did had a median {formats.axis(self.record, rule.measure).label} of "
            f"{median}, against {other} for the other {rule.other_trials:,} "
            f"(p ≤ {rule.p_value:.2g}, corrected for {rule.comparisons:,} comparisons)."
        )

    def figures(self) -> dict[str, Any]:
        record = self.record
        return {
            "name": record.name,
            "objectives": record.objectives,
            "trials": len(record.trials),
            "failed": len(record.failed),
            "reference": self.reference,
            "hypervolume": self.hypervolume,
            "front": [trial.number for trial in record.front],
            "best": record.ranked[0].number if record.ranked else None,
            "best_accuracy": self.best_accuracy,
            "good": int(self.good.sum()),
            "bad": int((~self.good).sum()),
            "importance": self.importance,
            "rules": [rule.figures() for rule in self.rules],
            "association_rules": [rule.figures() for rule in self.association_rules],
        }


def analysed(
    records: Sequence[Record], reference: Sequence[float] | None = None, good: float | None = None
) -> list[Findings]:
    """All with one reference point, so that their hypervolumes compare."""
    reference = reference or progress.default_reference(records)
    return [Findings(record, reference, good) for record in records]
