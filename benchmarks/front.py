"""The fronts that `photos.py` has left in OUT: their small end, their files in 8 bits, and the speed of `predict`."""

import argparse
import io
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import timm
import torch
from photo_sets import SETS
from PIL import Image
from watched import watched

import archfront
from archfront.model.in_onnxruntime import Session
from archfront.runs.run import Run

SMALL_BYTES = 300_000
YARDSTICK, YARDSTICK_SIDE = "mobilenetv3_large_100", 160
PREDICTED_PHOTOS, ROUNDS = 2000, 5

Timer = Callable[[], float]


def whole_error(facts: dict) -> float:
    return 1 - (facts["test_with_copies"] or facts["test"])["accuracy"]


def timed_session(network: torch.nn.Module, side: int) -> Timer:
    """As archfront times its own. The weights' values do not matter."""
    image = torch.rand(1, 3, side, side)
    torch.onnx.export(network.eval(), (image,), content := io.BytesIO(), input_names=["images"], dynamo=False)
    return partial(Session(content.getvalue()).latency, image.numpy())


def small_end(run: Run, yardstick: Timer) -> dict[str, object]:
    """The members are timed anew, in turns with the yardstick."""
    members = run.members
    quick = [number for number, facts in members.items() if facts["latency"] < 2 * yardstick()]
    shares = {}
    for number in quick:
        own = Session((run.trial_folder(number) / "model.onnx").read_bytes())
        pixels = np.zeros([1, *members[number]["input"]], np.uint8)
        shares[number] = median(own.latency(pixels) / yardstick() for _ in range(ROUNDS))

    def best(numbers: list[int]) -> dict[str, object]:
        number = max(numbers, key=lambda number: members[number]["validation_accuracy"], default=None)
        return (
            {}
            if number is None
            else {
                "error": round(whole_error(members[number]), 4),
                "size": members[number]["size"],
                "latency_share": round(shares[number], 2),
            }
        )

    latencies = [facts["latency"] for facts in members.values()]
    return {
        "members": len(members),
        "latency_range": round(max(latencies) / min(latencies), 1),
        "under_300kB": best([number for number in quick if members[number]["size"] <= SMALL_BYTES]),
        "half_latency": best([number for number, share in shares.items() if share <= 0.5]),
    }


def int8(run: Run, number: int, test: Path) -> dict[str, object]:
    """A member in floats beside its `export --int8`, or one in 8 bits beside its parent."""
    trial, paths = run.trials[number], sorted(test.glob("*/*"))
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source = run.trial_folder(trial.parents[0] if trial.role == "int8" else number)
        watched("-m", "archfront", "export", source, "--out", files[0])
        seconds = watched("-m", "archfront", "export", run.path, "--trial", number, "--int8", "--out", files[1]).seconds
        errors = [
            np.mean(archfront.load(file).predict(paths) != [path.parent.name for path in paths]) for file in files
        ]
        share = files[1].stat().st_size / files[0].stat().st_size
    return {
        "trial": number,
        "bytes_share": round(share, 3),
        "errors": np.round(errors, 4).tolist(),
        "seconds": round(seconds, 1),
    }


def bare_seconds(file: Path, paths: list[Path], exact: bool) -> float:
    """Pillow and onnxruntime on two threads, once all is imported. Unless `exact`, straight to the last size."""
    began, session = time.monotonic(), Session(file.read_bytes()).inner
    preparation = json.loads(session.get_modelmeta().custom_metadata_map["preparation"])
    sizes = preparation["resize"][0 if exact else -1 :]

    def label(path: Path) -> int:
        (image := Image.open(path)).draft(None, sizes[0])
        image = image.convert(preparation["mode"])
        for size in sizes:
            image = image.resize(size, Image.Resampling.BILINEAR)
        return session.run(None, {"images": np.atleast_3d(image)[None]})[0].argmax()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(label, paths))
    return time.monotonic() - began


def predicting(run: Run, number: int, photos: Path) -> dict[str, object]:
    paths, command = sorted(photos.glob("*/*/*")), ("-m", "archfront", "predict", run.path, "--trial", number)
    one = median(watched(*command, paths[0]).seconds for _ in range(ROUNDS))
    with tempfile.TemporaryDirectory() as folder:
        picked = (paths[at % len(paths)] for at in range(PREDICTED_PHOTOS))
        copies = [shutil.copy(path, Path(folder, f"{at}{path.suffix}")) for at, path in enumerate(picked)]
        exact, direct = (bare_seconds(run.trial_folder(number) / "model.onnx", copies, each) for each in (True, False))
        own = watched(*command, folder).seconds
    figures = {"one_image": one, "seconds": own, "share_of_exact": exact / own, "share_of_direct": direct / own}
    return {name: round(value, 2) for name, value in figures.items()}


def measured(part: str, run: Run, photos: Path, yardstick: Timer) -> object:
    tuned, students = (
        [trial.number for trial in run.front if trial.kind == kind] for kind in ("fine_tune", "quantise")
    )
    if part == "small":
        return small_end(run, yardstick)
    if part == "predict":
        return predicting(run, students[0], photos)
    numbers = [run.model["trial"]] if part == "int8-best" else tuned[:1] + students[:1]
    return [int8(run, number, photos / "test") for number in numbers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument(
        "--parts", nargs="+", default=["small", "int8", "predict"], help="also int8-best, which is slow"
    )
    args = parser.parse_args()
    yardstick = timed_session(timm.create_model(YARDSTICK, num_classes=10), YARDSTICK_SIDE)
    for name in args.sets:
        for part in args.parts:
            run = Run(args.out / f"archfront-{name}-0-300")
            print(name, part, json.dumps(measured(part, run, args.photos / name, yardstick)), flush=True)


if __name__ == "__main__":
    main()
