"""Trials as text for a terminal."""

from collections.abc import Callable, Sequence
from functools import partial

from archfront.runs import remarks
from archfront.runs.trial import Trial

FORMATS: dict[str, Callable[[float], str]] = {
    "error": "{:.2%}".format,
    "balanced_error": "{:.2%}".format,
    "loss": "{:.4f}".format,
    "time": "{:.1f} s".format,
    "parameters": "{:,}".format,
    "macs": "{:,}".format,
    "latency": "{:.3g} ms".format,
    "size": partial(remarks.scaled, unit="B"),
}


def printable(text: str) -> str:
    """Names come from the user's files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table(rows: Sequence[Sequence[object]], left: int = 0, ragged: bool = False) -> str:
    """The first `left` columns are aligned left and the others right. A `ragged` last column is not padded."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if ragged:
        widths[-1] = 0
    aligned = (
        (cell.ljust(widths[n]) if n < left else cell.rjust(widths[n]) for n, cell in enumerate(row)) for row in cells
    )
    return "\n".join(("  " + "  ".join(row)).rstrip() for row in aligned)


def trial_table(trials: Sequence[Trial], objectives: Sequence[str], notes: Sequence[str] | None = None) -> str:
    names = list(dict.fromkeys([*objectives, *([] if "balanced_error" in objectives else ["error"]), "parameters"]))
    rows = [["trial", *names, "epochs", ""]]
    for trial, note in zip(trials, notes or [""] * len(trials), strict=True):
        values = [FORMATS[name](trial.values[name]) if trial.values else "" for name in names]
        rows.append([str(trial.number), *values, f"{trial.epochs:.3g}" if trial.epochs else "", note])
    return table(rows, ragged=True)


def front_table(front: Sequence[Trial], objectives: Sequence[str]) -> str:
    return trial_table(front, objectives, [*map(remarks.in_words, front)])
