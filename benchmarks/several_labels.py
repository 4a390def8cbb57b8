"""Several labels on the coffee leaves, beside the MobileNetV3 script with binary cross-entropy. Prints 1 - macro F1.

LEAVES is `classification/dataset` in a clone of github.com/esgario/lara2018. Leaves whose id divides by 3 are the test.
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import numpy as np
from search import measured_search
from sklearn.metrics import f1_score
from watched import watched

STRESSES = "miner", "rust", "phoma", "cercospora"
CHANGES = {
    "int(y.max()) + 1": "y.shape[1]",
    "F.cross_entropy(": "F.binary_cross_entropy_with_logits(",
    "y[picked], label_smoothing=0.1": "y[picked].float()",
    ".argmax(1)": ".gt(0)",
    "protocol.print_score(": "(lambda predicted, truth, **facts: print(predicted.astype(int).tolist()))(",
}


def script_error(rows: list[dict[str, str]], yardsticks: Path, out: Path, seconds: int) -> float:
    sys.path.append(str(yardsticks))
    from prepare import decode

    arrays = {}
    for split in ("train", "test"):
        own = [row for row in rows if row["split"] == split]
        arrays[f"x_{split}"] = np.stack([decode(Path(row["path"]).read_bytes(), 224, "RGB") for row in own])
        arrays[f"y_{split}"] = np.array([[int(row[name]) for name in STRESSES] for row in own])
    np.savez(out / "leaves.npz", **arrays)
    text = (yardsticks / "fine_tune.py").read_text()
    for old, new in CHANGES.items():
        assert old in text
        text = text.replace(old, new)
    (script := out / "fine_tune.py").write_text(text)
    options = "--seconds", seconds, "--model", "timm/mobilenetv3_large_100.ra_in1k", "--size", 160
    result = watched(script, out / "leaves.npz", *options, environment={"PYTHONPATH": str(yardsticks)})
    return 1 - f1_score(arrays["y_test"], json.loads(result.output.splitlines()[-1]), average="macro")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "leaves", "out"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--methods", nargs="+", choices=["archfront", "script"], default=["archfront", "script"])
    parser.add_argument("--seconds", type=int, default=300)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rows = [
        {"path": f"{args.leaves}/leaf/{row['id']}.jpg", "split": "train" if int(row["id"]) % 3 else "test"}
        | {name: row[name] for name in STRESSES}
        for row in csv.DictReader((args.leaves / "dataset.csv").read_text().splitlines())
    ]
    if "script" in args.methods:
        error = script_error(rows, args.shared / "yardsticks", args.out, args.seconds)
        print(json.dumps({"script": error}), flush=True)
    if "archfront" in args.methods:
        with (args.out / "leaves.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        found = measured_search(args.out / "run", args.out / "leaves.csv", "--budget", f"{args.seconds}s")
        print(json.dumps({"archfront": found["balanced_error"]} | found))


if __name__ == "__main__":
    main()
