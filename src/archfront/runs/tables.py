"""Trials as text for a terminal, and as HTML for a notebook."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape

from archfront.runs import remarks
from archfront.runs.measures import ERRORS, quality_measure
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


def html_table(caption: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    def line(tag: str, row: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = line("th", rows[0]) + "".join(line("td", row) for row in rows[1:])
    return f"<table><caption>{escape(caption)}</caption>{body}</table>" + "".join(f"<p>{escape(n)}</p>" for n in notes)


def member_rows(
    front: Sequence[Trial], members: dict[int, remarks.Facts], model: remarks.Facts, objectives: Sequence[str]
) -> list[list[str]]:
    """The header first."""
    costs = [name for name in dict.fromkeys([*objectives, "latency", "size"]) if name not in ERRORS]
    rows, quality = [["trial", "validation", "test", *costs, ""]], quality_measure(objectives)
    for trial in front:
        test = remarks.headline(members[trial.number]) if trial.number in members else None
        scores = f"{1 - trial.values[quality]:.1%}", f"{test[quality.replace('error', 'accuracy')]:.1%}" if test else ""
        values = (FORMATS[name](trial.values[name]) if name in trial.values else "" for name in costs)
        is_model = "role" in model and trial.number == model["trial"]
        rows.append([str(trial.number), *scores, *values, remarks.in_words(trial) + " (the model)" * is_model])
    return rows


def trial_table(trials: Sequence[Trial], objectives: Sequence[str], notes: Sequence[str] | None = None) -> str:
    names = list(dict.fromkeys([*objectives, *([] if "balanced_error" in objectives else ["error"]), "parameters"]))
    rows = [["trial", *names, "epochs", ""]]
    for trial, note in zip(trials, notes or [""] * len(trials), strict=True):
        values = [FORMATS[name](trial.values[name]) if trial.values else "" for name in names]
        rows.append([str(trial.number), *values, f"{trial.epochs:.3g}" if trial.epochs else "", note])
    return table(rows, ragged=True)


def front_table(front: Sequence[Trial], objectives: Sequence[str]) -> str:
    return trial_table(front, objectives, [*map(remarks.in_words, front)])
