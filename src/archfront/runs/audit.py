"""The images whose labels are in doubt, as a run stores them."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from archfront.runs.remarks import counted, listed

WRONG_LABEL, CONFLICT, NO_CLASS, DOUBTFUL = "wrong label", "conflicting copy", "no class", "doubtful"


class Suspect(NamedTuple):
    path: str
    label: str
    suggested: str
    score: float
    reason: str


@dataclass(frozen=True)
class Audit:
    images: int
    covered: int  # those that have a held-out prediction
    suspects: list[Suspect]  # the most suspect first
    thumbnails: list[str]  # of the first evident ones

    @property
    def evident(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.reason != DOUBTFUL]

    @property
    def in_words(self) -> str:
        counts = Counter(suspect.reason for suspect in self.suspects)
        findings = {
            WRONG_LABEL: counted(counts[WRONG_LABEL], "likely wrong label"),
            CONFLICT: f"{counted(counts[CONFLICT], 'file')} with a copy under another label",
            NO_CLASS: f"{counted(counts[NO_CLASS], 'picture')} of no class",
            DOUBTFUL: counted(counts[DOUBTFUL], "doubtful label"),
        }
        found = [words for reason, words in findings.items() if counts[reason]] or ["nothing suspect"]
        part = "all" if self.covered == self.images else f"{self.covered:,} of"
        return f"The audit covered {part} {self.images:,} images, and found {listed(found, None)}."
