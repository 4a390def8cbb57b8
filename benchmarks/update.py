"""A one-minute update beside a new five-minute search, on photos with a fifth more images and one new class.

PHOTOS is as for photos.py. The earlier run lacks every sixth image and the last class. What OUT has is not run again.
"""

import argparse
import json
import shutil
from pathlib import Path

from photo_sets import SETS
from search import measured_search

from archfront.runs.run import Run


def earlier_data(photos: Path, folder: Path) -> Path:
    for side in () if folder.exists() else ("train", "test"):
        for source in sorted((photos / side).iterdir())[:-1]:
            left_out = {path.name for path in sorted(source.iterdir())[::6]}
            shutil.copytree(source, folder / side / source.name, ignore=lambda *_, names=left_out: names)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--steps", nargs="+", default=["earlier", "update", "new"])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.sets:
        photos, out = args.photos / name, args.out / name
        steps = {
            "earlier": (earlier_data(photos, out / "data"), "--budget", "5m"),
            "update": (photos, "--from", out / "earlier", "--budget", "1m"),
            "new": (photos, "--budget", "5m"),
        }
        for step in args.steps:
            if not (result := out / f"{step}.json").exists():
                shutil.rmtree(out / step, ignore_errors=True)
                found = measured_search(out / step, *steps[step], "--seed", args.seed, "--device", "cpu")
                comparison = Run(out / step).comparison
                result.write_text(json.dumps(found | {"comparison": comparison and comparison.in_words}))
            print(name, step, result.read_text(), flush=True)


if __name__ == "__main__":
    main()
