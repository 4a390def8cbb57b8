"""The shell commands that the page offers."""

import math
import shlex

from archfront.runs.run import Run
from archfront.runs.spec import request_facts


def on_run(command: str, run: Run, *rest: str) -> str:
    path = str(run.path)
    return shlex.join(["archfront", command, f"./{path}" if path.startswith("-") else path, *rest])


def repeating(run: Run) -> str:
    """The command that starts the same search. Words in capitals stand for what the run cannot name."""
    spec, request = run.spec, request_facts(run.spec.request)
    source, size = request["source"] or "DATA", request["image_size"]
    searched = {"space": spec.preset.name, "objectives": ",".join(run.objectives), "optimizer": spec.method}
    options = ({} if spec.command == "train" else searched | {"trials": spec.trials, "workers": spec.workers}) | {
        "budget": f"{spec.budget:.12g}s" if spec.budget < math.inf else None,
        "epochs": spec.epochs,
        "seed": spec.seed,
        "backbone": spec.backbones if spec.command == "search" else None,
        "no_pretrained": spec.has_baseline and spec.backbones == [] and not spec.epochs and spec.preset.name == "auto",
        "limit": [*map(str, spec.limits)],
        "test": "TEST" if request["test"] == "" else request["test"],
        "image_size": size and "x".join(map(str, size)),
        **request["hints"],
    }
    options |= {"no_flip": not spec.flip, "no_guess_groups": not options.pop("guess_groups")}
    words = ["search", source] if spec.command == "search" else [spec.command, "NETWORK", "--data", source]
    for name, given in options.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(given, bool):
            words += [option] * given
        elif given is not None:
            for value in given if isinstance(given, list | tuple) else [given]:
                words += [option, str(value)]
    return shlex.join(["archfront", *words])
