"""Backbones for the tests."""

import json

import numpy as np
import onnxruntime
import safetensors.torch
import timm
import torch

import archfront


def backbone(folder, architecture):
    """As timm saves one, with random weights."""
    torch.manual_seed(0)
    folder.mkdir()
    safetensors.torch.save_file(timm.create_model(architecture).state_dict(), folder / "model.safetensors")
    about = {"mean": [0.5] * 3, "std": [0.25] * 3, "license": "mit"}
    (folder / "config.json").write_text(json.dumps({"architecture": architecture, "pretrained_cfg": about}))
    return folder


def agrees_with_its_export(run, images):
    model = archfront.load(run)
    pixels = np.stack([model.pixels(image) for image in images])
    exported = onnxruntime.InferenceSession(run.path / "model.onnx").run(None, {"images": pixels})[0]
    return np.allclose(exported, model.predict_proba(images), atol=1e-4)
