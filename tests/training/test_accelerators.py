"""torch's `meta` device stands in for an accelerator. It has no values, so waiting for one is an error."""

import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from backbones import backbone
from configs import random_config
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from archfront.model.design import Designer
from archfront.networks.layers import Shape
from archfront.networks.pretrained import Pretrained
from archfront.searching.candidates.baseline import baseline_config
from archfront.searching.candidates.fine_tune import fine_tune_config
from archfront.searching.presets import load_preset
from archfront.task import task_of
from archfront.training import devices, loop, proof
from archfront.training.backbones import described
from archfront.training.network import Network
from archfront.training.outcome import Teacher
from archfront.training.sampling import Sampler

IMAGES, CLASSES, SHAPE = 8, 3, Shape(32, 32, 3)
AUGMENTED = {"shift": 0.1, "cutout": 0.2, "warp": 0.3, "lighting": 0.5, "horizontal_flip": True, "focus": True}
PAPERS_OPTIMIZERS = "momentum", "SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam"


class Stepped(Exception):
    pass


class Operations(TorchDispatchMode):
    """While `watching`, it notes those that mix devices, and those that pool or normalise channels-last maps."""

    def __init__(self):
        super().__init__()
        self.watching, self.strays, self.channels_last = False, [], []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if function is torch.ops.aten.convolution.default:  # as real devices do, it follows its weights
            result = result.contiguous(memory_format=torch.channels_last)
        tensors = [each for each in tree_leaves([arguments, options, result]) if torch.is_tensor(each) and each.ndim]
        if self.watching and any(each.is_meta for each in tensors) and not all(each.is_meta for each in tensors):
            self.strays.append(str(function))
        if self.watching and ("pool" in str(function) or "batch_norm" in str(function)) and "backward" in str(function):
            self.channels_last += [str(function)] * (not arguments[1].is_contiguous())
        return result


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    """With the folder that has their weights."""
    folder, found = tmp_path_factory.mktemp("backbones"), {}
    for name in ("test_efficientnet", "test_resnet", "test_vit"):
        about = Pretrained(name, "mit", name, name.encode().hex(), (0.5,) * 3, (0.5,) * 3)
        file = backbone(folder / name, name) / "model.safetensors"
        found[name] = described(about, file, "cpu", torch.float32)[0]
        file.rename(folder / found[name].layer(SHAPE, 1, 1).file)
    return folder, found


@pytest.fixture
def step(backbones, monkeypatch):
    """Two of them, since the first sets the optimiser up. The first weights and each epoch's order may wait."""
    monkeypatch.chdir(backbones[0])
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # neither knows this device
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_, **__: None)
    monkeypatch.setattr(loop, "initialize", lambda *_: None)
    monkeypatch.setattr(Sampler, "_epoch", lambda _: torch.arange(IMAGES, device="meta"))

    def step(family, config, several=False, teacher=None):
        targets = np.zeros((IMAGES, CLASSES), bool) if several else np.zeros(IMAGES, np.int64)
        fixed = load_preset("auto")[0].fixed if family == "auto" else {}
        designer = Designer(family, fixed, SHAPE, CLASSES, IMAGES, backbones[1], task_of(targets))
        graph, recipe = designer.design(config)
        samples = torch.zeros(IMAGES, *graph.image, dtype=torch.uint8), torch.from_numpy(targets)

        def stepped(_):
            if operations.watching:
                raise Stepped
            operations.watching = True

        with Operations() as operations, pytest.raises(Stepped):
            samples, recipe = loop.Samples(*(part.to("meta") for part in samples)), replace(recipe, epochs=100)
            monkeypatch.setattr(Network, "weights", lambda _: {})  # a teacher's are chosen from them, beforehand
            monkeypatch.setattr(Network, "load_weights", lambda *_: None)
            loop.train(graph, recipe, samples, on_step=stepped, teacher=teacher)
        assert not operations.strays
        return operations

    return step


@pytest.mark.parametrize("several", [False, True])
def test_a_step_from_scratch_stays_on_its_device(step, several):
    step("auto", baseline_config(32, IMAGES) | {"width": 4} | AUGMENTED, several)


@pytest.mark.parametrize(("seed", "optimizer"), [*enumerate(PAPERS_OPTIMIZERS)])
def test_so_does_a_step_of_the_papers(step, seed, optimizer):
    family = ("skippy", "blocks", "skippy", "resnet")[seed % 4]
    step(family, random_config(family, seed, optimizer=optimizer))


@pytest.mark.parametrize("name", ["test_efficientnet", "test_vit"])
@pytest.mark.parametrize("is_student", [False, True])
def test_so_does_a_step_of_a_fine_tune_or_a_student(step, backbones, name, is_student):
    config = fine_tune_config(backbones[1][name], 32, 3) | {"distillation": 0.5 * is_student}
    step("auto", config, teacher=Teacher({}, np.full((IMAGES, CLASSES), 1 / CLASSES, np.float32)))


def test_so_do_a_probe_and_a_combination(step, backbones):
    probe = {"ridge": 1} | {f"test_vit:{key}": value for key, value in {"size": 32, "cut": 2, "taps": 2}.items()}
    members = [probe, fine_tune_config(backbones[1]["test_resnet"], 32, 2)]
    designer = Designer("auto", {}, SHAPE, CLASSES, IMAGES, backbones[1])
    for graph in map(designer.graph, [probe, *({"members": members, "join": join} for join in ("add", "vote"))]):
        network, images = Network(graph).on("meta").eval(), torch.zeros(2, *graph.image, dtype=torch.uint8)
        images = images.to("meta")
        with Operations() as operations:
            operations.watching = True
            assert network.predicted(images)[0].shape == (2, CLASSES)
        assert not operations.strays


def test_a_mac_s_gpu_never_pools_or_normalises_channels_last(step, backbones, monkeypatch):
    configs = baseline_config(32, IMAGES) | {"width": 4}, fine_tune_config(backbones[1]["test_resnet"], 32, 3)
    configs = configs[0], configs[1] | {"held_stages": 0}
    assert all(step("auto", config).channels_last for config in configs)
    for module in ("network", "modules"):
        monkeypatch.setattr(f"archfront.training.{module}.CHANNELS_FIRST_DEVICES", {"meta"})
    assert not any(step("auto", config).channels_last for config in configs)


class Faulty(TorchDispatchMode):
    """The first backward pass goes through `fault`, as a device's would."""

    def __init__(self, name, fault):
        super().__init__()
        self.name, self.fault, self.passes = name, fault, 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.passes += "nll_loss_backward" in str(function)
        if self.name in str(function) and self.passes == 1:
            arguments = (arguments[0], self.fault(arguments[1]), *arguments[2:])
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("fault", [lambda x: x.flatten().roll(1).view(x.shape), lambda x: x * torch.nan])
def test_wrong_gradients_fail_the_proof(fault):
    with Faulty("batch_norm_backward", fault), pytest.raises(ArithmeticError, match="gradients differ"):
        proof.prove("cpu")


def test_a_gpu_s_rounding_passes_the_proof():
    """bfloat16 has three bits fewer than TensorFloat-32."""

    class Rounding(Faulty):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            self.passes += "aten.randint" in str(function)
            if "convolution" in str(function) and self.passes == 1:
                arguments = [each.bfloat16().float() if torch.is_tensor(each) else each for each in arguments]
            return function(*arguments, **(options or {}))

    with Rounding(None, None) as rounding:
        proof.prove("cpu")
    assert rounding.passes == 2


@pytest.mark.cuda
def test_this_gpu_passes_the_proof():
    proof.prove(devices.find_devices("cuda")[0])
