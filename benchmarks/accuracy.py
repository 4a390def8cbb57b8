"""archfront beside what someone gets without it, one run after another on this machine. Prints the table.

The whole table takes about five hours. Each result is added to OUT/DEVICE.jsonl and is not run again, so the command
can be stopped and repeated; after a change to archfront, give a new OUT. `optuna_cnn.py` needs Optuna 5, and
`fine_tune.py` transformers.
"""

import argparse
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any, NamedTuple

from search import measured_model, measured_search
from watched import watched

FASHION = Path("/usr/share/datasets/fashion-mnist")
SETS = {"cifar10": "error", "fashion": "error", "signs": "error", "tile": "balanced_error"}
SECONDS, LONG_SECONDS, SEEDS = 300, 1800, 3
SEARCHES = {
    "archfront": [],
    "no-pretrained": ["--no-pretrained"],
    "random": ["--optimizer", "random"],
    "archfront-100k": ["--limit", "parameters<=100k"],
}
SCRIPTS = {
    "fixed": ["fixed_network.py"],
    "fixed-18": ["fixed_network.py", "--width", "18"],
    "optuna": ["optuna_cnn.py"],
    "fine-tune": ["fine_tune.py"],
}
METHODS = [*SEARCHES, "no-search", *SCRIPTS]


class Case(NamedTuple):
    method: str
    data: str
    seed: int
    seconds: int = SECONDS


def cases(seeds: Sequence[int]) -> Iterator[Case]:
    """Those that are compared run next to each other."""
    yield from (Case(method, data, seed) for seed in seeds for data in SETS for method in ("archfront", "fixed"))
    once = partial(Case, seed=seeds[0])
    yield from (once(method, "fashion") for method in ("archfront-100k", "fixed-18"))
    yield from (
        once(method, data)
        for method in ("no-search", "no-pretrained", "random", "optuna", "fine-tune")
        for data in SETS
    )
    yield from (once(method, "cifar10", seconds=LONG_SECONDS) for method in ("archfront", "fixed"))


def measured(case: Case, shared: Path, out: Path, device: str) -> dict[str, Any]:
    data, folder = out / f"sets/{case.data}.npz", out / device / "-".join(map(str, case))
    shutil.rmtree(folder, ignore_errors=True)  # of a run that was stopped
    options = ["--budget", f"{case.seconds}s", "--seed", case.seed, "--device", device]
    if case.method in SEARCHES:
        return measured_search(folder, data, *options, *SEARCHES[case.method])
    if case.method == "no-search":  # the search of one trial only names the first design, and is not timed
        measured_search(folder / "first", data, "--trials", 1, "--epochs", 0.1, *options[2:])
        return measured_model(folder / "model", folder / "first", *options)
    script, *own = SCRIPTS[case.method]
    if case.data == "signs" and case.method != "optuna":  # which searches its flips
        own.append("--no-flip")
    facts = {}
    if case.method == "fine-tune":
        facts["latency"] = float(watched(Path(__file__).with_name("pretrained.py"), data).output.splitlines()[-1])
    result = watched(shared / "yardsticks" / script, data, "--seconds", case.seconds, "--seed", case.seed, *own)
    return json.loads(result.output.splitlines()[-1]) | facts


def table(results: dict[Case, dict[str, Any]]) -> Iterator[str]:
    def error(case: Case) -> float:
        return 100 * results[case][SETS[case.data]]

    def cell(cases: list[Case]) -> str:
        errors = [*map(error, cases)]
        spread = f" ({min(errors):.2f} to {max(errors):.2f}, {len(errors)} seeds)" if len(errors) > 1 else ""
        return f"{mean(errors):.2f}%{spread}" if errors else ""

    def ratio(cases: list[Case]) -> float:
        return mean(error(case._replace(method="archfront")) for case in cases) / mean(map(error, cases))

    yield f"| Test error | {' | '.join(SETS)} | archfront's over it |\n|{'---|' * (len(SETS) + 2)}"
    for method, seconds in dict.fromkeys((case.method, case.seconds) for case in results):
        row = [[c for c in results if (c.method, c.data, c.seconds) == (method, data, seconds)] for data in SETS]
        paired = [[case for case in cases if case._replace(method="archfront") in results] for cases in row]
        overall = f"{geometric_mean(map(ratio, paired)):.2f}" if method != "archfront" and all(paired) else ""
        yield f"| {method}, {seconds} s | {' | '.join(map(cell, row))} | {overall} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="holds data/ and yardsticks/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(SEEDS), help="the first is for what runs once")
    parser.add_argument(
        "--seconds", nargs="+", type=int, choices=[SECONDS, LONG_SECONDS], default=[SECONDS, LONG_SECONDS]
    )
    args = parser.parse_args()
    if args.device == "cpu":  # the scripts take any GPU that they see
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if not (args.out / "sets/tile.npz").exists():
        watched(args.shared / "yardsticks/prepare.py", args.out / "sets", FASHION)

    with (args.out / f"{args.device}.jsonl").open("a+") as log:
        log.seek(0)
        results = {Case(*result.pop("case")): result for result in map(json.loads, log)}
        for case in cases(args.seeds):
            wanted = case.method in args.methods and case.data in args.sets and case.seconds in args.seconds
            if wanted and case not in results:
                results[case] = measured(case, args.shared, args.out, args.device)
                print(json.dumps({"case": case} | results[case]), file=log, flush=True)
    print(*table(results), sep="\n")


if __name__ == "__main__":
    main()
