"""Training images a second, beside the same network in plain fp32 PyTorch: python benchmarks/throughput.py [DEVICE]

The plain one has torch's own layers, channels first, SGD and no augmentation. The sides take turns, in new processes.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from watched import watched

from archfront.model.design import Design, Designer
from archfront.networks import layers
from archfront.networks.graph import Graph, Node
from archfront.searching.candidates.baseline import baseline_config
from archfront.searching.presets import load_preset
from archfront.training.loop import Samples, train
from archfront.workers.process import ENVIRONMENT

CASES = [(32, 4, 64), (32, 16, 64), (32, 40, 256), (128, 16, 32)]  # side, width, batch size
CLASSES, ROUNDS, WARM_UP_SECONDS, SECONDS = 10, 3, 0.5, 2


class Plain(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.nodes = nn.ModuleList(plain_layer(node, graph.shape(node.inputs[0]).channels) for node in graph.nodes[1:])

    def forward(self, images: Tensor) -> Tensor:
        values = [images]
        for node, module in zip(self.graph.nodes[1:], self.nodes, strict=True):
            first, *others = (values[source] for source in node.inputs)
            values.append(module(sum(others, first)))
        return values[-1]


def plain_layer(node: Node, channels: int) -> nn.Module:
    match node.layer:
        case layers.Conv(filters, kernel, stride, whitening=frozen):
            return nn.Conv2d(channels, filters, kernel, stride, padding=1, bias=False).requires_grad_(not frozen)
        case layers.BatchNorm():
            return nn.BatchNorm2d(channels)
        case layers.MaxPool():
            return nn.MaxPool2d(2)
        case layers.Activation():
            return nn.ReLU(inplace=True)
        case layers.Features():
            return nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())
        case layers.Dense(units):
            return nn.Linear(channels, units)
    return nn.Identity()


def design_of(side: int, width: int, batch_size: int) -> Design:
    config = baseline_config(side, 50_000) | {"width": width, "batch_size": batch_size}
    designer = Designer("auto", load_preset("auto")[0].fixed, layers.Shape(side, side, 3), CLASSES, 50_000)
    return designer.design(config | {"shift": 1 / 16, "horizontal_flip": True, "focus": True})


def plain_step_seconds(design: Design, samples: Samples, seconds: float) -> float:
    network = Plain(design.graph).to(samples.images.device)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3, momentum=0.9)
    images, steps, began = samples.images.permute(0, 3, 1, 2).contiguous() / 255, 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        rows = torch.randint(len(images), (design.recipe.batch_size,))
        optimizer.zero_grad()
        (loss := F.cross_entropy(network(images[rows]), samples.targets[rows])).backward()
        optimizer.step()
        steps += 1
    loss.item()  # waits for the device
    return (time.perf_counter() - began) / steps


def own_step_seconds(design: Design, samples: Samples, seconds: float) -> float:
    return train(design.graph, replace(design.recipe, seconds=seconds), samples).step_seconds


def print_rates(device: str, side: str) -> None:
    timed = plain_step_seconds if side == "plain" else own_step_seconds
    for design in (design_of(*case) for case in CASES):
        images = torch.randint(256, (1000, *design.graph.image), dtype=torch.uint8, device=device)
        samples = Samples(images, torch.arange(len(images), device=device) % CLASSES)
        timed(design, samples, WARM_UP_SECONDS)
        print(design.recipe.batch_size / timed(design, samples, SECONDS))


def main(device: str = "cpu", side: str | None = None) -> None:
    if side:
        return print_rates(device, side)

    def rates(side: str, environment: dict[str, str]) -> list[float]:
        return [float(rate) for rate in watched(__file__, device, side, environment=environment).output.split()]

    rounds = np.array([(rates("plain", {}), rates("own", ENVIRONMENT)) for _ in range(ROUNDS)])
    for case, (plain, own) in zip(CASES, rounds.T, strict=True):
        ratios = own / plain
        print(
            f"| {case[0]} | {design_of(*case).graph.parameters:,} | {case[2]} | {np.median(plain):,.0f} "
            f"| {np.median(own):,.0f} | {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}) |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
