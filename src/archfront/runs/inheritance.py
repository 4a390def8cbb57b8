"""What an update takes over from an earlier run, and how its model compares with that run's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from archfront.runs.remarks import NAMED, counted, listed


@dataclass(frozen=True)
class Heirloom:
    """A trial of the earlier run."""

    number: int
    kind: str
    config: dict[str, Any]
    seconds: float  # that its weights have been trained for. Zero if only the design is taken over
    leads: bool  # it was a part of the model, or of a combination that lost to that
    latency: float | None = None
    is_spare: bool = False  # only of the latter
    new_images: int = 0  # that a probe has yet to pass
    is_kept: bool = False  # as it is but for new classes, since there is no time to train it


@dataclass(frozen=True)
class Inheritance:
    heirlooms: list[Heirloom]
    successors: dict[str, str]  # of each of the earlier classes, by today's names
    predictions: dict[int, str]  # of the earlier model, by the digests of test images
    remarks: list[str]


class Worse(NamedTuple):
    name: str
    images: int
    old_mistakes: int
    new_mistakes: int


class Paired(NamedTuple):
    """Two accuracies on the same images, with the 95% interval of the new less the old."""

    images: int
    old: float
    new: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        gain, low, high = (100 * each for each in (self.new - self.old, *self.interval))
        return (
            f"{self.old:.2%} before and {self.new:.2%} now: {gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
        )


@dataclass(frozen=True)
class Comparison:
    known: Paired | None  # on the test images whose classes the earlier model had
    whole: Paired
    added: list[str]  # classes
    removed: list[str]
    worse: list[Worse]  # those that lost most first

    def to_json(self) -> dict[str, Any]:
        parts = {"known": self.known and self.known._asdict(), "whole": self.whole._asdict()}
        return vars(self) | parts | {"worse": [each._asdict() for each in self.worse]}

    @property
    def in_words(self) -> list[str]:
        lines = [f"On the same {counted(self.whole.images, 'test image')}, the accuracy was {self.whole}."]
        if self.known and self.known.images < self.whole.images:
            lines.append(f"On the {self.known.images:,} of classes that the earlier model knew, it was {self.known}.")
        for what, names in {"New": self.added, "Removed": self.removed}.items():
            lines += [f"{what} classes: {listed(names, NAMED)}."] if names else []
        worse = [f"{name} ({old:,} to {new:,})" for name, _, old, new in self.worse]
        return [*lines, f"Classes with more mistakes than before: {listed(worse, NAMED) if worse else 'none'}."]
