"""A saved model as a torch module."""

import numpy as np
import torch
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.errors import InputError
from archfront.model.model import Model
from archfront.model.saved import SavedModel
from archfront.training.network import Network


class TorchModel(Model):
    """`module` takes N x C x H x W floats from 0 to 1."""

    saved: SavedModel

    def __init__(self, saved: SavedModel, device: str = "cpu") -> None:
        super().__init__(saved.classes, saved.format, saved.graph.image, saved)
        try:
            self.module = Network(saved.graph, saved.frozen_in).eval()
            self.module.load_weights(saved.weights)
        except RuntimeError:
            raise InputError(
                "the model is damaged (the weights do not fit the graph): restore it from a copy"
            ) from None
        self.module.to(device)

    def probabilities(self, pixels: Pixels) -> NDArray[np.float32]:
        return self.module.probabilities(torch.from_numpy(pixels)).cpu().numpy()
