"""The papers' smaller experiments, at a scale where trials converge on a laptop.

python benchmarks/papers.py SIGNS.npz OUT
"""

import json
import sys
from pathlib import Path

from search import measured_search
from watched import watched

from archfront.model.saved import SavedModel
from archfront.networks.files import PUBLISHED, read_network, shipped

WIDTH_DIVISOR = 8


def archfront(*arguments: object) -> str:
    return watched("-m", "archfront", *arguments).output


def report(name: str, model: Path) -> None:
    about = SavedModel.load(model).about
    print(
        f"{name}: {about['test_accuracy']:.2%}, {about['parameters']:,} parameters, {about['epochs']:.3g} epochs",
        flush=True,
    )


def blocks(signs: Path, out: Path) -> None:
    options = "--space", "blocks", "--trials", 16, "--epochs", 25, "--limit", "macs<=1M", "--no-flip"
    print("blocks on the digits:", json.dumps(measured_search(out / "blocks", "digits", *options)), flush=True)
    for name, greedy in {"top-10": [], "greedy": ["--greedy"]}.items():
        archfront("ensemble", out / "blocks", *greedy, "--out", out / name)
        print(f"{name} ensemble: {json.loads(archfront('evaluate', out / name, 'digits', '--json'))['accuracy']:.2%}")
    archfront("train", out / "blocks", "--data", signs, "--image-size", 16, "--epochs", 15, "--out", out / "moved")
    report("the best block, moved to the signs", out / "moved")


def table_3(out: Path) -> None:
    for name in (name for name in shipped(PUBLISHED) if name.startswith("table3")):
        file = read_network(name)
        file.config |= {
            key: value // WIDTH_DIVISOR
            for key, value in file.config.items()
            if key.startswith(("filters", "dense_size"))
        }
        file.recipe["batch_size"] = 32  # 100 would leave 12 updates an epoch
        (out / f"{name}.json").write_text(file.model_dump_json())
        archfront("train", out / f"{name}.json", "--data", "digits", "--epochs", 20, "--out", out / name)
        report(name, out / name)


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    blocks(Path(sys.argv[1]), Path(sys.argv[2]))
    table_3(Path(sys.argv[2]))
