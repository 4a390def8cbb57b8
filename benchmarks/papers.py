"""The papers' claims on CIFAR-10, at a scale that takes a few hours on two cores.

Each experiment leaves its runs in OUT, and a finished run is not made again. `recorded` needs the thesis's recorded
trials as a table. `schedule` takes its network from `front`. `blocks` moves its block to each further data set.
"""

import argparse
import csv
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import moocore
import numpy as np
from watched import watched

from archfront.networks.files import NetworkFile, read_network
from archfront.optimize import Choice
from archfront.runs.run import Run
from archfront.searching.presets import load_preset
from archfront.searching.scaling import shrunk

RECORDED_ROWS = 751, 413  # a trial above 60% that is quick on a processor, and the one at chance with the fewest macs
FRONT_TRIALS, FRONT_SECONDS = 60, 80
AUGMENTATION = {"horizontal_flip": True, "width_shift_range": 0.1, "height_shift_range": 0.1}


@dataclass(frozen=True)
class Bench:
    cifar10: Path
    out: Path
    options: argparse.Namespace

    def run(self, name: str, *arguments: object) -> Run:
        if not (folder := self.out / name).exists():
            watched("-m", "archfront", *arguments, "--out", folder)
        elif not Run(folder).finished:
            watched("-m", "archfront", "resume", folder)
        model = (run := Run(folder)).model
        print(f"{name}: {model['test_accuracy']:.2%} with {model['parameters']:,} parameters", flush=True)
        return run

    def train(self, name: str, network: NetworkFile, *options: object, data: Path | None = None, **recipe: Any) -> Run:
        network = network.model_copy(update={"recipe": network.recipe | recipe})
        (file := self.out / f"{name}.json").write_text(network.model_dump_json())
        options += "--epochs", network.recipe["epochs"], "--checkpoint-every", "5m"
        return self.run(name, "train", file, "--data", data or self.cifar10, *options)


def network_of(family: str, config: dict[str, Any]) -> NetworkFile:
    side = config.get("image_size", 32)
    return NetworkFile(family=family, input=(side, side, 3), classes=10, config=config)


def skips(bench: Bench) -> None:
    for name in ("table3-skippy", "table3-no-skips"):
        network = read_network(name)
        widths = [key for key in network.config if key.startswith(("filters", "dense_size"))]
        network.config |= {key: network.config[key] // 8 for key in widths}
        bench.train(name, network, training_images=8000, batch_size=32)


def recorded(bench: Bench) -> None:
    with bench.options.recorded.open() as table:
        rows = list(csv.DictReader(table))
    parameters = load_preset("skippy-fine-tuned")[0].parameters
    for number in RECORDED_ROWS:
        row = rows[number]
        config = {
            name: next(option for option in each.options if str(option) == row[name])
            if isinstance(each, Choice)
            else each.nearest(float(row[name]))
            for name, each in parameters.items()
        }
        bench.train(f"row{number}", network_of("skippy", config), epochs=10, keep_best=True)
        print(f"recorded: {math.exp(-float(row['loss'])):.2%}")


def front(bench: Bench) -> None:
    """At the smallest scale that a budget would choose, but the same for both optimisers."""
    preset = shrunk(load_preset("skippy-fine-tuned")[0], 8, side=32).fixing(training_images=10_000, batch_size=64)
    lines = [f'extends = "{preset.name}"', "[fixed]"]
    lines += [f"{name} = {json.dumps(value)}" for name, value in preset.fixed.items()]
    lines += ["[parameters]"]
    lines += [
        f"{name} = {{ low = {each.low}, high = {each.high} }}"
        for name, each in preset.parameters.items()
        if not isinstance(each, Choice)
    ]
    (space := bench.out / "shrunk.toml").write_text("\n".join(lines))
    for method in bench.options.optimizers:
        options = "--trials", FRONT_TRIALS, "--limit", f"time<={FRONT_SECONDS}", "--optimizer", method
        run = bench.run(method, "search", bench.cifar10, "--space", space, *options)
        points = np.array([(t.values["time"], t.values["loss"]) for t in run.trials if t.state == "complete"])
        volume = moocore.hypervolume(points, ref=(FRONT_SECONDS, math.log(10)))
        accuracies = np.exp(-points[:, 1])
        print(f"{len(points)} trials, {len(run.front)} on the front, hypervolume {volume:.1f}, validation accuracy")
        print(f"{accuracies.max():.1%} at best and {np.median(accuracies[20:]):.1%} in the median after the first 20")


def schedule(bench: Bench) -> None:
    """Few images for many epochs, since augmentation only helps a network that could learn them by heart."""
    network = network_of("skippy", Run(bench.out / "sms-ego").model["config"])
    length = {"training_images": 4000, "epochs": 40}
    size = "--image-size", network.input[0]
    bench.train("plain", network, *size, **length)
    bench.train("augmented", network, *size, **length, **AUGMENTATION)
    table_16 = read_network("table16")
    rate = network.config["lr"] * table_16.recipe["lr"] / table_16.config["lr"]
    bench.train("table20", network, *size, **table_16.recipe | length | AUGMENTATION | {"lr": rate})
    options = *size, "--data", bench.cifar10, "--trials", 12, "--epochs", length["epochs"]
    bench.run("tuned", "tune", bench.out / "augmented.json", *options)


def blocks(bench: Bench) -> None:
    run = bench.run("blocks", "search", bench.cifar10, "--space", "blocks")
    bench.run("ensemble", "ensemble", run.path)
    block = network_of("blocks", run.model["config"])
    recipe = {name: value for name, value in block.config.items() if not name.startswith(("branch", "join"))}
    residual = min(
        (network_of("resnet", recipe | {"width": width}) for width in range(4, 129)),
        key=lambda network: abs(network.graph().parameters - block.graph().parameters),
    )
    for data, network in product((bench.cifar10, *bench.options.further), (block, residual)):
        length = {"training_images": 10_000, "epochs": 10, "batch_size": 64}
        bench.train(f"{network.family}-{data.name}", network, "--image-size", block.input[0], data=data, **length)


EXPERIMENTS: dict[str, Callable[[Bench], None]] = {
    each.__name__: each for each in (skips, recorded, front, schedule, blocks)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cifar10", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--recorded", type=Path, help="the trials of the thesis's Table 6")
    parser.add_argument("--further", type=Path, nargs="*", default=[], help="such as CIFAR-100 and FER2013")
    parser.add_argument("--optimizers", nargs="+", default=["sms-ego", "random"])
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for experiment in given.experiments:
        EXPERIMENTS[experiment](Bench(given.cifar10, given.out, given))
