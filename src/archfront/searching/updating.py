"""The start of an update: which options, designs, weights and features it takes over from the earlier run."""

import io
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from archfront.data.dataset import Dataset
from archfront.data.grouping.sketches import Sketches
from archfront.data.listing import Hints
from archfront.data.request import Request
from archfront.data.splits import Rows
from archfront.errors import InputError
from archfront.files import link_all, write_whole
from archfront.model.saved import BACKBONES, DESCRIPTION, SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.networks.pretrained import probed
from archfront.runs.inheritance import Heirloom, Inheritance
from archfront.runs.run import SKETCHES_FILE, Run
from archfront.runs.spec import SearchSpec, Setup, request_facts
from archfront.runs.trial import Trial
from archfront.searching import backbones
from archfront.searching.candidates.inherited import leaders_seconds
from archfront.searching.context import Context
from archfront.searching.origins import LENGTHS
from archfront.searching.staging import Workspace
from archfront.searching.testing import counted_test
from archfront.task import JOIN, NONE
from archfront.training.outcome import Teacher
from archfront.training.recipe import FLIP_AXES
from archfront.workers.features import FEATURES, all_stores_of, stores_of

GROUPING_HINTS = "group_by", "group_column", "guess_groups"
HUB_REVISION = re.compile(r"^(hf://[^@]*)@[^/#]*")  # a run stores the one that it read
MAX_FOLLOWERS = 6
NOTHING = Inheritance([], {}, {}, [])
MODEL = "model"  # in the inherited folder, beside the trials' numbers


def checked_start(path: str | Path) -> Run:
    if not (run := Run(Path(path).expanduser())).model or not run.manifest:
        raise InputError(f"the run {path} has no final model to update: `archfront resume {path}` finishes it")
    SavedModel.load(run.model_folder)
    return run


def inherited_request(request: Request, old: Run) -> Request:
    """Options left out are the earlier run's: all of them for the same source, and for another those that group."""
    before, shape = old.spec.request, old.manifest.format.shape if old.manifest else ()
    if (size := request.image_size) and [*size] not in ([max(shape[:2])], [*shape[:2]], before.image_size):
        raise InputError(f"an update reads pictures as {old.path} did, at {shape}: leave out --image-size, or --from")
    source = request_facts(request)["source"]
    is_same = bool(source) and HUB_REVISION.sub(r"\1", source) == HUB_REVISION.sub(r"\1", before.source)
    given = {name: value for name, value in vars(request.hints).items() if value != getattr(Hints, name)}
    kept = {name: value for name, value in vars(before.hints).items() if is_same or name in GROUPING_HINTS}
    if given.keys() & {"single_label", "label_separator"}:
        kept |= {"single_label": False, "label_separator": None}
    elif old.setup.several_labels:
        kept["label_separator"] = before.hints.label_separator or JOIN
    if request.test is None and before.test is not None:
        replace(old.spec, request=replace(before, source=None)).check_reachable(old.path)
        request = replace(request, test=before.test)
    return replace(request, hints=Hints(**kept | given), image_size=before.image_size)


def context_of(run: Run, spec: SearchSpec, setup: Setup, workspace: Workspace) -> Context | None:
    """None if the model's designs cannot be used. An ordinary search then takes place, on the update's splits."""
    old = None if run.facts.setup else Run(str(spec.from_run))  # once that is stored, the run is on its own
    inheritance = _inherited(run, old, spec, workspace) if old else run.facts.inheritance or NOTHING
    wanted = {name for each in inheritance.heirlooms for name in _backbones_in(each)}
    at_hand = backbones.loaded(run, workspace, False, (old.setup if old else setup).backbones, wanted)
    setup, costs = replace(setup, backbones=setup.backbones | at_hand), workspace.costs
    context = Context.of(spec, setup, workspace, run.trials, [*at_hand], 0)
    if places := len(unpredicted(inheritance, workspace.dataset)):
        costs.comparing_seconds = costs.testing_seconds(
            SavedModel.load(run.inherited_folder / MODEL, checked=False).graph, places
        )
    if old:
        run.facts.update(inheritance=(inheritance := _affordable(inheritance, old, context, workspace)))
    tested = workspace.dataset.looks.digests[workspace.dataset.splits["test"]]
    for each in (each for each in inheritance.heirlooms if each.is_kept):
        store = next(all_stores_of(SavedModel.load(run.inherited_folder / str(each.number)), workspace.scratch))
        costs.unchanged[store.layer] = float(store.has(tested).mean())
    return replace(context, heirlooms=inheritance.heirlooms) if inheritance.heirlooms else None


def _affordable(inheritance: Inheritance, old: Run, context: Context, workspace: Workspace) -> Inheritance:
    """What the options allow. Short of an epoch, a fine-tune beside a probe stays as it is, and so does its test."""

    def is_usable(heirloom: Heirloom) -> bool:
        config = heirloom.config | ({"batch_size": 1} if heirloom.kind == "probe" else {})  # which does not train
        is_at_hand = old.setup.preset.family == context.setup.preset.family and {*_backbones_in(heirloom)} <= {
            *context.backbones
        }
        return is_at_hand and context.constraints.excess(context.design(config), alone=True) <= 0

    usable, remarks = [*filter(is_usable, inheritance.heirlooms)], [*inheritance.remarks]
    if any(each.leads and not each.is_spare and each not in usable for each in inheritance.heirlooms):
        if not context.setup.preset.parameters:
            raise InputError(f"the model of {old.path} does not suit these options: search without --from")
        remarks.append("The earlier model does not suit these options, so the search began anew.")
        return replace(inheritance, heirlooms=[], remarks=remarks)
    if {each["device"] for each in old.setup.workers} == {each.label for each in workspace.pool.workers}:
        _observe_passes(context, usable, workspace)
    usable = [replace(each, new_images=_new_images(each, context, workspace)) for each in usable]

    def is_late() -> bool:
        return leaders_seconds(replace(context, heirlooms=usable)) > workspace.clock.left

    if is_late():
        usable = [replace(each, leads=False) if each.is_spare and each.kind == "probe" else each for each in usable]
    if is_late() and {"probe", "fine_tune"} <= {each.kind for each in usable if each.leads}:
        usable = [
            replace(each, is_kept=each.leads and each.kind == "fine_tune" and each.seconds > 0) for each in usable
        ]
        if any(each.is_kept for each in usable):
            remarks.append(
                "The budget left no time to train the fine-tuned network on. It was only given the new classes."
            )
    return replace(inheritance, heirlooms=usable, remarks=remarks)


def _new_images(heirloom: Heirloom, context: Context, workspace: Workspace) -> int:
    digests = workspace.dataset.looks.digests[workspace.staged_rows]
    stores = stores_of(context.designer.graph(heirloom.config), workspace.scratch).values()
    return max((max(heirloom.config["images"] - int(store.has(digests).sum()), 0) for store in stores), default=0)


def _observe_passes(context: Context, heirlooms: Sequence[Heirloom], workspace: Workspace) -> None:
    """On the same device, the earlier passes say more of the new ones than a short timing does."""
    digests = workspace.dataset.looks.digests[workspace.staged_rows]
    for heirloom in (each for each in heirlooms if each.kind == "probe" and each.leads):
        if heirloom.latency:
            context.constraints.observe(context.designer.graph(heirloom.config), heirloom.latency)
        for name in probed(heirloom.config):
            others = {f"{other}:cut": 0 for other in probed(heirloom.config) if other != name}
            (store,) = stores_of(graph := context.designer.graph(heirloom.config | others), workspace.scratch).values()
            context.costs.observe_pass(graph, store.kept(digests).image_seconds, alone=True)


def unpredicted(inheritance: Inheritance, dataset: Dataset) -> Rows:
    """The places in the test split that the earlier model has yet to be shown."""
    is_new = ~np.isin(dataset.looks.digests[dataset.splits["test"]], [*inheritance.predictions])
    return np.flatnonzero(counted_test(dataset) & is_new)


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


def _inherited(run: Run, old: Run, spec: SearchSpec, workspace: Workspace) -> Inheritance:
    """The run then has all that it needs of the earlier one."""
    dataset = workspace.dataset
    assert dataset.former is not None
    model, reused = (
        SavedModel.load(old.model_folder, checked=False),
        set(dataset.former[dataset.splits["validation"]].tolist()),
    )
    _link_model(old.model_folder, run.inherited_folder / MODEL)
    link_all(old.path.glob(f"trials/*/{BACKBONES}"), run.backbone_folder)
    for folder in (run.feature_folder, workspace.scratch):
        link_all(old.feature_folder.glob(FEATURES), folder)
    successors = _successors(old, model.classes, dataset)
    if model.sketches and len(dataset.formerly_seen):
        _keep_sketches(run, model, [*map(successors.get, model.classes)], dataset)

    heirlooms, remarks = [], []
    if reused & {"train", "validation"}:
        remarks.append(
            "The new images are too few, or of too few classes, to validate on. So earlier ones do that, "
            "and no weights that were trained on those are taken over."
        )
    if (old.model or {}).get("kind") == "combine" and (old.model or {}).get("role") == "requested":
        remarks.append("Of the ensemble, only the best network of each kind is taken over.")
    for heirloom, weights in _heirlooms(old, "validation" in reused):
        if weights and heirloom.kind != "probe" and "train" not in reused:
            _link_model(weights, run.inherited_folder / str(heirloom.number))
        else:
            heirloom = replace(heirloom, seconds=0)
        config = _suited(
            heirloom.config, old, spec, dataset, is_wider=bool({*dataset.classes} - {*successors.values()})
        )
        heirlooms.append(replace(heirloom, config=config))
    digests = {each.name: each.digest for each in (old.manifest and old.manifest.images) or () if each.split == "test"}
    predictions = {digests[p.name]: p.predicted for p in old.facts.test_predictions or () if p.name in digests}
    return Inheritance(heirlooms, successors, predictions, remarks)


def _backbones_in(heirloom: Heirloom) -> list[str]:
    return [heirloom.config["backbone"]] if "backbone" in heirloom.config else [*probed(heirloom.config)]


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
        yield (
            Heirloom(
                trial.number,
                kind(trial),
                config,
                seconds,
                trial in leaders,
                trial.values.get("latency"),
                trial not in own,
            ),
            folder,
        )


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
