"""What a reader must know of the data and of a score, as sentences for the terminal and the report.

They are made from a run's facts `data` and `model`. Those of format 1 lack some keys.
"""

from collections.abc import Sequence
from typing import Any

from archfront.networks.pretrained import probed
from archfront.runs.trial import Trial

Facts = dict[str, Any]
NAMED = 5
PREFIXES = {1e9: "G", 1e6: "M", 1e3: "k"}
ORIGINS = {
    **dict.fromkeys(["scaled", "unvalidated"], "scaled up from trial"),
    "continued": "trained on from trial",
    "refit": "with the validation images, trained on from trial",
    "combined": "the weighted sum of the trials",
    "head": "a head on the features of the trials",
    "student": "a student of the trials",
    "int8": "in 8 bits, from trial",
    "requested": "the average of the trials",
}
WAY_OUT = (
    "Add images of other subjects, clips or originals, at least three a class, or give such images with --test. "
    "If these are not related, add --no-guess-groups."
)


def origin(model: Facts) -> str:
    """Which trial the model is, and where that comes from."""
    if "role" not in model:
        return f"{'scaled up from ' * model['retrained']}trial {model['trial']}"
    if model["role"] == "inherited":
        return f"trial {model['trial']} (trained on from the earlier run's)"
    parents = listed([*map(str, model["parents"])], None) if model["parents"] else ""
    return f"trial {model['trial']}" + (
        f" ({ORIGINS[model['role']]} {parents})" if parents and model["role"] in ORIGINS else ""
    )


def in_words(trial: Trial) -> str:
    words = _design(trial.config)
    if parameters := trial.values.get("parameters"):
        words += f", {scaled(parameters)} parameters"
    return words + " in 8 bits" * (trial.role == "int8")


def _design(config: Facts) -> str:
    if "members" in config:
        return (
            " + ".join(map(_design, config["members"]))
            if config["join"] == "add"
            else f"an average of {len(config['members'])} models"
        )
    if "backbone" in config:
        return f"fine-tuned {_untagged(config['backbone'])} at {config['side']} px"
    if frozen := [f"{_untagged(name)} at {size} px" for name, (size, _, _) in probed(config).items()]:
        return f"frozen {listed(frozen, None)}"
    return "from scratch" + (f" at {size} px" if (size := config.get("image_size")) else "")


def _untagged(backbone: str) -> str:
    return backbone.partition(".")[0]


def scaled(value: float, unit: str = "") -> str:
    """As 217k, or with a unit as 217 kB."""
    size, prefix = next(((size, prefix) for size, prefix in PREFIXES.items() if value >= 0.9995 * size), (1, ""))
    return f"{value / size:.3g}{' ' * bool(unit)}{prefix}{unit}"


def on_making(model: Facts) -> list[str]:
    named = [f"{name} (licence: {licence})" for name, licence in model.get("backbones", {}).items()]
    remarks = [f"It builds on the pretrained {listed(named, None)}."] if named else []
    if part := model.get("config", {}).get("training_images"):
        remarks.append(f"It learned from {part:,} images at most. `archfront train` on this run uses all.")
    return remarks


def headline(model: Facts) -> Facts | None:
    """The score on the test images that have no relative in training."""
    return model["test_without_copies"] if model.get("test_copies") else model["test"]


def on_score(model: Facts) -> list[str]:
    if not (copies := model.get("test_copies")):
        return []
    if not headline(model):
        return [_no_score(copies)]
    remarks = [
        f"Not counted: {counted(copies, 'test image')} with relatives in training. `archfront inspect` lists them."
    ]
    if whole := model.get("test_with_copies", model["test"]):
        remarks.append(f"With them the accuracy would be {whole['accuracy']:.2%}.")
    return remarks + _on_unscored(model)


def on_test_split(data: Facts) -> list[str]:
    """Before there is a model."""
    if not data["gives_score"]:
        return [_no_score(data["test_copies"])]
    remarks = [f"No score will count the {counted(data['test_copies'], 'test image')} with relatives in training."]
    return remarks + _on_unscored(data) if data["test_copies"] else []


def on_data(data: Facts) -> list[str]:
    remarks = []
    if columns := data.get("columns"):
        remarks.append(f"Columns used: {', '.join(f'{name!r} for the {part}' for part, name in columns.items())}.")
    remarks += data.get("notes", [])
    if data.get("groups"):
        reasons = listed(data.get("grouped_by", ["look-alikes"]), None)
        remarks.append(
            f"{data['grouped_images']:,} images form {counted(data['groups'], 'group')} of relatives, by {reasons}."
        )
    if copies := data.get("validation_copies"):
        remarks.append(
            f"With relatives of {counted(copies, 'validation image')} in training, validation errors are too low."
        )
    if conflicts := data.get("conflicts"):  # without names, since a report may be shared
        remarks.append(
            f"Conflict: {counted(len(conflicts), 'picture')} under two labels. `archfront inspect` lists them."
        )
    return remarks


def _no_score(copies: int) -> str:
    return (
        f"No test accuracy can be given: {copies:,} test images have relatives in training, and too little is left "
        f"without them. {WAY_OUT}"
    )


def _on_unscored(facts: Facts) -> list[str]:
    if not (classes := facts.get("unscored_classes")):
        return []
    return [f"That leaves nothing to test on in {listed(classes, NAMED)}. {WAY_OUT}"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int | None) -> str:
    *first, last = names if most is None or len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
