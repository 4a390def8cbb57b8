"""Calibration, unknown pictures, the audit and heat maps, beside their usual peers. Prints a table for each.

PHOTOS holds a folder for each set, as `photo_sets.py` lays it out. Each set is searched twice: as it is, and spoiled,
with two classes left out and 3% of the labels swapped. Searches and results stay in OUT and are not made again.
The audit's peer needs cleanlab.
"""

import argparse
import io
import json
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pyarrow.parquet
from PIL import Image
from scipy.special import logsumexp
from search import measured_search
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import archfront
from archfront.model.calibration import reliability
from archfront.model.export import checked_images
from archfront.model.in_onnxruntime import Session
from archfront.model.onnx_edits import prune
from archfront.model.opening import in_onnxruntime
from archfront.model.saved import SavedModel
from archfront.runs.run import TEST_FILE, Run
from archfront.task import ONE_LABEL

SETS = "coffee", "grocery", "scenes", "aerial", "cifar10"
SWAPPED, LISTED = 0.03, 0.045
SPOILED_CIFAR = 6000, 2000  # training and test images: the peer's pass over all of them would take half an hour
STRANGERS, NEW_CLASS_IMAGES = 60, 200  # of each other set; and of the classes left out, beside as many known ones
PEER_SIDE = 168
Figures = dict[str, Any]


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*"))


def some(items: Sequence[Any], count: int) -> list[Any]:
    return [items[at] for at in sorted(np.random.default_rng(0).permutation(len(items))[:count])]


def laid_out(name: str, args: argparse.Namespace) -> Path:
    if name != "cifar10":
        return args.photos / name
    if not (folder := args.out / name).exists():
        for path in sorted((args.shared / "data/cifar10").rglob("*.parquet")):
            for number, row in enumerate(pyarrow.parquet.read_table(path).to_pylist()):
                (own := folder / path.name.partition("-")[0] / str(row["label"])).mkdir(parents=True, exist_ok=True)
                (own / f"{path.stem[6:11]}{number}.png").write_bytes(row["img"]["bytes"])
    return folder


def searched(folder: Path, args: argparse.Namespace, *data: object) -> Run:
    if not (figures := folder.with_suffix(".json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        options = "--budget", f"{args.seconds}s", "--seed", args.seed, "--device", "cpu"
        figures.write_text(json.dumps(measured_search(folder, *data, *options)))
    return Run(folder)


def ends(run: Run) -> dict[str, int]:
    return {"model": run.model["trial"], "smallest": min(run.members, key=lambda number: run.members[number]["size"])}


def rewired(content: bytes, outputs: Callable[[Any], list[str]]) -> Session:
    """The file, with other outputs and with only the operators that they need."""
    graph = (proto := onnx.load_from_string(content)).graph
    names = outputs(graph)
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    prune(graph)
    return Session(proto.SerializeToString())


def scores_of(run: Run, number: int) -> Callable[[Sequence[Any]], dict[str, np.ndarray]]:
    """Ours and the peers', each higher for a stranger picture."""
    model, content = in_onnxruntime(folder := run.trial_folder(number)), (folder / "model.onnx").read_bytes()

    def with_logits(graph: Any) -> list[str]:
        return ["probabilities", "novelty", next(n.input[0] for n in graph.node if n.output == ["probabilities"])]

    session = rewired(content, with_logits)

    def scores(pictures: Sequence[Any]) -> dict[str, np.ndarray]:
        probabilities, novelty, logits = session.outputs(np.stack([*map(model.pixels, pictures)]))
        return {"novelty": novelty, "softmax": -probabilities.max(1), "energy": -logsumexp(logits, axis=1)}

    return scores


def latency_cost(run: Run, number: int) -> float:
    model, content = in_onnxruntime(folder := run.trial_folder(number)), (folder / "model.onnx").read_bytes()
    sessions = [rewired(content, lambda _, n=names: n) for names in (["probabilities", "novelty"], ["probabilities"])]
    images = checked_images(model.saved.graph)
    return float(np.median([sessions[0].latency(images) / sessions[1].latency(images) for _ in range(9)]) - 1)


def clean(name: str, args: argparse.Namespace) -> Iterator[Figures]:
    run, rng = searched(args.out / f"{name}-clean", args, laid_out(name, args)), np.random.default_rng(0)
    others = {other: some(files(laid_out(other, args) / "test"), STRANGERS) for other in SETS if other != name}
    shapes = [(side, side + side // 3 * (n % 2), 3) for n, side in enumerate(np.geomspace(32, 1000, 20).astype(int))]
    others["black"] = [rng.integers(0, 1 + n, shape, np.uint8) for n, shape in enumerate(shapes)]
    others["noise"] = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
    labels = [image.label for image in run.manifest.images if image.split == "test"]
    for member, number in ends(run).items():
        probabilities, scores = run.outputs(number, TEST_FILE), scores_of(run, number)
        hits = np.array(run.manifest.classes)[probabilities.argmax(1)] == labels
        held_out = run.validation_outputs(run.trials[number])
        sharpness = SavedModel.load(run.trial_folder(number)).sharpness
        limit = np.quantile(-ONE_LABEL.sharpened(held_out, sharpness).max(1), 0.95)
        found = {other: scores(pictures) for other, pictures in others.items()}
        yield {
            "member": member,
            "error": 1 - hits.mean(),
            "calibration error": reliability(hits, probabilities.max(1))["calibration_error"],
            "own unknown": run.members[number]["test_unknown_share"],
            "strangers unknown": np.mean([np.mean(each["novelty"] > 1) for each in found.values()]),
            "by softmax": np.mean([np.mean(each["softmax"] > limit) for each in found.values()]),
            "each": " ".join(f"{other[:3]} {np.mean(each['novelty'] > 1):.2f}" for other, each in found.items()),
            "latency cost": latency_cost(run, number),
        }


def spoil(source: Path, folder: Path) -> tuple[list[Path], list[str]]:
    """Returns the test images of the classes left out, and the training images whose labels were swapped."""
    rng, classes = np.random.default_rng(1), sorted(path.name for path in (source / "train").iterdir())
    left_out, swapped = rng.choice(classes, 2, replace=False), []
    kept = [name for name in classes if name not in left_out]
    for split, most in zip(("train", "test"), SPOILED_CIFAR, strict=True):
        paths = [path for path in files(source / split) if path.parent.name in kept]
        paths = some(paths, most) if source.name == "cifar10" else paths
        chosen = set(rng.permutation(len(paths))[: round(SWAPPED * len(paths)) * (split == "train")])
        for number, path in enumerate(paths):
            label = rng.choice([name for name in kept if name != path.parent.name]) if number in chosen else None
            own = folder / split / (label or path.parent.name) / path.name
            own = own.with_stem(f"{own.stem}x{number}") if label else own
            own.parent.mkdir(parents=True, exist_ok=True)
            if not own.exists():
                shutil.copyfile(path, own)
            swapped += [own.relative_to(folder).as_posix()] * bool(label)
    return [path for path in files(source / "test") if path.parent.name in left_out], swapped


def by_cleanlab(paths: Sequence[Path]) -> list[Path]:
    """Most suspect first, from the cross-validated probabilities of `linear_probe.py`'s model."""
    import timm
    import torch
    from cleanlab.rank import get_label_quality_scores

    net = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=PEER_SIDE).eval()
    mean, deviation = (torch.tensor(net.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    parts = []
    for at in range(0, len(paths), 16):
        images = [
            Image.open(path).convert("RGB").resize((PEER_SIDE,) * 2, Image.BILINEAR) for path in paths[at : at + 16]
        ]
        with torch.inference_mode():
            parts.append(net((torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255 - mean) / deviation))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=300))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probabilities = cross_val_predict(head, torch.cat(parts).numpy(), labels, cv=folds, method="predict_proba")
    return [paths[at] for at in np.argsort(get_label_quality_scores(labels, probabilities))]


def spoiled(name: str, args: argparse.Namespace) -> Iterator[Figures]:
    new, swapped = spoil(laid_out(name, args), folder := args.out / f"{name}-data")
    run, training = searched(args.out / f"{name}-spoiled", args, folder), files(folder / "train")
    ours = [suspect.path for suspect in run.audit.suspects if suspect.path.startswith("train/")]
    peer = [path.relative_to(folder).as_posix() for path in by_cleanlab(training)]
    found = [np.isin(swapped, order[: round(LISTED * len(training))]).mean() for order in (ours, peer)]
    audit = {"swaps found": found[0], "by cleanlab": found[1], "covered": run.audit.covered / run.audit.images}
    new, known = some(new, NEW_CLASS_IMAGES), some(files(folder / "test"), NEW_CLASS_IMAGES)
    for member, number in ends(run).items():
        is_new = np.arange(len(known) + len(new)) >= len(known)
        scores = scores_of(run, number)(known + new)
        areas = {f"AUROC {score}": roc_auc_score(is_new, values) for score, values in scores.items()}
        yield {"member": member} | areas | (audit if member == "model" else dict.fromkeys(audit, ""))


def heat(name: str, args: argparse.Namespace) -> Iterator[Figures]:
    source = args.shared / "data/magnetic_tile.zip"
    run, archive = searched(args.out / name, args, source, "--include", "*.jpg"), zipfile.ZipFile(source)
    defects = [image for image in run.manifest.images if image.split == "test" and image.label != "MT_Free"]
    for member, number in ends(run).items():
        model, hits = archfront.load(run, trial=number), []
        for image in defects:
            mask = np.array(Image.open(io.BytesIO(archive.read(image.name.replace(".jpg", ".png")))).convert("L")) > 127
            if mask.any() and model.predict(picture := archive.read(image.name))[0] == image.label:
                drawn = Image.fromarray(model.explain(picture)[0]).resize(mask.shape[::-1], Image.BICUBIC)
                hits.append((mask.flat[np.argmax(drawn)], mask[mask.shape[0] // 2, mask.shape[1] // 2]))
        peak, centre = np.mean(hits, 0)
        yield {"member": member, "defects": len(hits), "peak in the mask": peak, "centre in the mask": centre}


def main() -> None:
    parts = {"clean": clean, "spoiled": spoiled, "heat": heat}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "photos", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=[*parts])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for part in args.parts:
        rows = []
        for name in ["tile"] if part == "heat" else args.sets:
            if not (path := args.out / f"{name}-{part}-figures.json").exists():
                path.write_text(json.dumps([{"set": name} | row for row in parts[part](name, args)], default=float))
            rows += json.loads(path.read_text())
        print(f"\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
        for row in rows:
            print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row.values())} |")


if __name__ == "__main__":
    main()
