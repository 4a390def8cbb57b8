"""Where a network and its data come from, for the commands that start from a run or a network file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from archfront.data.manifest import Manifest
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.networks.files import first_fault, read_network
from archfront.networks.pretrained import probed
from archfront.runs.run import Run
from archfront.searching.backbones import BUILT_IN
from archfront.searching.candidates.baseline import FIRST_SIZE
from archfront.searching.candidates.fine_tune import fine_tune_config
from archfront.searching.presets import check_config, check_names

LENGTHS = "seconds", "epochs", "epoch_sp", "training_images", "lr_share"  # a trial's own were only enough to judge it
SUITED = "balance", "focus"  # the run chose them for its own data


@dataclass(frozen=True)
class Origin:
    name: str
    family: str
    config: dict[str, Any]
    request: Request
    seed: int  # of the training. A run's own data keeps the seed of its splits.
    manifest: Manifest | None = None  # what the data must still be
    backbones: Sequence[str] = ()


def origin_of(source: str | Path, trial: int | None, data: Request, from_scratch: bool = False) -> Origin:
    """Where `data` has no source, a run's own data is read again, with the same splits.

    With `from_scratch`, a run whose model is pretrained gives its best other trial.
    """
    if not Path(source).is_dir():
        return _from_file(source, trial, data)
    run = Run(source)
    if from_scratch and trial is None and (run.model or {}).get("backbones"):
        trial = next((each.number for each in run.ranking().ranked if each.kind == "scratch"), None)
    family, config = run.setup.preset.family, _design_of(run, trial)
    backbones = [name for name in run.spec.backbones or BUILT_IN if Path(name).name == config.get("backbone")]
    if data.source is not None:
        config = {name: value for name, value in config.items() if name not in SUITED}
        return Origin(str(source), family, _sized_for_other(config, data.image_size), data, data.seed, None, backbones)
    if data != Request(None, seed=data.seed):
        raise InputError("options for reading the data need --data: without it, the data is read as the search read it")
    run.spec.check_reachable(run.path)
    return Origin(str(source), family, config, run.spec.request, data.seed, run.manifest, backbones)


def _design_of(run: Run, number: int | None) -> dict[str, Any]:
    """By default the delivered one. Of an ensemble, its first member's that can be trained."""
    trials, model = run.trials, run.model or {}
    ranking = run.ranking(trials)
    if number is None and not ranking.ranked:
        raise InputError(f"{run.path} has no complete trial: `archfront resume {run.path}` goes on with it")
    if number is not None and number not in range(len(trials)):
        raise InputError(f"{run.path} has no trial {number}: `archfront show {run.path}` lists them")
    trial = ranking.ranked[0] if number is None else trials[number]
    while trial.kind in ("combine", "quantise"):
        trial = min((trials[parent] for parent in trial.parents), key=lambda member: member.kind == "probe")
    if trial.kind == "probe":  # there is nothing to train in it, so its largest backbone is fine-tuned
        backbones = run.setup.backbones
        name, (size, cut, _) = max(probed(trial.config).items(), key=lambda each: backbones[each[0]].stages[-1].work)
        return fine_tune_config(backbones[name], size, cut)
    if "backbone" in trial.config:
        config = trial.config
    else:
        config = run.setup.preset.fixed | (
            model.get("config", trial.config) if "role" not in model and number is None else trial.config
        )
    vetoed = [name for name in ranking.vetoed_flips(config) if name in run.setup.preset.parameters]
    return {name: value for name, value in config.items() if name not in LENGTHS} | dict.fromkeys(vetoed, False)


def _from_file(source: str | Path, trial: int | None, data: Request) -> Origin:
    file = read_network(source)
    if trial is not None:
        raise InputError(f"{source} is one network, not a run: leave out --trial")
    if data.source is None:
        raise InputError("a network file names no data: add --data, as in `--data digits`")
    config = {"image_size": max(file.input[:2])} | file.config | file.recipe
    try:
        check_names(file.family, "config", file.config)
        check_names(file.family, "recipe", file.recipe)
        check_config(file.family, config)
    except ValueError as error:
        raise InputError(f"{source}: {first_fault(error) if isinstance(error, ValidationError) else error}") from None
    return Origin(str(source), file.family, _sized_for_other(config, data.image_size), data, data.seed)


def _sized_for_other(config: dict[str, Any], asked: Sequence[int] | None) -> dict[str, Any]:
    """A design found on tiny images must not shrink larger ones to their size."""
    return config | {"image_size": max(asked) if asked else max(config.get("image_size", 0), FIRST_SIZE)}
