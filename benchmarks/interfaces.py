"""Seconds for each job through the command line and through Python, on generated photos with several labels.

Trainings have a fixed length of 2,000 images, so what is timed is all the rest. Python's imports are done beforehand.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import polars as pl
import torchvision
from PIL import Image
from watched import watched

import archfront

LABELS = np.array(["red", "green", "blue"])
TRAINED_IMAGES = 2000


def photos(folder: Path, count: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for number in range(count):
        has, coarse = rng.random(3) < 0.4, rng.integers(160, size=(8, 8, 3))
        (path := folder / ("plain", "tinted")[int(has.any())] / f"{rng.bytes(8).hex()}.jpg").parent.mkdir(exist_ok=True)
        Image.fromarray(np.uint8(coarse + 60 * has)).resize((128, 96), Image.Resampling.BICUBIC).save(path)
        rows.append({"path": str(path), "labels": "|".join(LABELS[has]), "is_new": number % 6 == 0})
    return pd.DataFrame(rows)


def timed(job: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.monotonic()
    job(*arguments, **options)
    return time.monotonic() - started


def rows(out: Path, count: int) -> Iterator[tuple[str, float | None, float]]:
    (folder := out / "photos").mkdir(parents=True)
    frame, epochs = photos(folder, count), TRAINED_IMAGES / count
    frame[~frame.pop("is_new")].to_csv(old := out / "old.csv", index=False)
    frame.to_csv(new := out / "new.csv", index=False)
    some, quiet, short = frame.path[:8].tolist(), {"progress": False}, {"trials": 1, "epochs": epochs}

    def command(*arguments: object) -> float:
        return watched("-m", "archfront", *arguments).seconds

    def both(name: str, job: str, *arguments: object, **options: object) -> tuple[str, float, float]:
        """Each writes to a place of its own."""
        flags = [part for key, value in options.items() for part in (f"--{key.removesuffix('_run')}", value)]
        writes = job in ("search", "train", "export", "explain", "report")
        words = [word for each in arguments for word in (each if isinstance(each, list) else [each])]
        seconds = command(job, *words, *flags, *["--out", out / f"{name} by command"] * writes)
        options |= {"out": out / name} if writes else {}
        options |= quiet if job in ("inspect", "search", "train", "evaluate", "export") else {}
        return name, seconds, timed(getattr(archfront, job), *arguments, **options)

    yield both("inspect", "inspect", new)
    hub = datasets.Dataset.from_dict({"image": [Path(p).read_bytes() for p in frame.path], "labels": [*frame.labels]})
    tables = {"pandas": frame, "Polars": pl.from_pandas(frame), "Dataset": hub.cast_column("image", datasets.Image())}
    for name, data in (tables | {"ImageFolder": torchvision.datasets.ImageFolder(folder)}).items():
        yield f"inspect {name}", None, timed(archfront.inspect, data, **quiet)
    yield both("search", "search", old, **short)
    yield both("update", "search", new, from_run=out / "search", **short)
    yield both("train", "train", run := out / "update", epochs=epochs)
    yield both("evaluate", "evaluate", run, new)
    yield both("predict", "predict", run, folder)
    yield both("explain", "explain", run, some)
    for job in ("export", "audit", "report"):
        yield both(job, job, run)
    classifier = archfront.ImageClassifier(**short)
    yield "fit", None, timed(classifier.fit, frame.path, frame.labels.str.get_dummies())
    yield "estimator's predict", None, timed(classifier.predict, frame.path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=lambda text: Path(text).absolute())
    parser.add_argument("--counts", nargs="+", type=int, default=[200, 20_000])
    args = parser.parse_args()
    print("| Images | Job | Command | Python |\n|---|---|---|---|")
    for count in args.counts:
        for name, by_command, in_python in rows(args.out / str(count), count):
            print(f"| {count:,} | {name} | {f'{by_command:.1f}' if by_command else ''} | {in_python:.1f} |", flush=True)


if __name__ == "__main__":
    main()
