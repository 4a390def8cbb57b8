"""Results as text for people."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.runs import remarks
from archfront.runs.tables import FORMATS, printable, table, trial_table

if TYPE_CHECKING:
    from archfront.runs.run import Run
    from archfront.runs.trial import Trial

LISTED_SKIPS = 10
BAR = 40
BACKBONE_SETTINGS = "name", "taps", "frozen"


def accuracy(score: dict[str, Any]) -> str:
    low, high = score["interval"]
    groups = f" in {score['groups']:,} groups" if score.get("groups", score["images"]) < score["images"] else ""
    whole, balanced = (" for all labels at once", "macro F1") if "macro_f1" in score else ("", "balanced")
    return (
        f"{score['accuracy']:.2%}{whole} (95% interval {low:.1%} to {high:.1%}, {score['images']:,} images{groups}), "
        f"{balanced} {score['balanced_accuracy']:.2%}"
    )


def model_lines(model: dict[str, Any]) -> list[str]:
    length = f"{model['epochs']:.3g} epochs in " if model["epochs"] else ""
    lines = [
        f"Model: {remarks.origin(model)}, {length}{model['seconds']:.0f} s",
        f"  {model['parameters']:,} parameters, {model['macs']:,} macs, input {'x'.join(map(str, model['input']))}, "
        f"{model['latency']:.3g} ms an image on one thread of this machine",
    ]
    if size := model.get("size"):
        lines[-1] += f", {FORMATS['size'](size)} as ONNX"
    lines += [printable(f"  {remark}") for remark in remarks.on_making(model)]
    if model.get("mirrored"):
        lines.append("  It averages over each image and its mirror image, which these figures include.")
    if test := remarks.headline(model):
        lines.append(f"  Test accuracy {accuracy(test)}")
    return lines + [printable(f"  {remark}") for remark in remarks.on_score(model)]


def data_lines(data: dict[str, Any]) -> list[str]:
    return [printable(remark) for remark in remarks.on_data(data)]


def _run_lines(run: "Run", trials: Sequence["Trial"]) -> list[str]:
    from archfront.runs import commands

    states = ", ".join(f"{count} {state}" for state, count in Counter(trial.state for trial in trials).items())
    data = run.facts.data or {}
    lines = [*data_lines(data), f"Trials: {states or 'none yet'}"]
    if "balanced_error" in run.objectives and data and not run.setup.several_labels:
        lines.append(f"Classes differ in size by {data['imbalance']:.0f} to 1. Networks are judged by balanced_error.")
    lines += ["", *(model_lines(model) if (model := run.model) else ["There is no final model yet."])]
    if inheritance := run.facts.inheritance:
        compared = run.comparison.in_words if run.comparison else []
        lines += map(
            printable, [f"It updates {run.spec.from_run}.", *(f"  {s}" for s in compared + inheritance.remarks)]
        )
    if audit := run.facts.audit:
        lines.append(
            printable(audit.in_words + f" To list them: {commands.on_run('audit', run)}" * bool(audit.suspects))
        )
    if run.ranking(trials).front:
        lines += ["", *_front_lines(run)]
    if not run.finished and not run.is_being_written:
        lines.append(f"The run was interrupted. To go on: {commands.on_run('resume', run)}")
    return lines


def _front_lines(run: "Run") -> list[str]:
    """Under each member's figures stands the command that exports it."""
    from archfront.runs import commands

    heading, rows = run.front_rows()
    head, *body = table(rows, ragged=True).splitlines()
    lines = [f"{heading}:", head]
    for (number, *_), line in zip(rows[1:], body, strict=True):
        lines += [line, printable(f"{'':9}{commands.exporting(run, int(number))}")]
    return lines


def exported(path: Path, about: dict[str, Any]) -> str:
    size, image = about["size"], "x".join(map(str, about["input"]))
    what = f"trial {about['trial']}, {about['description']}, " if "description" in about else ""
    lines = [printable(f"Wrote {path}: {what}{FORMATS['size'](size)}. It takes N x {image} bytes.")]
    if about.get("test") and (test := remarks.headline(about)):
        lines.append(f"Test accuracy {accuracy(test)}")
    elif about.get("validation_accuracy") is not None:
        trained = f"It trained for {about['seconds']:.0f} s, and this file has not been tested"
        lines.append(f"{trained}. Validation accuracy {about['validation_accuracy']:.2%}")
    elif not about.get("test"):
        lines.append("This file has not been tested: `archfront evaluate` scores it.")
    return "\n".join(lines)


def summary(run: "Run") -> str:
    lines = [*skipped_lines((run.facts.data or {})["skipped"]), *_run_lines(run, run.trials)]
    return "\n".join([*lines, *_next_steps(run)])


def ensemble_summary(run: "Run") -> str:
    ranking = run.ranking()
    error, *others = (trial.values[ranking.quality] for trial in ranking.ranked)
    compared = f"  Validation error {error:.2%}, against {min(others):.2%} for the best trial"
    return "\n".join([*model_lines(run.model or {}), compared, *_next_steps(run)])


def run_listing(run: "Run", trials: Sequence["Trial"]) -> str:
    def note(trial: "Trial") -> str:
        role = f"{trial.kind} {trial.role}".removeprefix("scratch ") + (
            f" of {', '.join(map(str, trial.parents))}" if trial.parents else ""
        )
        return ": ".join(filter(None, [role, trial.state if trial.state != "complete" else "", trial.reason]))

    return "\n".join([trial_table(trials, run.objectives, [*map(note, trials)]), "", *_run_lines(run, trials)])


def _next_steps(run: "Run") -> list[str]:
    from archfront.runs import commands

    command = commands.on_run("predict", run, "PICTURES")
    return [f"\nSaved in {run.path}, with model.onnx and report.html. Next:", f"  {command}"]


def skipped_lines(skipped: Sequence[dict[str, str]], most: int = LISTED_SKIPS) -> list[str]:
    if not skipped:
        return []
    lines = [printable(f"  {item['path']}: {item['reason']}") for item in skipped[:most]]
    more = [f"  and {len(skipped) - most:,} more: `archfront inspect --json` names all"] if len(skipped) > most else []
    return [f"Skipped {len(skipped):,}:", *lines, *more, ""]


def evaluation(score: dict[str, Any]) -> str:
    rows = [["class", "images", "recall", "precision"]]
    for name, figures in score["classes"].items():
        precision = "" if figures["precision"] is None else f"{figures['precision']:.1%}"
        rows.append([name, f"{figures['images']:,}", f"{figures['recall']:.1%}", precision])
    read = data_lines({name: score[name] for name in ("columns", "notes")})
    lines = [*skipped_lines(score["skipped"]), table(rows, left=1), "", *_reliability(score), "", *read]
    lines.append(f"Accuracy {accuracy(score)}")
    share = score["unknown_share"]
    lines.append("This model has no novelty." if share is None else f"It calls {share:.1%} of the images unknown.")
    if score["left_out"]:
        lines.append(
            f"Left out {score['left_out']:,} images that the model was trained or chosen on, or their relatives."
        )
    if unknown := score["unknown_classes"]:
        lines.append(printable(f"The model does not know {', '.join(unknown)}, so those count as errors."))
    return "\n".join(lines)


def _reliability(score: dict[str, Any]) -> list[str]:
    """In a calibrated model each bar, the accuracy, ends at its mark, the confidence."""
    bins = [["confidence", "accuracy", "images", ""]]
    for each in score["reliability"]:
        bar, mark = ("#" * round(BAR * each["accuracy"])).ljust(BAR + 1), round(BAR * each["confidence"])
        figures = f"{each['confidence']:.1%}", f"{each['accuracy']:.1%}", f"{each['images']:,}"
        bins.append([*figures, f"{bar[:mark]}|{bar[mark:]}"])
    kept = [["threshold", "coverage", "accuracy"]]
    kept += [[f"{at['threshold']:.2f}", f"{at['coverage']:.1%}", f"{at['accuracy']:.1%}"] for at in score["thresholds"]]
    heading = f"Calibration error {score['calibration_error']:.3f}. A bar (#) should end at its confidence (|):"
    return [
        heading,
        table(bins, ragged=True),
        "",
        "Keeping only the predictions that are at least so sure:",
        table(kept),
    ]


def inspection(data: dict[str, Any]) -> str:
    rows: list[list[object]] = [["class", *data["splits"]]]
    rows += [[name, *(f"{n:,}" for n in counts.values())] for name, counts in data["classes_by_split"].items()]
    rows.append(["all", *(f"{count:,}" for count in data["splits"].values())])
    height, width, channels = data["shape"]
    lines = [*skipped_lines(data["skipped"], 50), table(rows, left=1), ""]
    kind = {1: "grey", 3: "colour"}.get(channels, f"{channels} bands")
    lines.append(f"Images are read at {height} x {width}, in {kind}.")
    if bands := data["band_levels"]:
        lines.append(f"The bands run from black to white over {', '.join('{:g} to {:g}'.format(*b) for b in bands)}.")
    elif data["levels"]:
        lines.append("Values that are not 8-bit run from {:g} for black to {:g} for white.".format(*data["levels"]))
    if data["held_out"]:
        lines.append(f"Held out by archfront: {' and '.join(data['held_out'])}.")
    lines += data_lines(data)
    lines += _examples([" = ".join("{path} ({label})".format(**file) for file in files) for files in data["conflicts"]])
    lines += map(printable, remarks.on_test_split(data))
    lines += _examples(["{path}, like {relative}".format(**pair) for pair in data["test_relatives"]])
    return "\n".join(lines)


def _examples(items: Sequence[str]) -> list[str]:
    more = [f"  and {len(items) - LISTED_SKIPS:,} more: --json names all"] if len(items) > LISTED_SKIPS else []
    return [printable(f"  {item}") for item in items[:LISTED_SKIPS]] + more


def description(network: dict[str, Any]) -> str:
    def setting(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return name if value else ""
        shown = (
            "x".join(map(str, value))
            if isinstance(value, tuple)
            else f"{value:.3g}"
            if isinstance(value, float)
            else value
        )
        return "" if (name, shown) in (("groups", 1), ("stride", "1x1")) else f"{name} {shown}"

    rows = [["node", "layer", "reads", "shape", "parameters", "macs"]]
    for number, node in enumerate(network["layers"]):
        shown = (
            pair for pair in node["settings"].items() if node["layer"] != "Backbone" or pair[0] in BACKBONE_SETTINGS
        )
        settings = ", ".join(filter(None, (setting(*pair) for pair in shown)))
        costs = [f"{node[name]:,}" if node[name] else "" for name in ("parameters", "macs")]
        rows.append(
            [str(number), f"{node['layer']} {settings}", ",".join(map(str, node["inputs"])), node["shape"], *costs]
        )
    return (
        f"{table(rows, left=3)}\n\n{network['parameters']:,} parameters, {network['forward_macs']:,} macs an image, "
        f"{network['conv_layers']} convolutions, {network['features']:,} features\n"
        f"Training at batch {network['batch_size']} needs about {network['training_bytes'] / 2**20:,.0f} MiB."
    )
