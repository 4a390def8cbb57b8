"""Milliseconds for one image in the network that `fine_tune.py` trains: python benchmarks/pretrained.py DATA.npz

Timed as archfront times its own, on one thread of onnxruntime. The weights' values do not matter.
"""

import io
import sys

import numpy as np
import torch
from transformers import AutoModelForImageClassification

from archfront.model.in_onnxruntime import Session

MIN_SIDE = 64  # the script enlarges smaller images


def main(data: str) -> None:
    side = max(MIN_SIDE, *np.load(data)["x_test"].shape[1:3])
    image = torch.rand(1, 3, side, side)
    network = AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    network.classifier[1] = torch.nn.Linear(network.classifier[1].in_features, 10)
    torch.onnx.export(network.eval(), (image,), content := io.BytesIO(), input_names=["images"], dynamo=False)
    print(Session(content.getvalue()).latency(image.numpy()))


if __name__ == "__main__":
    main(*sys.argv[1:])
