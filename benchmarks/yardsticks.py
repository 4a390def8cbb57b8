"""archfront beside what someone gets without it, one run after another on this machine.

    python benchmarks/yardsticks.py SHARED OUT [SECONDS]

SHARED holds `data/` and `yardsticks/`. `optuna_cnn.py` needs Optuna 5.
"""

import json
import sys
from pathlib import Path

from search import measured_search
from watched import watched

FASHION = Path("/usr/share/datasets/fashion-mnist")


def main(shared: Path, out: Path, seconds: str = "300") -> None:
    watched(shared / "yardsticks/prepare.py", out / "sets", FASHION)
    for name, source in {"cifar10": shared / "data/cifar10", "fashion": FASHION}.items():
        print(name, "archfront", json.dumps(measured_search(out / name, source, "--budget", f"{seconds}s")), flush=True)
        for script in ("fixed_network.py", "optuna_cnn.py"):
            result = watched(shared / "yardsticks" / script, out / f"sets/{name}.npz", "--seconds", seconds)
            print(name, script, result.output.strip(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
