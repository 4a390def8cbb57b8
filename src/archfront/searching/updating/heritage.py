"""What an update takes over from the earlier run: designs, weights, features and predictions."""

import io
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from archfront.data.dataset import Dataset
from archfront.data.grouping.sketches import Sketches
from archfront.files import link_all, write_whole
from archfront.model.saved import BACKBONES, DESCRIPTION, SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.runs.inheritance import Heirloom, Inheritance
from archfront.runs.run import SKETCHES_FILE, Run
from archfront.runs.spec import SearchSpec
from archfront.runs.trial import Trial
from archfront.searching.origins import LENGTHS
from archfront.searching.staging import Workspace
from archfront.task import JOIN, NONE
from archfront.training.outcome import Teacher
from archfront.training.recipe import FLIP_AXES
from archfront.workers.features import FEATURES

MAX_FOLLOWERS = 6
NOTHING = Inheritance([], {}, {}, [])
MODEL = "model"  # in the inherited folder, beside the trials' numbers


def inherited(run: Run, old: Run, spec: SearchSpec, workspace: Workspace) -> Inheritance:
    """The run then has all that it needs of the earlier one."""
    dataset = workspace.dataset
    assert dataset.former is not None
    model = SavedModel.load(old.model_folder, checked=False)
    reused = set(dataset.former[dataset.splits["validation"]].tolist())
    _link_model(old.model_folder, run.inherited_folder / MODEL)
    link_all(old.path.glob(f"trials/*/{BACKBONES}"), run.backbone_folder)
    for folder in (run.feature_folder, workspace.scratch):
        link_all(old.feature_folder.glob(FEATURES), folder)
    successors = _successors(old, model.classes, dataset)
    if model.sketches and len(dataset.formerly_seen):
        _keep_sketches(run, model, [*map(successors.get, model.classes)], dataset)

    heirlooms, remarks, is_wider = [], [], not {*dataset.classes} <= {*successors.values()}
    if reused & {"train", "validation"}:
        remarks.append(
            "The new images are too few, or of too few classes, to validate on. So earlier ones do that, "
            "and no weights that were trained on those are taken over."
        )
    if (model.about.get("kind"), model.about.get("role")) == ("combine", "requested"):
        remarks.append("Of the ensemble, only the best network of each kind is taken over.")
    for heirloom, weights in _heirlooms(old, "validation" in reused):
        if weights and heirloom.kind != "probe" and "train" not in reused:
            _link_model(weights, run.inherited_folder / str(heirloom.number))
        else:
            heirloom = replace(heirloom, seconds=0)
        heirlooms.append(replace(heirloom, config=_suited(heirloom.config, old, spec, dataset, is_wider)))
    digests = {each.name: each.digest for each in (old.manifest and old.manifest.images) or () if each.split == "test"}
    predictions = {digests[p.name]: p.predicted for p in old.facts.test_predictions or () if p.name in digests}
    return Inheritance(heirlooms, successors, predictions, remarks)


def inherited_teacher(run: Run, number: int, graph: Graph, classes: Sequence[str]) -> Teacher:
    """A class's weights are the mean of those of the earlier classes that it succeeds."""
    if not (folder := run.inherited_folder / str(number)).exists():
        return Teacher({}, None)
    model, successors = SavedModel.load(folder), (run.facts.inheritance or NOTHING).successors
    moved, numbers = graph.mirrored - model.graph.mirrored, {name: at for at, name in enumerate(classes)}
    weights = renumbered(model.weights, range(moved, moved + len(model.graph.nodes)))
    heirs = np.array([numbers.get(successors[name], NONE) for name in model.classes])
    counts = np.bincount(heirs[heirs != NONE], minlength=len(classes))
    for name in graph.head_weights:
        rows = np.zeros((len(classes), *weights[name].shape[1:]), np.float32)
        np.add.at(rows, heirs[heirs != NONE], weights[name][heirs != NONE])
        weights[name] = (rows.T / counts.clip(1).astype(np.float32)).T
    return Teacher(weights, None, np.flatnonzero(counts == 0).tolist())


def _heirlooms(old: Run, needs_validation: bool) -> Iterator[tuple[Heirloom, Path | None]]:
    """The model's parts, then those of the rest of the front. With the folders of their weights."""
    trials, model = old.trials, old.model or {}
    if model.get("role", "unvalidated") == "unvalidated":  # of run format 1, whose other trials are all short
        saved = SavedModel.load(old.model_folder)
        config = saved.about["config"] | {"mirror_average": saved.graph.mirrored}
        folder = None if needs_validation else old.model_folder
        yield Heirloom(model["trial"], "scratch", config, model["seconds"], leads=True), folder
        return
    earlier = {each.number: each.seconds for each in (old.facts.inheritance or NOTHING).heirlooms}

    def parts(trial: Trial) -> list[Trial]:
        if trial.kind in ("combine", "quantise") or (trial.role == "refit" and needs_validation):
            return [part for parent in trial.parents for part in parts(trials[parent])]
        return [trial]

    def kind(trial: Trial) -> str:
        """A student may have become the model."""
        return trial.kind if trial.kind != "distil" else "fine_tune" if "backbone" in trial.config else "scratch"

    own = parts(trials[model["trial"]])
    rivals = next((parts(trial) for trial in old.ranking(trials).ranked if trial.role == "combined"), [])
    leaders = {kind(trial): trial for trial in reversed([*own, *rivals])}.values()
    others = {part.number: part for member in old.front if not member.is_short for part in parts(member)}
    followers = [trial for trial in others.values() if trial not in leaders][:MAX_FOLLOWERS]
    for trial in (*leaders, *followers):
        config = trial.config if kind(trial) != "scratch" else old.setup.preset.fixed | trial.config
        first = trials[trial.parents[0]] if trial.goes_on else trial
        seconds = trial.values["time"] + earlier.get(-1 if first.inherits is None else first.inherits, 0)
        folder = old.trial_folder(trial.number) if old.has_weights(trial) else None
        if not folder and trial.number == model["trial"]:
            folder = old.model_folder
        heirloom = Heirloom(trial.number, kind(trial), config, seconds, leads=trial in leaders)
        yield replace(heirloom, latency=trial.values.get("latency"), is_spare=trial not in own), folder


def _suited(config: dict[str, Any], old: Run, spec: SearchSpec, dataset: Dataset, is_wider: bool) -> dict[str, Any]:
    """A new class may be another's mirror image, and a network that has trained with flips cannot tell."""
    if "ridge" in config:  # as large a part of the images as before
        splits = (old.facts.data or {})["splits"]
        share = config["images"] / (splits["train"] + splits["validation"])
        images = max(math.ceil(share * len(dataset.known)), len(dataset.splits["validation"]) + len(dataset.classes))
        return config | {"images": min(images, len(dataset.known))}
    config = {name: value for name, value in config.items() if name not in LENGTHS}
    flips = dict.fromkeys([*FLIP_AXES, "mirror_average"], False) if is_wider or not spec.flip else {}
    return config | flips | {"epochs": spec.epochs}


def _successors(old: Run, classes: Sequence[str], dataset: Dataset) -> dict[str, str]:
    """A class that is gone has been renamed or merged, if most of its images that are left share a label."""
    before, task = old.setup.task, dataset.task
    labels = {image.digest: image.label for image in (old.manifest and old.manifest.images) or ()}
    gone, left = set(classes) - set(dataset.classes), Counter[str]()
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in dataset.known.tolist() if gone else ():
        if (label := labels.get(int(dataset.looks.digests[row]))) is not None:
            for name in gone.intersection(names := before.names(label)):
                left[name] += 1
                votes[name].update(set(task.names(dataset.entries[row].label)) - set(names))
    renamed = {name: JOIN.join(sorted(new for new in own if 2 * own[new] > left[name])) for name, own in votes.items()}
    return {name: renamed.get(name) or name for name in classes}


def _keep_sketches(run: Run, model: SavedModel, successors: Sequence[str | None], dataset: Dataset) -> None:
    sketches, numbers = Sketches.stored(model.sketches), {name: at for at, name in enumerate(dataset.classes)}
    are_classes = not (model.graph.task.several or dataset.task.several)
    moved = np.array([*(numbers.get(str(name), NONE) if are_classes else NONE for name in successors), NONE], np.int16)
    np.savez(content := io.BytesIO(), **sketches._replace(kinds=moved[sketches.kinds])._asdict())
    write_whole(run.path / SKETCHES_FILE, content.getvalue())


def _link_model(folder: Path, target: Path) -> None:
    link_all([*folder.glob("*.safetensors"), folder / DESCRIPTION], target)
