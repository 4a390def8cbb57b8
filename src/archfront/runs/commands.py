"""The shell commands that the page and the messages offer."""

import math
import shlex
from collections.abc import Sequence

from archfront.runs.measures import Limit
from archfront.runs.run import Run
from archfront.runs.spec import request_facts


def on_run(command: str, run: Run, *rest: str) -> str:
    path = run.path.as_posix()  # backslashes would be quoted, in a way that Windows' cmd does not read
    return shlex.join(["archfront", command, f"./{path}" if path.startswith("-") else path, *rest])


def exporting(run: Run, number: int) -> str:
    name = run.path.resolve().name.lstrip("-")
    return on_run("export", run, "--trial", str(number), "--out", f"{name}-{number}.onnx")


def repeating(run: Run, limits: Sequence[Limit] = ()) -> str:
    """The command that starts the same search. Words in capitals stand for what the run cannot name."""
    spec, request = run.spec, request_facts(run.spec.request)
    source, size = request["source"] or "DATA", request["image_size"]
    is_usual = spec.may_balance and spec.preset.name == "auto" and "latency" in spec.objectives
    objectives = None if is_usual else ",".join(run.objectives)
    searched = {
        "space": None if spec.from_run else spec.preset.name,
        "objectives": objectives,
        "optimizer": spec.method,
    }
    command = "search" if limits else spec.command  # only a search takes them
    options = ({} if spec.command == "train" else searched | {"trials": spec.trials, "workers": spec.workers}) | {
        "budget": f"{spec.budget:.12g}s" if spec.budget < math.inf else None,
        "from": spec.from_run,
        "epochs": spec.epochs,
        "seed": spec.seed,
        "backbone": spec.backbones if spec.command == "search" else None,
        "no_pretrained": spec.has_baseline and spec.backbones == [] and not spec.epochs and spec.preset.name == "auto",
        "limit": [*map(str, [*spec.limits, *limits])],
        "test": "TEST" if request["test"] == "" else request["test"],
        "image_size": size and "x".join(map(str, size)),
        **request["hints"],
    }
    options |= {
        "no_flip": not spec.flip,
        "no_pictures": not spec.pictures,
        "no_guess_groups": not options.pop("guess_groups"),
    }
    words = ["search", source] if command == "search" else [command, "NETWORK", "--data", source]
    for name, given in options.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(given, bool):
            words += [option] * given
        elif given is not None:
            for value in given if isinstance(given, list | tuple) else [given]:
                words += [option, str(value)]
    return shlex.join(["archfront", *words])
