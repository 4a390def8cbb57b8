"""archfront beside the ten-line scripts, on photos: one run after another on this machine. Prints the table.

PHOTOS holds a folder for each set, as `photo_sets.py` lays it out. Each result is added to OUT/photos.jsonl and is
not run again. `fine_tune.py` needs transformers.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from accuracy import Case
from search import measured_search
from watched import watched

SETS = "coffee", "grocery", "scenes", "aerial"
SEARCHES = {
    "archfront": [],
    "no-pretrained": ["--no-pretrained"],
    "random": ["--optimizer", "random"],
    "100kB": ["--limit", "size<=100kB"],
    "100kB-no-pretrained": ["--limit", "size<=100kB", "--no-pretrained"],
}
SCRIPTS = {
    "fine-tune": ["fine_tune.py", "--model", "timm/mobilenetv3_large_100.ra_in1k", "--size", "160"],
    "probe": ["linear_probe.py"],
    "fixed": ["fixed_network.py"],
}


def measured(case: Case, shared: Path, photos: Path, out: Path) -> dict[str, Any]:
    if case.method in SEARCHES:
        shutil.rmtree(folder := out / "-".join(map(str, case)), ignore_errors=True)  # of a run that was stopped
        options = "--budget", f"{case.seconds}s", "--seed", case.seed, "--device", "cpu", *SEARCHES[case.method]
        return measured_search(folder, photos / case.data, *options)
    if not (data := photos / f"{case.data}.npz").exists():
        watched(shared / "yardsticks/prepare_photos.py", photos / case.data, data)
    script, *own = SCRIPTS[case.method]
    result = watched(shared / "yardsticks" / script, data, "--seconds", case.seconds, "--seed", case.seed, *own)
    return json.loads(result.output.splitlines()[-1])


def table(results: dict[Case, dict[str, Any]]) -> Iterator[str]:
    def error(method: str, data: str, seconds: int) -> float | None:
        errors = [
            found["error"] for case, found in results.items() if case._replace(seed=0) == (method, data, 0, seconds)
        ]
        return 100 * mean(errors) if errors else None

    yield f"| Test error | {' | '.join(SETS)} | Over the best script |\n|{'---|' * (len(SETS) + 2)}"
    for method, seconds in sorted({(case.method, case.seconds) for case in results}, key=lambda row: row[::-1]):
        own = [error(method, data, seconds) for data in SETS]
        best = [min(filter(None, (error(script, data, seconds) for script in SCRIPTS)), default=None) for data in SETS]
        ratios = [ours / theirs for ours, theirs in zip(own, best, strict=True) if ours and theirs]
        cells = " | ".join("" if each is None else f"{each:.2f}%" for each in own)
        yield f"| {method}, {seconds} s | {cells} | {f'{geometric_mean(ratios):.2f}' if ratios else ''} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("shared", "photos", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--methods", nargs="*", choices=[*SEARCHES, *SCRIPTS], default=[*SEARCHES, *SCRIPTS])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--seconds", nargs="+", type=int, default=[60, 300])
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with (args.out / "photos.jsonl").open("a+") as log:
        log.seek(0)
        results = {Case(*result.pop("case")): result for result in map(json.loads, log)}
        for seconds, seed, data, method in product(args.seconds, args.seeds, args.sets, args.methods):
            if (case := Case(method, data, seed, seconds)) not in results:
                results[case] = measured(case, args.shared, args.photos, args.out)
                print(json.dumps({"case": case} | results[case]), file=log, flush=True)
    print(*table(results), sep="\n")


if __name__ == "__main__":
    main()
