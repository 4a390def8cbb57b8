"""Searches that are killed at random moments, until 100 kills have landed: python benchmarks/kills.py [KILLS]"""

import random
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from faults import random_kills, survive

PLANS = [("--budget", "45s"), ("--trials", 8), ("--trials", 6, "--epochs", 3)]
KILLS_PER_RUN = 5


def main(wanted: int) -> None:
    landed = []
    for seed in count():
        with tempfile.TemporaryDirectory() as folder:
            options = *PLANS[seed % len(PLANS)], "--seed", seed, "--workers", 1 + (seed % 4 == 0)
            landed += survive(Path(folder), options, random_kills(random.Random(seed), KILLS_PER_RUN))
        print(f"{seed + 1} runs whole after {len(landed)} kills", flush=True)
        if len(landed) >= wanted:
            break
    print(dict(Counter(kill.blow for kill in landed)), dict(Counter(kill.phase for kill in landed)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
