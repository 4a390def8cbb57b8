"""What a run knows of its images, for an update of it."""

from contextlib import suppress
from pathlib import Path

from archfront.data.dataset import read_dataset
from archfront.data.grouping.sketches import Sketches
from archfront.data.manifest import ImageRecord
from archfront.data.past import SEEN, Past
from archfront.data.pictures import is_picture
from archfront.data.request import Request
from archfront.errors import InputError
from archfront.model.saved import SavedModel
from archfront.runs.run import Run
from archfront.runs.spec import request_facts


def past_of(run: Run, request: Request, scratch: Path) -> Past:
    """A run of format 1 has the names of its test images. Its data tells more, if that is still there unchanged."""
    model, manifest = SavedModel.load(run.model_folder, checked=False), run.manifest
    assert manifest
    if manifest.images is None and run.spec.request.source != request_facts(request)["source"]:
        with suppress(InputError):
            manifest = read_dataset(run.spec.request, scratch, earlier=manifest).manifest
    named = [ImageRecord(each.name, each.label, "test", 0) for each in run.facts.test_predictions or ()]
    # The places of the user's own test arrays also name training images.
    named = [record for record in named if is_picture(record.name) or "test" in manifest.held_out]
    records = [*(manifest.images or named), *manifest.retired]
    others = set(model.seen.tolist()) - {record.digest for record in records if record.split != "test"}
    records += [ImageRecord("", "", SEEN, digest) for digest in sorted(others)]
    return Past(manifest.format, records, Sketches.stored(model.sketches) if model.sketches else None)
