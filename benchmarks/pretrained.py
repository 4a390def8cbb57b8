"""Milliseconds for one image in the network that `fine_tune.py` trains: python benchmarks/pretrained.py DATA.npz

Timed as archfront times its own, on one thread of onnxruntime. The weights' values do not matter.
"""

import sys

import numpy as np
import torch
from front import timed_session
from transformers import AutoModelForImageClassification

MIN_SIDE = 64  # the script enlarges smaller images


def main(data: str) -> None:
    side = max(MIN_SIDE, *np.load(data)["x_test"].shape[1:3])
    network = AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    network.classifier[1] = torch.nn.Linear(network.classifier[1].in_features, 10)
    print(timed_session(network, side)())


if __name__ == "__main__":
    main(*sys.argv[1:])
