"""Runs of format 1. They are read as they are, and upgraded before anything is added to them.

Their final model was no trial: it trained on the validation images too, and was never compared.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from archfront.errors import InputError
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.runs.database import Database
from archfront.runs.facts import Facts, as_stored
from archfront.runs.spec import Plan, SearchSpec, Setup
from archfront.runs.trial import Trial
from archfront.runs.validation import Validation

RETIRED = "order", "settings", "extended", "validation_targets", "final_curve"


def spec_of(database: Database) -> SearchSpec | None:
    if not (order := database.fact("order")):
        return None
    tuning = {name: value for name, value in order["preset"]["file"]["optimizer"].items() if name != "method"}
    command = "search" if order["preset"]["file"]["family"] else "tune"
    stored = (
        order | order["goal"] | {"command": command, "backbones": [], "preset": order["preset"] | {"tuning": tuning}}
    )
    return vars(Facts)["spec"].adapter.validate_python(stored)


def setup_of(database: Database) -> Setup | None:
    if not ((settings := database.fact("settings")) and settings.get("workers")):  # they came with the first plan
        return None
    parameters = {name: each for name, each in settings["parameters"].items() if name != "seconds"}
    preset = settings | {"name": settings["space"], "parameters": parameters, "tuning": settings["optimizer"]}
    return vars(Facts)["setup"].adapter.validate_python(settings | {"preset": preset})


def validation_of(database: Database) -> Validation | None:
    targets = database.fact("validation_targets")
    return targets and Validation(targets, list(range(len(targets))))


def upgrade(folder: Path, database: Database) -> None:
    """The caller holds the run's lock. Nothing counts until the one transaction at the end."""
    if not (spec := spec_of(database)):
        return
    setup, trials, model = setup_of(database), database.trials(), database.fact("model")
    known, earlier = len(trials), database.fact("plan") or {}
    if model and model["retrained"]:
        if (folder / "model" / DESCRIPTION).exists():
            saved, trial = (
                SavedModel.load(folder / "model"),
                _unvalidated(model, trials, setup, model.get("mirrored", False)),
            )
            own = {name: model[name] for name in ("parameters", "macs", "latency")} | {"time": model["seconds"]}
            values, curve = trials[model["trial"]].values | own, database.fact("final_curve") or []
            trials.append(replace(trial, state="complete", values=values, epochs=model["epochs"], curve=curve))
            model |= {"trial": trial.number, "role": trial.role, "parents": trial.parents}
            replace(saved, about=saved.about | {"trial": trial.number}).save(folder / "trials" / str(trial.number))
        else:
            model = None
    first = len(trials) if len(trials) > known else earlier.get("first_trial", 0)
    plan = Plan(first, longest=earlier.get("longest") or earlier.get("allowance") or 0)
    if database.fact("finished"):
        plan = replace(plan, done=True)
    elif (folder / "checkpoint" / DESCRIPTION).exists():
        try:
            saved = SavedModel.load(folder / "checkpoint")
        except InputError as error:
            raise InputError(f"{error}, or remove that folder to begin the final training again") from None
        trials.append(_unvalidated(saved.about, trials, setup, saved.graph.mirrored))
        if spec.budget == math.inf or "time" in dict(spec.limits):  # otherwise it ends with the budget
            trials[-1].config["seconds"] = saved.about["curve"][-1][0] / saved.about["progress"]
    elif spec.trials and (setup.preset if setup else spec.preset).epochs is None and not spec.epochs:
        spec = replace(spec, trials=spec.trials + 2 + len(trials) - known)  # it counted only exploring trials
    facts = {"spec": spec, "setup": setup, "plan": plan, "validation": validation_of(database), "model": model}
    database.write(as_stored(facts) | dict.fromkeys(RETIRED), trials[known:])


def _unvalidated(about: dict[str, Any], trials: list[Trial], setup: Setup | None, mirrored: bool) -> Trial:
    searched = setup.preset.parameters if setup else about["config"]
    config = {name: value for name, value in about["config"].items() if name in searched} | {"mirror_average": mirrored}
    return Trial(
        len(trials), "interrupted", config, role="unvalidated", stage="final", parents=[about["trial"]], started=0
    )
