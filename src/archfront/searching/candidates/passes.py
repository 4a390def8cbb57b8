"""Which backbones a probe's time buys, at what size, and on how many images."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from archfront.model.design import Design
from archfront.networks.graph import Graph
from archfront.optimize import Config
from archfront.searching.context import Context
from archfront.training.recipe import Recipe

SIZES = 64, 96, 112, 128, 144, 160, 176, 192, 224, 288, 384
PRETRAINED_SIZE = 224  # up to which even small pictures gain from being enlarged
DEPTH_SIZE = 96  # with fewer pixels, a dearer or deeper backbone gains nothing
FAIR_SIZE = 128
# Pixels count for more than images, from so many on: in all, and of each class.
AMPLE_IMAGES, AMPLE_CLASS_IMAGES = 6000, 40
RIVAL_IMAGES, RIVAL_CLASS_IMAGES = 400, 2  # to tell backbones apart: at least, and of each class beyond those scored
RIDGE = 0.3
FEATURE_BYTES = 12  # a head holds three copies


def sizes_for(context: Context) -> list[int]:
    """The largest first."""
    largest = max(PRETRAINED_SIZE, math.sqrt(context.stored.height * context.stored.width))
    return [size for size in reversed(SIZES) if size <= largest]


@dataclass(frozen=True)
class Passes:
    context: Context

    @cached_property
    def names(self) -> list[str]:
        """The cheapest first."""
        return sorted(self.context.backbones, key=lambda name: self.context.setup.backbones[name].stages[-1].work)

    def rival(
        self, names: Sequence[str], screened: Container[str], seconds: float, most_images: int, overdraft: float
    ) -> Config | None:
        """Where the time does not buy all in full, each is tried on a part of the images, at a size it can have."""
        context, ample = self.context, min(self.ample_images, most_images)
        in_full = (self.single(name, PRETRAINED_SIZE, ample) for name in names)
        if sum(map(self.seconds, filter(None, in_full))) <= seconds:
            return None
        images = min(ample, max(RIVAL_IMAGES, context.costs.staged.scored + RIVAL_CLASS_IMAGES * context.classes))
        waiting = [name for name in names if name not in screened]
        seconds /= 1 + max(len(waiting) - 1, 0) * images / (ample + context.costs.test_images)  # for the losers
        rivals = [config for name in waiting for config in self.bought([name], seconds, ample, overdraft, FAIR_SIZE)]
        is_unopposed = len(rivals) == 1 and len(waiting) == len(names)
        return rivals[0] | {"images": images} if rivals and not is_unopposed else None

    def bought(
        self, names: Sequence[str], seconds: float, most_images: int, overdraft: float = 0, largest: int = SIZES[-1]
    ) -> list[Config]:
        """With their test. Of `names`, the more promising come first. The first may begin on `overdraft`."""
        images = min(self.ample_images, most_images)
        chosen: dict[str, tuple[Config, float]] = {}
        for name, size in self._ladder(names):
            if size <= largest and (config := self.single(name, size, images)):
                richer = chosen | {name: (config, self.seconds(config))}
                most = seconds + overdraft * (not chosen)
                chosen = richer if sum(cost for _, cost in richer.values()) <= most else chosen
        configs = [chosen[name][0] for name in names if name in chosen]
        spare = max(seconds - sum(cost for _, cost in chosen.values()), 0)
        more = images * spare / sum(self.seconds(config, tested=False) for config in configs) if configs else 0
        return [config | {"images": int(min(most_images, images + more))} for config in configs]

    def _ladder(self, names: Sequence[str]) -> Iterator[tuple[str, int]]:
        """From the step that gains most for its cost. Pixels for one good backbone beat a further one."""
        sizes, cheapest = sizes_for(self.context)[::-1], [name for name in names if name == self.names[0]]
        usual = [size for size in sizes if DEPTH_SIZE <= size <= PRETRAINED_SIZE]
        dearer = [name for name in names if name not in cheapest]
        yield from product(cheapest, (size for size in sizes if size <= FAIR_SIZE))
        yield from product(dearer[:1], [DEPTH_SIZE])
        yield from product(cheapest, (size for size in usual if size > FAIR_SIZE))
        yield from product(dearer, usual)
        yield from ((name, size) for size in sizes if size > PRETRAINED_SIZE for name in names)

    @cached_property
    def most_images(self) -> int:
        """That the heads have the memory for."""
        context = self.context
        features = sum(stage.width for name in self.names for stage in context.setup.backbones[name].stages)
        room = int(context.constraints.lone_memory / (FEATURE_BYTES * (features + 3 * context.classes)))
        return min(context.known_images, max(room, context.costs.staged.scored))

    @property
    def ample_images(self) -> int:
        wanted = max(AMPLE_IMAGES, AMPLE_CLASS_IMAGES * self.context.classes, self.context.costs.staged.scored)
        return min(self.most_images, wanted)

    def single(self, name: str, size: int, images: int) -> Config | None:
        """With every stage tapped. Under a limit, depth comes before pixels."""
        cuts = range(len(self.context.setup.backbones[name].stages), 0, -1)

        def allowed(size: int, cut: int) -> Config | None:
            config = self.config({name: (size, cut, cut)}, images)
            return config if self.excess(self.context.designer.graph(config)) <= 0 else None

        cut = next((cut for cut in cuts if allowed(min(size, DEPTH_SIZE), cut)), None)
        return allowed(size, cut) if cut else None

    def config(self, backbones: Mapping[str, tuple[int, int, int]], images: int) -> Config:
        keys = "size", "cut", "taps"
        own = {
            f"{name}:{key}": value for name, each in backbones.items() for key, value in zip(keys, each, strict=True)
        }
        balance = "balanced_error" in self.context.setup.objectives
        return own | {"images": images, "ridge": RIDGE, "balance": balance}

    def seconds(self, config: Config, tested: bool = True) -> float:
        graph, costs = self.context.designer.graph(config), self.context.costs
        return costs.pass_seconds(graph, config["images"], alone=True) + tested * costs.delivery_seconds(graph)

    def excess(self, graph: Graph) -> float:
        return self.context.constraints.excess(Design(graph, Recipe(batch_size=1)), alone=True)
