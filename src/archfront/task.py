"""What is asked of each image: its one class, or all the labels that it has.

Either way a network has a logit for each class, and answers questions: one with an answer for each class, or one for
each label with the answers no and yes. Losses, calibration and scores are written once, for questions.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Numbers = NDArray[np.intp]
Targets = NDArray[Any]  # each image's class, or its row of indicators. A decision has the same form
Tensor = Any  # torch's, which this module must not import

JOIN = "|"  # between an image's labels, where they stand as one text
NONE, NO_LABEL = -1, "(no label)"
LEAST_SHARE = 1e-30
# Thresholds are tried at these logits, and a decision is blurred by this much. Both are in units of a typical logit.
TRIED_LOGITS, BLUR = np.linspace(-1.5, 1, 51), 1 / 8
THRESHOLD_DIGITS = 5


@dataclass(frozen=True)
class Task(ABC):
    several: ClassVar[bool]
    balanced_name: ClassVar[str]  # of the score that weighs all classes alike

    @abstractmethod
    def names(self, label: str) -> list[str]:
        """The classes in an image's label."""

    @abstractmethod
    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Targets: ...

    @abstractmethod
    def labels(self, decided: Targets, classes: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def indicators(self, targets: Targets, classes: int) -> NDArray[np.bool_]: ...

    @abstractmethod
    def strata(self, targets: Targets, among: Any = ...) -> Numbers:
        """One class for each image, for splits and samples to be fair to. Only the rows `among` say what is rare."""

    @abstractmethod
    def kinds(self, targets: Targets) -> Numbers:
        """Copies and successive frames are looked for within a kind."""

    @abstractmethod
    def questions(self, logits: Tensor) -> Tensor:
        """The logits of the answers, with a row for each question, in the order of the flattened targets."""

    @abstractmethod
    def answers(self, probabilities: Floats) -> Floats:
        """The same of probabilities."""

    @abstractmethod
    def activated(self, logits: Tensor) -> Tensor:
        """What `probabilities` is for arrays."""

    @abstractmethod
    def probabilities(self, logits: Floats) -> Floats: ...

    @abstractmethod
    def logits(self, probabilities: Floats) -> Floats: ...

    @abstractmethod
    def evidence(self, logits: Any, target: int) -> Any:
        """How much each row of an array or a tensor speaks for that class."""

    @abstractmethod
    def thresholds(self, probabilities: Floats, targets: Targets) -> list[float]:
        """For `decided`, from held-out images. Sharpening moves them along, and so changes no decision."""

    @abstractmethod
    def decided(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Targets: ...

    @abstractmethod
    def margins(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Floats:
        """By how much a logit would have to move to change each image's decision."""

    @abstractmethod
    def weights(self, targets: Targets, balanced: bool) -> NDArray[np.float64]:
        """Of each image in a loss. Their mean is 1."""

    @abstractmethod
    def balanced_errors(self, decided: Targets, targets: Targets) -> NDArray[np.float64]:
        """Each image's part in the balanced error, which is their mean."""

    @abstractmethod
    def chance(self, targets: Targets) -> float:
        """The balanced score of guessing."""

    @abstractmethod
    def paired(self, targets: Targets, decided: Targets) -> tuple[Numbers, Numbers]:
        """Each true label, with what it was taken for. Then any that were made up, with `NONE` for their truth."""

    def errors(self, decided: Targets, targets: Targets, balanced: bool = False) -> NDArray[Any]:
        """For each image. Unless they are `balanced`, whether anything is wrong."""
        return self.balanced_errors(decided, targets) if balanced else _by_image(decided != targets, targets).max(1)

    def shares(self, probabilities: Floats, targets: Targets) -> Floats:
        """The probability of each image's answer to each question."""
        answers = self.answers(probabilities)
        return _by_image(answers[np.arange(len(answers)), targets.ravel().astype(np.intp)], targets)

    def losses(self, probabilities: Floats, targets: Targets) -> Floats:
        return -np.log(self.shares(probabilities, targets).clip(1e-9)).sum(1)

    def confidences(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Floats:
        """The chance that all of an image's decision is right."""
        return self.shares(probabilities, self.decided(probabilities, thresholds)).prod(1)

    def sharpened(self, probabilities: Floats, sharpness: float) -> Floats:
        return self.probabilities(sharpness * self.logits(probabilities))


class OneLabel(Task):
    several, balanced_name = False, "balanced accuracy"

    def names(self, label: str) -> list[str]:
        return [label]

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Targets:
        """`NONE` for a label that is no class."""
        numbers = {name: number for number, name in enumerate(classes)}
        return np.array([numbers.get(label, NONE) for label in labels], np.intp)

    def labels(self, decided: Targets, classes: Sequence[str]) -> list[str]:
        return [classes[number] for number in decided.tolist()]

    def indicators(self, targets: Targets, classes: int) -> NDArray[np.bool_]:
        return targets[:, None] == np.arange(classes)

    def strata(self, targets: Targets, among: Any = ...) -> Numbers:
        return targets

    def kinds(self, targets: Targets) -> Numbers:
        return targets

    def questions(self, logits: Tensor) -> Tensor:
        return logits

    def answers(self, probabilities: Floats) -> Floats:
        return probabilities

    def activated(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def probabilities(self, logits: Floats) -> Floats:
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def logits(self, probabilities: Floats) -> Floats:
        return np.log(probabilities.astype(np.float32).clip(LEAST_SHARE))

    def evidence(self, logits: Any, target: int) -> Any:
        return logits[:, target] - logits.mean(1)

    def thresholds(self, probabilities: Floats, targets: Targets) -> list[float]:
        return []

    def decided(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Targets:
        return probabilities.argmax(1)

    def margins(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Floats:
        return np.diff(self.logits(np.sort(probabilities)[:, -2:]))[:, 0]

    def weights(self, targets: Targets, balanced: bool) -> NDArray[np.float64]:
        weights = 1 / np.bincount(targets)[targets] if balanced else np.ones(len(targets))
        return weights / weights.mean()

    def balanced_errors(self, decided: Targets, targets: Targets) -> NDArray[np.float64]:
        return (decided != targets) * self.weights(targets, balanced=True)

    def chance(self, targets: Targets) -> float:
        return 1 / len(np.unique(targets))

    def paired(self, targets: Targets, decided: Targets) -> tuple[Numbers, Numbers]:
        return targets, decided


class SeveralLabels(Task):
    several, balanced_name = True, "macro F1"

    def names(self, label: str) -> list[str]:
        return label.split(JOIN) if label else []

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Targets:
        """A label that is no class is left out."""
        numbers = {name: number for number, name in enumerate(classes)}
        targets = np.zeros((len(labels), len(classes)), bool)
        for row, label in enumerate(labels):
            targets[row, [numbers[name] for name in self.names(label) if name in numbers]] = True
        return targets

    def labels(self, decided: Targets, classes: Sequence[str]) -> list[str]:
        return [JOIN.join(classes[number] for number in np.flatnonzero(row).tolist()) for row in decided]

    def indicators(self, targets: Targets, classes: int) -> NDArray[np.bool_]:
        return targets

    def strata(self, targets: Targets, among: Any = ...) -> Numbers:
        """Its rarest label. Having none is one more class."""
        rare_first = np.append(np.argsort(targets[among].sum(0), kind="stable"), targets.shape[1])
        return rare_first[np.column_stack([targets, np.ones(len(targets), bool)])[:, rare_first].argmax(1)]

    def kinds(self, targets: Targets) -> Numbers:
        """Labels come and go within one clip."""
        return np.zeros(len(targets), np.intp)

    def questions(self, logits: Tensor) -> Tensor:
        both = logits.reshape(-1, 1).repeat(1, 2)
        both[:, 0].zero_()
        return both

    def answers(self, probabilities: Floats) -> Floats:
        return np.stack([1 - probabilities.ravel(), probabilities.ravel()], 1)

    def activated(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def probabilities(self, logits: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -logits))

    def logits(self, probabilities: Floats) -> Floats:
        """Floats come no nearer to 1, and both ends are treated alike."""
        held = probabilities.astype(np.float32).clip(2**-24, 1 - 2**-24)
        return np.log(held / (1 - held))

    def evidence(self, logits: Any, target: int) -> Any:
        return logits[:, target]

    def thresholds(self, probabilities: Floats, targets: Targets) -> list[float]:
        """Of the best F1. On few images that would be mostly luck, so decisions are blurred and 0.5 is preferred."""
        logits, positives = self.logits(probabilities), targets.sum(0)
        unit = max(float(np.sqrt(np.square(logits).mean())), 1e-6)

        def gain(tried: float) -> NDArray[np.float64]:
            said = (1 + np.tanh((logits / unit - tried) / (2 * BLUR))) / 2
            return 2 * (said * targets).sum(0) / (said.sum(0) + positives + 1e-9) - tried**2 / (2 * positives + 2)

        best = TRIED_LOGITS[np.argmax([*map(gain, TRIED_LOGITS.tolist())], 0)]
        least = 10.0**-THRESHOLD_DIGITS
        return self.probabilities(unit * best).round(THRESHOLD_DIGITS).clip(least, 1 - least).tolist()

    def decided(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Targets:
        return probabilities >= np.array(thresholds or 0.5, np.float32)

    def margins(self, probabilities: Floats, thresholds: Sequence[float] = ()) -> Floats:
        return np.abs(self.logits(probabilities) - self.logits(np.array(thresholds or [0.5]))).min(1)

    def weights(self, targets: Targets, balanced: bool) -> NDArray[np.float64]:
        """The thresholds see to the rare labels."""
        return np.ones(len(targets))

    def balanced_errors(self, decided: Targets, targets: Targets) -> NDArray[np.float64]:
        """1 less a label's F1 is its mistakes over the times that it is true or said."""
        counts = targets.sum(0) + decided.sum(0)
        return (decided != targets) @ (len(targets) / counts.clip(1) / max(np.count_nonzero(counts), 1))

    def chance(self, targets: Targets) -> float:
        return float(targets.mean())

    def paired(self, targets: Targets, decided: Targets) -> tuple[Numbers, Numbers]:
        missed, extra = targets & ~decided, decided & ~targets
        taken = np.where(targets & decided, np.arange(targets.shape[1]), NONE)
        # The first missed label was taken for the first extra one, and so on.
        mistaken, used = (
            own & (own.cumsum(1) <= other.sum(1, keepdims=True)) for own, other in ((missed, extra), (extra, missed))
        )
        taken[mistaken], made_up = used.nonzero()[1], (extra & ~used).nonzero()[1]
        return np.append(targets.nonzero()[1], np.full(len(made_up), NONE)), np.append(taken[targets], made_up)


ONE_LABEL, SEVERAL_LABELS = OneLabel(), SeveralLabels()


def task_with(several: object) -> Task:
    return SEVERAL_LABELS if several else ONE_LABEL


def task_of(targets: Targets | Tensor) -> Task:
    return task_with(targets.ndim > 1)


def _by_image(values: NDArray[Any], targets: Targets) -> NDArray[Any]:
    return values.reshape(len(targets), *targets.shape[1:] or [1])
