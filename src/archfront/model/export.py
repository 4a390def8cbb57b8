"""The ONNX file, checked against the model's own predictions."""

import numpy as np
import onnx

from archfront.data.pictures import Pixels, resized
from archfront.errors import InputError, SearchError
from archfront.model.in_onnxruntime import Session
from archfront.model.metadata import metadata
from archfront.model.novelty import NoveltyDiffers
from archfront.model.onnx_graph import onnx_file
from archfront.model.saved import SavedModel
from archfront.networks.graph import FLOAT_BYTES, Graph
from archfront.training.outcome import Exported, Outputs

TOLERANCE = 1e-4
NOVELTY_TOLERANCE = 0.03
CHECKED_IMAGES, CHECKED_MACS = 16, 1e10


def checked_images(graph: Graph, images: Pixels | None = None) -> Pixels:
    """Those that an export is tried on: fewer where each takes long."""
    if images is None:  # coarse noise, since pictures are mostly smooth
        images = np.random.default_rng(0).integers(
            256, size=(CHECKED_IMAGES, 6, 6, graph.image.channels), dtype=np.uint8
        )
    return np.array(resized(images[: int(np.clip(CHECKED_MACS / graph.macs, 2, CHECKED_IMAGES))], graph.image))


def checked_onnx(model: SavedModel, backbones: Exported, images: Pixels, expected: Outputs) -> tuple[bytes, Session]:
    """Without its metadata, and only if onnxruntime gives what is `expected`."""
    if model.graph.parameters * FLOAT_BYTES > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"{model.graph.parameters:,} parameters do not fit one ONNX file of 2 GiB: train a smaller network"
        )
    session = Session(content := onnx_file(model, backbones))
    found = Outputs(*session.outputs(images))
    difference = np.abs(found.probabilities - expected.probabilities).max()
    if not difference <= TOLERANCE * max(1, model.sharpness):
        raise SearchError(
            f"onnxruntime and the model differ by {difference:.2g} in a probability, so no ONNX file was written. "
            "The model itself is whole"
        )
    if model.novelty and not np.ptp(np.log(np.array([found.novelty, expected.novelty])), 0).max() <= NOVELTY_TOLERANCE:
        raise NoveltyDiffers("onnxruntime and the model differ in a novelty")
    return content, session


def trailer(model: SavedModel) -> bytes:
    """The metadata, to put after the rest of the file: protobuf reads two messages in a row as one."""
    onnx.helper.set_model_props(proto := onnx.ModelProto(), metadata(model))
    return proto.SerializeToString()
