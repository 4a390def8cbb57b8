"""archfront beside the ten-line scripts, on photos: one run after another on this machine. Prints the table.

It fetches the photos with git, and by default runs archfront and `peer.py` for five minutes on each set. The further
scripts are not part of the repository, and need --yardsticks. Each result is added to OUT/photos.jsonl and is not run
again.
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
from photo_sets import SETS, fetched
from search import measured_search
from watched import watched

SEARCHES = {
    "archfront": [],
    "no-pretrained": ["--no-pretrained"],
    "random": ["--optimizer", "random"],
    "100kB": ["--limit", "size<=100kB"],
    "100kB-no-pretrained": ["--limit", "size<=100kB", "--no-pretrained"],
}
YARDSTICKS = {
    "fine-tune": ["fine_tune.py", "--model", "timm/mobilenetv3_large_100.ra_in1k", "--size", "160"],
    "probe": ["linear_probe.py"],
    "fixed": ["fixed_network.py"],
}
SCRIPTS = "peer", *YARDSTICKS


def measured(case: Case, yardsticks: Path, photos: Path, out: Path) -> dict[str, Any]:
    source = fetched(case.data, photos)
    if case.method in SEARCHES:
        shutil.rmtree(folder := out / "-".join(map(str, case)), ignore_errors=True)  # of a run that was stopped
        options = "--budget", f"{case.seconds}s", "--seed", case.seed, "--device", "cpu", *SEARCHES[case.method]
        return measured_search(folder, source, *options)
    if case.method == "peer":
        return json.loads(watched(Path(__file__).with_name("peer.py"), source, case.seconds, case.seed).output)
    if not (data := photos / f"{case.data}.npz").exists():
        watched(yardsticks / "prepare_photos.py", source, data)
    script, *own = YARDSTICKS[case.method]
    result = watched(yardsticks / script, data, "--seconds", case.seconds, "--seed", case.seed, *own)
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
    parser.add_argument("out", type=Path)
    parser.add_argument("--photos", type=Path, help="where the sets are kept; by default in OUT")
    parser.add_argument("--yardsticks", type=Path, help="the folder of the further scripts")
    parser.add_argument("--methods", nargs="*", choices=[*SEARCHES, *SCRIPTS], default=["archfront", "peer"])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--seconds", nargs="+", type=int, default=[300])
    args = parser.parse_args()
    if YARDSTICKS.keys() & args.methods and not args.yardsticks:
        parser.error(f"{', '.join(YARDSTICKS)} need --yardsticks")
    args.out.mkdir(parents=True, exist_ok=True)
    with (args.out / "photos.jsonl").open("a+") as log:
        log.seek(0)
        results = {Case(*result.pop("case")): result for result in map(json.loads, log)}
        for seconds, seed, data, method in product(args.seconds, args.seeds, args.sets, args.methods):
            if (case := Case(method, data, seed, seconds)) not in results:
                results[case] = measured(case, args.yardsticks, args.photos or args.out / "photos", args.out)
                print(json.dumps({"case": case} | results[case]), file=log, flush=True)
    print(*table(results), sep="\n")


if __name__ == "__main__":
    main()
