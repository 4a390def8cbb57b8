"""What an update is asked for. The options that are left out are the earlier run's."""

import os
import re
from dataclasses import replace
from pathlib import Path

from archfront.data.listing import Hints
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.model.saved import SavedModel
from archfront.runs.run import Run
from archfront.runs.spec import SearchSpec, request_facts
from archfront.searching.presets import PresetFile, load_preset
from archfront.searching.spec import Options, spec_of
from archfront.task import JOIN

GROUPING_HINTS = "group_by", "group_column", "guess_groups"
HUB_REVISION = re.compile(r"^(hf://[^@]*)@[^/#]*")  # a run stores the one that it read


def update_spec(earlier: Path, request: Request, options: Options) -> SearchSpec:
    if not (old := Run(earlier)).model or not old.manifest:
        raise InputError(f"the run {earlier} has no final model to update: `archfront resume {earlier}` finishes it")
    SavedModel.load(old.model_folder)  # the one time that its backbones are checked
    before, is_same = old.spec, os.fspath(options.space).casefold() == "auto"
    preset, file = (before.preset, PresetFile()) if is_same else load_preset(os.fspath(options.space))
    spec = spec_of("search", _request(request, old), preset, file, options)
    if options.objectives is None and is_same:
        spec = replace(spec, objectives=before.objectives, may_balance=before.may_balance)
    return replace(
        spec,
        limits=spec.limits or before.limits,
        flip=spec.flip and before.flip,
        pictures=spec.pictures and before.pictures,
        backbones=before.backbones if spec.backbones is None else spec.backbones,
        from_run=str(old.path.resolve()),
    )


def _request(request: Request, old: Run) -> Request:
    """All options for reading hold for the same source, and for another those that group."""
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
    request = replace(request, image_size=before.image_size, validation_images=before.validation_images)
    return replace(request, hints=Hints(**kept | given))
