"""Where pretrained weights come from: a folder, the Hub's cache, or the Hub. Only two files of data are fetched."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from archfront.errors import InputError
from archfront.files import link_all, write_whole
from archfront.model.saved import BACKBONES, file_digest
from archfront.networks.layers import backbone_file
from archfront.networks.pretrained import Pretrained
from archfront.progress import Observer
from archfront.runs.run import Run
from archfront.searching.budget import DEFAULT_BUDGET, Clock
from archfront.searching.candidates.passes import AMPLE_IMAGES
from archfront.searching.costs.step_time import PREDICTING_SHARE
from archfront.searching.staging import Workspace
from archfront.workers.jobs import TIMING, Describe, JobFailed


class BuiltIn(NamedTuple):
    revision: str
    work: float  # for each image, the multiply-accumulates that the budget must buy before it is of use


# Cheapest first. Their model cards all give Apache 2.0, whatever DINOv2's older config.json says.
BUILT_IN = {
    "mobilenetv3_large_100.ra_in1k": BuiltIn("96f46a1c52932f27492dff66c72378eb99b443a7", 0),
    "convnext_tiny.in12k_ft_in1k": BuiltIn("aa096f03029c7f0ec052013f64c819b34f8ad790", 8e8),
    "vit_small_patch14_dinov2.lvd142m": BuiltIn("4610ca143709d58a633b6397a74412c2c3842454", 1e9),
    "vit_base_patch14_dinov2.lvd142m": BuiltIn("4685c99dabffe5affac90bd99dbffd25801ae58d", 6e10),
}
BUILT_IN_LICENCE = "apache-2.0"
FILES = "config.json", "model.safetensors"
ANSWER_SECONDS = 4
MIN_PRETRAINED_SIDE = 20  # a smaller picture shows nothing that a pretrained network knows


class OutOfReach(Exception):
    pass


def loaded(
    run: Run, workspace: Workspace, required: bool, known: Mapping[str, Pretrained], only: Collection[str] | None = None
) -> dict[str, Pretrained]:
    """Those at hand, each timed. Only one that a new run names is `required`: others may be left out.

    The run has the files of some `known` ones. An update wants `only` those that it inherits.
    """
    names, folder, pool = run.spec.backbones, run.backbone_folder, workspace.pool
    link_all(run.path.glob(f"trials/*/{BACKBONES}"), folder)
    backbones = [each for each in known.values() if (folder / backbone_file(each.digest)).exists()]
    if only is not None:
        names, required = [name for name in (BUILT_IN if names is None else names) if Path(name).name in only], False
        backbones = [each for each in backbones if each.name in {Path(name).name for name in names}]
    elif names is None:
        names, required = _worth_fetching(workspace), False
    names = [name for name in names if Path(name).name not in {each.name for each in backbones}]
    backbones += _fetched(names, required, folder, workspace.clock, workspace.observer)
    link_all(folder.glob(BACKBONES), workspace.scratch)
    at_hand = {}
    workers = [worker for worker in pool.workers if worker.seat.kind == pool.seat.kind] or pool.wait()[:1]
    for batch in (backbones[at : at + len(workers)] for at in range(0, len(backbones), len(workers))):
        jobs = (Describe(each, backbone_file(each.digest)) for each in batch)
        for backbone, future in zip(
            batch, [w.submit(job, TIMING) for w, job in zip(workers, jobs, strict=False)], strict=True
        ):
            try:
                described, seconds = future.result()
            except JobFailed as failure:
                if required:
                    raise InputError(f"cannot use the backbone {backbone.name} ({failure}): choose another") from None
                workspace.observer.remark(f"The backbone {backbone.name} is left out: {failure}")
                continue
            if known.get(backbone.name, backbone).digest == backbone.digest:  # or its trials would not compare
                at_hand[backbone.name] = described
                workspace.costs.steps.backbone_rates[backbone.name] = seconds
    return at_hand


def _worth_fetching(workspace: Workspace) -> list[str]:
    data, costs, left = workspace.dataset, workspace.costs, workspace.clock.left
    if max(data.format.shape[:2]) < MIN_PRETRAINED_SIDE:
        return []
    images = min(len(data.known), AMPLE_IMAGES) + costs.test_images
    speed = (workspace.pool.lone_speed(workspace.pool.strongest) or 1) / (PREDICTING_SHARE * costs.steps.mac_seconds)
    affordable = speed * (left if left < math.inf else DEFAULT_BUDGET) / images
    return [name for name, built_in in BUILT_IN.items() if built_in.work <= max(affordable, 0)]


def _fetched(names: Sequence[str], required: bool, folder: Path, clock: Clock, observer: Observer) -> list[Pretrained]:
    """Their weights are put in `folder`. Unless they are `required`, those that cannot be had are left out."""
    backbones, fault = [], None
    for name in names:
        try:
            config, weights = _files(name, fault, clock, observer.remark)
        except (OutOfReach, InputError) as error:
            if required:
                raise InputError(
                    f"cannot fetch the backbone {name} ({error}): give a timm model's name, or a folder"
                ) from None
            fault = fault or error
            continue
        backbones.append(backbone := _read(name, config, weights))
        if not (own := folder / backbone_file(backbone.digest)).exists():
            folder.mkdir(exist_ok=True)
            write_whole(own, weights.read_bytes())  # no link: the cache is not ours
    if fault:
        instead = f"only {', '.join(each.name for each in backbones)}" if backbones else "no pretrained network"
        observer.remark(f"Pretrained weights cannot be fetched ({fault}), so the search uses {instead}.")
    return backbones


def _files(name: str, fault: Exception | None, clock: Clock, remark: Callable[[str], None]) -> list[Path]:
    if (folder := Path(name).expanduser()).is_dir():
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            raise InputError(f"it lacks {missing[0]}")
        return [folder / file for file in FILES]
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    repository = name if "/" in name else f"timm/{name}"
    revision = BUILT_IN[name].revision if name in BUILT_IN else None
    try:
        cached = [try_to_load_from_cache(repository, file, revision=revision) for file in FILES]
        if all(isinstance(path, str) for path in cached):
            return [Path(str(path)) for path in cached]
        if isinstance(fault, OutOfReach):
            raise fault
        # It fails at once without a network, where a download tries again and again.
        size = get_hf_file_metadata(hf_hub_url(repository, FILES[1], revision=revision), timeout=ANSWER_SECONDS).size
        remark(f"Downloading {name} ({(size or 0) / 1e6:.0f} MB), once. The budget does not run meanwhile.")
        with clock.stopped():
            return [Path(hf_hub_download(repository, file, revision=revision)) for file in FILES]
    except Exception as error:  # the library has no one error for a Hub that is out of reach
        if isinstance(error, ValueError) or getattr(getattr(error, "response", None), "status_code", 0) in (
            401,
            403,
            404,
        ):
            raise InputError("the Hub has no such model with safetensors") from None
        raise OutOfReach("the Hub is out of reach") from None


def _read(name: str, config: Path, weights: Path) -> Pretrained:
    try:
        content = json.loads(config.read_bytes())
        given = content.get("pretrained_cfg", content)
        licence = BUILT_IN_LICENCE if name in BUILT_IN else given.get("license", "see its model card")
        mean, deviation = (tuple(float(value) for value in given[key]) for key in ("mean", "std"))
        return Pretrained(
            Path(name).name, str(licence), str(content["architecture"]), file_digest(weights), mean, deviation
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{config} does not describe a timm model ({error!r}): choose another --backbone") from None
