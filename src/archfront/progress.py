"""Progress on standard error: a live display on a terminal or in a notebook, and plain lines anywhere else."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from archfront.errors import SearchError
from archfront.runs import remarks
from archfront.runs.commands import on_run
from archfront.runs.ranking import Ranking
from archfront.runs.run import Run
from archfront.runs.tables import FORMATS, front_table, printable
from archfront.runs.trial import Trial
from archfront.training.outcome import CurvePoint

SHOWN_FRONT = 12
REFRESHES = 2  # a second
NOTEBOOK_COLUMNS = 120


class Observer:
    """This one stays silent."""

    def began(self, time_left: Callable[[], float]) -> None:
        pass

    def phase(self, name: str) -> None:
        pass

    def read(self, done: int, total: int) -> None:
        pass

    def opened(self, run: Run) -> None:
        pass

    def remark(self, text: str) -> None:
        pass

    def tried(self, trial: Trial, ranking: Ranking) -> None:
        pass

    def learned(self, point: CurvePoint) -> None:
        pass


class Display(Observer):
    def __init__(self, console: Console) -> None:
        self.run: Run | None = None
        self._console, self._live = console, console.is_terminal or console.is_jupyter
        self._time_left: Callable[[], float] = lambda: math.inf
        self._phase = self._detail = self._front = ""
        self._best = math.inf
        self._reading: tuple[int, int] | None = None

    def began(self, time_left: Callable[[], float]) -> None:
        self._time_left = time_left

    def phase(self, name: str) -> None:
        if name != self._phase:
            self._phase, self._reading = name, None
            self._update("")

    def read(self, done: int, total: int) -> None:
        self._reading, self._detail = (done, total), f"{done / total:.0%}"

    def opened(self, run: Run) -> None:
        self.run = run

    def remark(self, text: str) -> None:
        self._console.print(Text(text), soft_wrap=True)

    def tried(self, trial: Trial, ranking: Ranking) -> None:
        front, quality = ranking.front[:SHOWN_FRONT], ranking.quality
        self._front = "Front so far:\n" + front_table(front, ranking.objectives) if front else ""
        before = self._best
        self._best = min((each.values[quality] for each in ranking.complete if ranking.allows(each)), default=math.inf)
        result = f"failed: {trial.reason}"
        if trial.state == "complete":
            result = f"validation {quality.replace('_', ' ')} {FORMATS[quality](trial.values[quality])}"
            if self._best < before < math.inf:
                result += f", the best so far (was {before:.2%})"
            elif self._best < math.inf:
                result += f" (best {self._best:.2%})"
        what = f"{trial.role}, {remarks.in_words(trial)}"
        self._detail = printable(f"trial {trial.number} ({what}): {result}")
        if not self._live:
            self.remark(self._clock() + self._detail)

    def learned(self, point: CurvePoint) -> None:
        error = "" if point.validation_error is None else f", validation error {point.validation_error:.2%}"
        self._update(f"epoch {point.epochs:.3g}, training loss {point.loss:.3f}{error}")

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [Text(self._headline(), style="bold")]
        if reading := self._reading:
            parts.append(ProgressBar(total=reading[1], completed=reading[0], width=40))
        return Group(*parts, Text(self._front))

    def _update(self, detail: str) -> None:
        self._detail = detail
        if not self._live:
            self.remark(self._headline())

    def _headline(self) -> str:
        return self._clock() + ": ".join(filter(None, [self._phase, self._detail]))

    def _clock(self) -> str:
        left = self._time_left()
        return f"[{timedelta(seconds=round(max(left, 0)))} left] " if left < 1e9 else ""


@contextmanager
def displayed(show: bool = True, cluster: Any = None, allow_unencrypted: bool = False) -> Iterator[Observer]:
    if not show:
        yield Observer()
        return
    console = Console(stderr=True)
    display = Display(console)
    options = ["--cluster", cluster, *["--allow-unencrypted"] * allow_unencrypted] if isinstance(cluster, str) else []
    try:
        with _in_notebook(display) if console.is_jupyter else _on_terminal(display, console):
            yield display
    except KeyboardInterrupt:
        display.remark("\n".join(["Stopped.", *_front_lines(display.run), *_way_on(display.run, options)]))
        raise
    except (OSError, SearchError) as error:
        for line in _way_on(display.run, options):
            error.add_note(line)
        raise


def _on_terminal(display: Display, console: Console) -> Live:
    live = console.is_terminal
    return Live(
        display, console=console, transient=True, auto_refresh=live, refresh_per_second=REFRESHES, redirect_stdout=False
    )


@contextmanager
def _in_notebook(display: Display) -> Iterator[None]:
    """One output that is updated in place. rich's own way would need ipywidgets."""
    from IPython import display as notebook

    def bundle() -> dict[str, str]:
        with (plain := Console(force_jupyter=False, color_system=None, width=NOTEBOOK_COLUMNS)).capture() as captured:
            plain.print(display)
        return {"text/plain": captured.get()}

    def refresh() -> None:
        while not ended.wait(1 / REFRESHES):
            output.update(bundle(), raw=True)

    output, ended = notebook.display(bundle(), raw=True, display_id=True), threading.Event()
    (thread := threading.Thread(target=refresh, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        output.update({"text/plain": ""}, raw=True)


def _front_lines(run: Run | None) -> list[str]:
    if run and run.database.path.exists() and (front := run.front):
        return ["Front so far:", front_table(front, run.objectives)]
    return []


def _way_on(run: Run | None, options: list[str]) -> list[str]:
    if not (run and run.database.path.exists()):
        return []
    return [f"Nothing that was finished is lost. To go on: {on_run('resume', run, *options)}"]
