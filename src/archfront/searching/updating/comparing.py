"""An update's model against the earlier run's, on the same test images."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.labels import joined
from archfront.data.splits import Rows
from archfront.errors import InputError
from archfront.model.saved import SavedModel
from archfront.model.scores import label_pairs
from archfront.runs.facts import Prediction
from archfront.runs.inheritance import Comparison, Inheritance, Paired, Worse
from archfront.runs.run import Run
from archfront.searching.shipping import DELIVERING
from archfront.searching.staging import Workspace
from archfront.searching.testing import counted_test, decided_labels
from archfront.searching.updating.heritage import MODEL
from archfront.task import NO_LABEL, Task
from archfront.workers.jobs import JobFailed, Score


def compared(run: Run, predictions: Sequence[Prediction], workspace: Workspace) -> Comparison | None:
    """`predictions` are the new model's, on the test images that count."""
    if not (predictions and (inheritance := run.facts.inheritance)):
        return None
    dataset, task = workspace.dataset, workspace.dataset.task
    try:
        inheritance = _with_all_predictions(run, inheritance, workspace)
    except (InputError, JobFailed) as failure:
        workspace.observer.remark(f"The models cannot be compared: {failure}")
        return None
    rows, successors = dataset.splits["test"][counted_test(dataset)], inheritance.successors
    truth, new = [each.label for each in predictions], [each.predicted for each in predictions]
    old = [inheritance.predictions[digest] for digest in dataset.looks.digests[rows].tolist()]
    old = [_in_today_s_names(label, successors, task) for label in old]
    hits = np.array([old, new], object) == np.array(truth, object)
    known = {name for successor in successors.values() for name in task.names(successor)}
    is_known, families = np.array([known.issuperset(task.names(label)) for label in truth]), dataset.relatives.families
    images = Counter(name for label in truth for name in task.names(label))
    before, now = _mistakes(truth, old, task), _mistakes(truth, new, task)
    return Comparison(
        paired(hits[:, is_known], families[rows[is_known]]) if is_known.any() else None,
        paired(hits, families[rows]),
        [name for name in dataset.classes if name not in known],
        sorted(known - set(dataset.classes)),
        [
            Worse(name, images[name], before[name], now[name])
            for name, _ in (now - before).most_common()
            if name in known
        ],
    )


def paired(hits: NDArray[np.bool_], groups: Rows) -> Paired:
    """`hits` has a row for the old model and one for the new. Relatives count as one.

    Half a change in each direction is added to the variance, as by Agresti and Min, so that few changes prove little.
    """
    (old, new), gains = hits.mean(1).tolist(), hits[1].astype(float) - hits[0]
    spread = np.square(np.bincount(np.unique(groups, return_inverse=True)[1], gains - gains.mean())).sum()
    reach = NormalDist().inv_cdf(0.975) * float(spread + 1) ** 0.5 / len(gains)
    return Paired(len(gains), old, new, (max(new - old - reach, -1), min(new - old + reach, 1)))


def unpredicted(inheritance: Inheritance, dataset: Dataset) -> Rows:
    """The places in the test split that the earlier model has yet to be shown."""
    is_new = ~np.isin(dataset.looks.digests[dataset.splits["test"]], [*inheritance.predictions])
    return np.flatnonzero(counted_test(dataset) & is_new)


def _with_all_predictions(run: Run, inheritance: Inheritance, workspace: Workspace) -> Inheritance:
    if not len(places := unpredicted(inheritance, workspace.dataset)):
        return inheritance
    (model := SavedModel.load(run.inherited_folder / MODEL, checked=False)).link_backbones(workspace.scratch)
    workspace.stage_test()
    ((probabilities, _),) = workspace.pool.alone(Score([model], places.tolist()), DELIVERING)
    digests = workspace.dataset.looks.digests[workspace.dataset.splits["test"][places]].tolist()
    added = dict(zip(digests, decided_labels(model, probabilities), strict=True))
    run.facts.update(inheritance=(inheritance := replace(inheritance, predictions=inheritance.predictions | added)))
    return inheritance


def _in_today_s_names(label: str, successors: Mapping[str, str], task: Task) -> str:
    """An earlier class may have stood for a combination of today's labels."""
    if not task.several:
        return successors.get(label, label)
    earlier = [label] if label in successors else task.names(label)
    return joined(name for each in earlier for name in task.names(successors[each]))


def _mistakes(truth: Sequence[str], predicted: Sequence[str], task: Task) -> Counter[str]:
    """Each counts against its true class, or against a label that was made up."""
    wrong = (pair for pair in label_pairs(truth, predicted, task).elements() if pair[0] != pair[1])
    return Counter(guess if own == NO_LABEL else own for own, guess in wrong)
