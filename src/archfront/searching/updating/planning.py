"""Which of the earlier designs an update can use, and what they will cost."""

from collections.abc import Sequence
from dataclasses import replace

from archfront.errors import InputError
from archfront.model.saved import SavedModel
from archfront.networks.pretrained import probed
from archfront.runs.inheritance import Heirloom, Inheritance
from archfront.runs.run import Run
from archfront.runs.spec import SearchSpec, Setup
from archfront.searching import backbones
from archfront.searching.candidates.inherited import leaders_seconds
from archfront.searching.context import Context
from archfront.searching.staging import Workspace
from archfront.searching.updating.comparing import unpredicted
from archfront.searching.updating.heritage import MODEL, NOTHING, inherited
from archfront.workers.features import all_stores_of, stores_of


def context_of(run: Run, spec: SearchSpec, setup: Setup, workspace: Workspace) -> Context | None:
    """None if the model's designs cannot be used. An ordinary search then takes place, on the update's splits."""
    old = None if run.facts.setup else Run(str(spec.from_run))  # once that is stored, the run is on its own
    inheritance = inherited(run, old, spec, workspace) if old else run.facts.inheritance or NOTHING
    wanted = {name for each in inheritance.heirlooms for name in _backbones_in(each)}
    at_hand = backbones.loaded(run, workspace, False, (old.setup if old else setup).backbones, wanted)
    setup, costs = replace(setup, backbones=setup.backbones | at_hand), workspace.costs
    context = Context.of(spec, setup, workspace, run.trials, [*at_hand], 0)
    if places := len(unpredicted(inheritance, workspace.dataset)):
        earlier = SavedModel.load(run.inherited_folder / MODEL, checked=False)
        costs.comparing_seconds = costs.testing_seconds(earlier.graph, places)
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
        is_at_hand = is_same_family and all(name in context.backbones for name in _backbones_in(heirloom))
        return is_at_hand and context.constraints.excess(context.design(config), alone=True) <= 0

    is_same_family = old.setup.preset.family == context.setup.preset.family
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
            remarks.append("The budget left no time to train the fine-tune on, beyond giving it any new classes.")
    return replace(inheritance, heirlooms=usable, remarks=remarks)


def _backbones_in(heirloom: Heirloom) -> list[str]:
    return [heirloom.config["backbone"]] if "backbone" in heirloom.config else [*probed(heirloom.config)]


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
