"""A saved model as a torch module."""

import numpy as np
import torch
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.errors import InputError
from archfront.model.model import Model
from archfront.model.novelty import Novelty
from archfront.model.saved import SavedModel
from archfront.training.attribution import class_activations
from archfront.training.network import Network
from archfront.training.outcome import Outputs


class TorchModel(Model):
    """`module` takes N x C x H x W floats from 0 to 1."""

    saved: SavedModel

    def __init__(self, saved: SavedModel, device: str = "cpu") -> None:
        super().__init__(saved.classes, saved.format, saved.graph.image, saved.graph.task, saved.thresholds, saved)
        try:
            self.module = Network(saved.graph, saved.frozen_in).eval()
            self.module.load_weights(saved.weights)
        except RuntimeError:
            raise InputError(
                "the model is damaged (the weights do not fit the graph): restore it from a copy"
            ) from None
        self.module.on(device)
        self.module.sharpness = saved.sharpness
        self._novelty = Novelty(**saved.novelty) if saved.novelty else None

    @property
    def has_novelty(self) -> bool:
        return self._novelty is not None

    def outputs(self, pixels: Pixels) -> Outputs:
        self.module.eval()  # the caller may have trained it since
        parts = []
        for batch in np.split(pixels, range(size := self.module.batch_images, len(pixels), size)):
            probabilities, embeddings = self.module.predicted(torch.tensor(batch))
            parts.append(self.with_novelty(batch, embeddings, probabilities.cpu().numpy()))
        return Outputs.joined(parts)

    def with_novelty(self, pixels: Pixels, embeddings: torch.Tensor, probabilities: NDArray[np.float32]) -> Outputs:
        confidences = self.task.confidences(probabilities)
        return Outputs(probabilities, self._novelty and self._novelty(pixels, embeddings.cpu().numpy(), confidences))

    def evidence(self, pixels: Pixels, target: int) -> NDArray[np.float32]:
        return class_activations(self.module, torch.tensor(pixels), target).cpu().numpy()
