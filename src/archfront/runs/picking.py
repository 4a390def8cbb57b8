"""The folder behind `--trial`. A shipped member says so itself, which spares `predict` opening the run."""

import json
from contextlib import suppress
from pathlib import Path

from archfront.model.saved import DESCRIPTION, trial_folder


def picked(path: Path, trial: int | None) -> Path:
    if trial is None:
        return path
    with suppress(OSError, ValueError, LookupError, TypeError):
        if "onnx_sha256" in json.loads((trial_folder(path, trial) / DESCRIPTION).read_bytes())["about"]:
            return trial_folder(path, trial)
    from archfront.runs.members import member_folder
    from archfront.runs.run import Run

    return member_folder(Run(path), trial)
