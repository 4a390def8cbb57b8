"""`Novelty`'s computation, as ONNX operators."""

from collections.abc import Callable, Iterator

import numpy as np
from onnx import TensorProto

from archfront.model.contrast import Axis
from archfront.model.novelty import FLOORS, SIGNS, Novelty
from archfront.networks.layers import Shape
from archfront.task import Task

Operator = Callable[..., str]  # adds one to the graph, and gives the name of its output
ROWS = np.array([1], np.int64)  # the axis along which they run


def log_novelty(op: Operator, novelty: Novelty, features: str, image: Shape, task: Task) -> str:
    """It also reads the graph's `images` and `probabilities`."""
    steps, centres = (op("Cast", array, to=TensorProto.FLOAT) for array in (novelty.axes, novelty.centres))
    standard, axes = op("Mul", op("Sub", features, novelty.mean), novelty.scale), op("Mul", steps, novelty.step)
    whitened = op("Mul", along := op("MatMul", standard, axes), novelty.whitening)
    lengths = op("ReduceSumSquare", centres, ROWS, keepdims=0)
    to_centres = op("Gemm", whitened, centres, lengths, alpha=-2.0, transB=1)
    nearest = op("Add", op("ReduceSumSquare", whitened, ROWS), op("ReduceMin", to_centres, ROWS))
    aside = op("ReduceSumSquare", op("Gemm", along, axes, standard, alpha=-1.0, transB=1), ROWS)
    squares, counts = zip(*_contrasts(op, image), strict=True)
    if task.several:
        confidence = op("ReduceProd", op("Max", "probabilities", op("Sub", 1.0, "probabilities")), ROWS)
    else:
        confidence = op("ReduceMax", "probabilities", ROWS)
    terms = op("Concat", nearest, aside, confidence, *squares, axis=1)
    logarithms = op("Log", op("Add", op("Mul", terms, SIGNS / [1, 1, 1, *counts]), FLOORS))
    return op("ReduceMax", op("Gemm", logarithms, novelty.powers, novelty.offsets), ROWS, keepdims=0)


def _contrasts(op: Operator, image: Shape) -> Iterator[tuple[str, int]]:
    """Each as a sum of squares, with the number of its terms."""
    rows, columns, middle = Axis.of(image.height), Axis.of(image.width), image.channels // 2
    ranges = (0, 0, middle), (rows.end, columns.end, middle + 1), (1, 2, 3), (rows.step, columns.step, 1)
    sample = op("Cast", op("Slice", "images", *np.array(ranges, np.int64)), to=TensorProto.FLOAT)
    pixels = op("Reshape", sample, np.array([-1, *rows[1:], *columns[1:]], np.int64))
    blocks = op("ReduceMean", pixels, np.array([2, 4], np.int64))
    whole, count = op("ReduceMean", blocks, np.array([1, 3], np.int64)), rows.blocks * columns.blocks
    for x, mean, terms in (pixels, blocks, count * rows.length * columns.length), (blocks, whole, count):
        yield op("ReduceSumSquare", op("Flatten", op("Sub", x, mean)), ROWS), terms
