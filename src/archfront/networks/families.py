"""Each family of networks: the settings that it takes, and its builder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, create_model

from archfront.networks import skippy
from archfront.networks.auto import build_auto
from archfront.networks.blocks import Branch, Join, build_blocks
from archfront.networks.graph import Graph
from archfront.networks.layers import ActivationName, Shape
from archfront.networks.resnet import build_resnet
from archfront.networks.skips import Merge

FamilyName = Literal["auto", "skippy", "blocks", "resnet"]
Size = Annotated[int, Field(ge=1, le=10**6)]
Stages = Annotated[int, Field(ge=1, le=12)]
Repeats = Annotated[int, Field(ge=1, le=200)]


class Normalised(BaseModel):
    featurewise_center: bool = False
    samplewise_center: bool = False
    pixelwise_center: bool = False
    featurewise_std_normalization: bool = False
    samplewise_std_normalization: bool = False
    zca_whitening: bool = False
    zca_epsilon: PositiveFloat = 1e-6


class SkippyWhole(Normalised):
    activation: ActivationName
    activ_dense: Literal["softmax"] = "softmax"
    global_pooling: bool
    max_pooling: bool
    merge: Merge = "concat"
    max_width_ratio: PositiveInt = 1
    prune: bool = False
    skip_dropout: bool = True
    merge_after_activation: bool = False  # Skippy2


def _numbered(name: str, count: int, kind: Any) -> dict[str, Any]:
    return {f"{name}_{index}": (kind, ...) for index in range(count)}


Skippy = create_model(
    "Skippy",
    __base__=SkippyWhole,
    **_numbered("stack", skippy.STACKS, Annotated[int, Field(ge=0, le=200)]),
    **_numbered("s", skippy.STACKS, Size),
    **_numbered("filters", 2 * skippy.STACKS, Size),
    **_numbered("k", 2 * skippy.STACKS, Size),
    **_numbered("dropout", 1 + skippy.STACKS + skippy.DENSE_LAYERS, Annotated[float, Field(ge=0, lt=1)]),
    **_numbered("skstart", skippy.CHAINS, NonNegativeInt),
    **_numbered("skstep", skippy.CHAINS, NonNegativeInt),
    **_numbered("dense_size", skippy.DENSE_LAYERS, NonNegativeInt),
)


class Staged(Normalised):
    stages: Stages = 3
    repeats: Repeats
    width: Size


class Blocks(Staged):
    branch_0: Branch
    branch_1: Branch | Literal["none"] = "none"
    branch_2: Branch | Literal["none"] = "none"
    branch_3: Branch | Literal["none"] = "none"
    join: Join


class Auto(BaseModel):
    standardize: bool
    enlarge: Annotated[float, Field(ge=1, le=8)] = 1
    stacks: Stages
    first_stack: bool = True  # without it, the stem stands for the first stack
    depth: Repeats
    width: Size
    growth: Annotated[float, Field(gt=0, le=10)]
    reduction: Literal["max_pool", "stride"]
    body: Literal["plain", "residual", "block"]
    block: Literal["cifar10", "cifar100", "svhn", "fer2013"] = "cifar10"
    skip_start: NonNegativeInt = 1
    skip_step: NonNegativeInt
    merge: Merge = "add"
    max_width_ratio: PositiveInt = 1
    activation: ActivationName
    pooling: Literal["mean", "max", "flatten"]


class Family(NamedTuple):
    settings: type[BaseModel]
    builder: Callable[[Mapping[str, Any], Shape, int], Graph]
    # The settings that change a network only while another has one of some values.
    conditions: Mapping[str, tuple[str, Sequence[Any]]] = {}


AUTO_CONDITIONS = {
    "block": ("body", ["block"]),
    **dict.fromkeys(["skip_start", "merge", "max_width_ratio"], ("skip_step", range(2, 100))),
}
FAMILIES = {
    "auto": Family(Auto, build_auto, AUTO_CONDITIONS),
    "skippy": Family(Skippy, skippy.build_skippy),
    "blocks": Family(Blocks, build_blocks),
    "resnet": Family(Staged, build_resnet),
}


def build(family: str, config: Mapping[str, Any], image: Shape, classes: int) -> Graph:
    """A configuration also says how to train, so names that the family does not know are passed over."""
    settings, builder, _ = FAMILIES[family]
    return builder(vars(settings.model_validate(config)), image, classes)
