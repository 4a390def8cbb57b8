"""The shell commands that the page offers."""

import shlex
from typing import Any

from archfront.runs.measures import Limit
from archfront.runs.run import Run
from archfront.training.recipe import FLIP_AXES

SCHEDULE_SPACE = "skippy-schedule"


def on_run(command: str, run: Run, *rest: str) -> str:
    path = str(run.path)
    return shlex.join(["archfront", command, f"./{path}" if path.startswith("-") else path, *rest])


def repeating(run: Run, data: dict[str, Any]) -> str:
    """The command that starts the same search. Words in capitals stand for what the run cannot name."""
    settings, request = run.settings, data.get("request", {})
    fixed, space, source = settings.get("fixed", {}), settings.get("space"), request.get("source") or "DATA"
    budget, size = settings.get("budget"), request.get("image_size")
    options = {
        "space": space,
        "objectives": ",".join(run.objectives),
        "optimizer": settings.get("method"),
        "budget": budget and f"{budget:.12g}s",
        "trials": settings.get("trials"),
        # Under a budget a preset may shorten its own epochs, which the option would forbid.
        "epochs": fixed.get("epochs") if space == "auto" or not budget else None,
        "seed": settings.get("seed"),
        "workers": len(settings.get("workers", ())) or None,
        "limit": [str(Limit(*limit)) for limit in settings["limits"]],
        "test": request.get("test"),
        "image_size": size and "x".join(map(str, size)),
        **request.get("hints", {}),
    }
    words = ["tune", "NETWORK", "--data", source] if space == SCHEDULE_SPACE else ["search", source]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            words += [f"--{name.replace('_', '-')}", str(value)]
    if all(fixed.get(name) is False for name in FLIP_AXES):
        words.append("--no-flip")
    return shlex.join(["archfront", *words])
