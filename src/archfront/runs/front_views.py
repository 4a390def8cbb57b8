"""A run's front, as rows for a terminal and as HTML for a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from archfront.runs import remarks
from archfront.runs.measures import ERRORS
from archfront.runs.tables import FORMATS
from archfront.runs.trial import Trial

if TYPE_CHECKING:
    from archfront.runs.run import Run


def front_rows(run: "Run", front: Sequence[Trial]) -> tuple[str, list[list[str]]]:
    """A heading, and the rows with their header."""
    members, model, quality = run.members, run.model or {}, run.ranking(front).quality
    costs = [name for name in dict.fromkeys([*run.objectives, "latency", "size"]) if name not in ERRORS]
    rows = [["trial", "validation", "test", *costs, ""]]
    for trial in front:
        test = remarks.headline(members[trial.number]) if trial.number in members else None
        scores = f"{1 - trial.values[quality]:.1%}", f"{test[quality.replace('error', 'accuracy')]:.1%}" if test else ""
        values = (FORMATS[name](trial.values[name]) if name in trial.values else "" for name in costs)
        is_model = "role" in model and trial.number == model["trial"]
        rows.append([str(trial.number), *scores, *values, remarks.in_words(trial) + " (the model)" * is_model])
    return f"The front, by {'accuracy' if quality == 'error' else run.setup.task.balanced_name} and cost", rows


def as_html(run: "Run") -> str:
    heading, (head, *body) = front_rows(run, run.front)
    lines = [
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in [("th", head), *(("td", row) for row in body)]
    ]
    model = run.model or {}
    notes = [
        *(run.comparison.in_words if run.comparison else ()),
        *remarks.on_score(model),
        *remarks.on_backbones(model),
    ]
    notes.append(f"Saved in {run.path}." if run.finished else f"The run in {run.path} is not finished.")
    return f"<table><caption>{heading}</caption>{''.join(lines)}</table>" + "".join(
        f"<p>{escape(note)}</p>" for note in notes
    )
