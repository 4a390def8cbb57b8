"""Memory and disk over a search of 1,000 trials: python benchmarks/endurance.py OUT [OPTION...]"""

import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

TRIALS, WINDOW = 1000, 50  # a worker's memory depends on its network, so each figure is a median over some trials


def main(out: Path, options: list[str]) -> None:
    search = "search", "digits", "--trials", str(TRIALS), "--epochs", "1", "--limit", "macs<=1M", "--out", str(out)
    samples = defaultdict(list)
    with psutil.Popen(
        [sys.executable, "-m", "archfront", *search, *options], stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr:
            if " done, " in line:
                done = int(line.split()[1])
                with suppress(psutil.Error, FileNotFoundError):
                    sizes = {
                        "coordinator": process.memory_info().rss,
                        "workers": sum(child.memory_info().rss for child in process.children()),
                        "run.db": (out / "run.db").stat().st_size,
                        "weights": sum(path.stat().st_size for path in out.glob("trials/*/*")),
                    }
                    for name, size in sizes.items():
                        samples[name].append((done, size / 2**20))
    for name, series in samples.items():
        marks = (100, 400, TRIALS - WINDOW / 2)
        medians = (statistics.median(mib for done, mib in series if abs(done - mark) <= WINDOW / 2) for mark in marks)
        print(name, "MiB at trial 100, at 400 and at the end:", *(f"{median:.1f}" for median in medians))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
