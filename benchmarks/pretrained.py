"""Milliseconds for one image in the network that `fine_tune.py` trains: python benchmarks/pretrained.py DATA.npz

Timed as archfront times its own, on one thread of onnxruntime. The weights' values do not matter.
"""

import io
import sys
import timeit
from statistics import median

import numpy as np
import onnxruntime
import torch
from transformers import AutoModelForImageClassification

LEAST_SIDE = 64  # the script enlarges smaller images


def main(data: str) -> None:
    side = max(LEAST_SIDE, *np.load(data)["x_test"].shape[1:3])
    network, image = (
        AutoModelForImageClassification.from_pretrained("microsoft/resnet-18"),
        torch.rand(1, 3, side, side),
    )
    network.classifier[1] = torch.nn.Linear(network.classifier[1].in_features, 10)
    torch.onnx.export(network.eval(), (image,), content := io.BytesIO(), input_names=["image"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(content.getvalue(), options, providers=["CPUExecutionProvider"])
    print(1000 * median(timeit.repeat(lambda: session.run(None, {"image": image.numpy()}), number=1, repeat=50)))


if __name__ == "__main__":
    main(*sys.argv[1:])
