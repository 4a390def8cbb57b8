"""Training images a second, beside the same network in plain fp32 PyTorch: python benchmarks/throughput.py [DEVICE]

The plain one has torch's own layers, channels first, SGD and no augmentation. Each side gets a process of its own.
"""

import os
import sys
import time
from dataclasses import replace
from statistics import median

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from watched import watched

from archfront.networks import layers
from archfront.networks.graph import Graph, Node
from archfront.searching.designs import Design, Task
from archfront.searching.presets import load_preset
from archfront.searching.scaling import sound_design
from archfront.searching.workers.process import ENVIRONMENT
from archfront.training.loop import Samples, train

CASES = [(32, 4, 64), (32, 16, 64), (32, 40, 256), (128, 16, 32)]  # side, width, batch size
CLASSES, SECONDS = 10, 3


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
    config = sound_design(side, 50_000) | {"width": width, "batch_size": batch_size}
    task = Task("auto", load_preset("auto").fixed, layers.Shape(side, side, 3), CLASSES, 50_000)
    return task.design(config | {"shift": 1 / 16, "horizontal_flip": True, "focus": True})


def plain_step_seconds(design: Design, samples: Samples) -> float:
    network = Plain(design.graph).to(samples.images.device)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3, momentum=0.9)
    images, steps = samples.images.permute(0, 3, 1, 2).contiguous() / 255, []
    while sum(steps) < SECONDS:
        began, rows = time.perf_counter(), torch.randint(len(images), (design.recipe.batch_size,))
        optimizer.zero_grad()
        (loss := F.cross_entropy(network(images[rows]), samples.targets[rows])).backward()
        optimizer.step()
        loss.item()
        steps.append(time.perf_counter() - began)
    return median(steps)


def own_step_seconds(design: Design, samples: Samples) -> float:
    train(design.graph, replace(design.recipe, seconds=0.5), samples)  # the other side's median leaves out its warm-up
    return train(design.graph, replace(design.recipe, seconds=SECONDS), samples).step_seconds


def main(device: str = "cpu", side: str | None = None) -> None:
    if side:
        for design in (design_of(*case) for case in CASES):
            images = torch.randint(256, (1000, *design.graph.image), dtype=torch.uint8, device=device)
            samples = Samples(images, torch.arange(len(images), device=device) % CLASSES)
            timed = plain_step_seconds if side == "plain" else own_step_seconds
            print(design.recipe.batch_size / timed(design, samples))
        return
    plain = map(float, watched(__file__, device, "plain").output.split())
    os.environ |= ENVIRONMENT
    own = map(float, watched(__file__, device, "own").output.split())
    for case, theirs, ours in zip(CASES, plain, own, strict=True):
        parameters = design_of(*case).graph.parameters
        print(f"| {case[0]} | {parameters:,} | {case[2]} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
