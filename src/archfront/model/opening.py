"""From a path to a model that predicts. torch and onnx are slow to import, and most paths need neither."""

from pathlib import Path

from archfront.errors import InputError
from archfront.model.model import Model
from archfront.model.saved import SavedModel

MAX_ONNX_BYTES = 2**31  # protobuf's own limit


def in_onnxruntime(path: Path) -> Model:
    """Of an ONNX file, a model folder, or a run."""
    from archfront.model.in_onnxruntime import OnnxModel

    if not path.is_file():
        saved = SavedModel.load(path)
        return OnnxModel(saved.int8 or saved.stored_onnx() or float_onnx(saved), saved)
    try:
        if path.stat().st_size >= MAX_ONNX_BYTES:
            raise ValueError
        return OnnxModel(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # onnxruntime's errors have no common base
        raise InputError(
            f"{path} is not a whole ONNX file of archfront's: give one that `archfront export` wrote, or a run's folder"
        ) from None


def in_torch(path: Path, device: str) -> Model:
    """Where it can be. An ONNX file and an 8-bit model run in onnxruntime, on the processor."""
    if not path.is_file() and not (saved := SavedModel.load(path)).int8:
        from archfront.model.in_torch import TorchModel

        return TorchModel(saved, device)
    if str(device) != "cpu":
        raise InputError("an ONNX or 8-bit model runs on the processor: leave out `device`")
    return in_onnxruntime(path)


def float_onnx(saved: SavedModel, checked: bool = False) -> bytes:
    """Made anew, without metadata. Only torch can check it, or export a backbone."""
    if not (checked or saved.graph.backbones):
        from archfront.model.onnx_graph import onnx_file

        return onnx_file(saved)
    from archfront.model.export import checked_images, checked_onnx
    from archfront.model.in_torch import TorchModel

    model, images = TorchModel(saved), checked_images(saved.graph)
    return checked_onnx(saved, model.module.exported_backbones(), images, model.outputs(images))[0]
