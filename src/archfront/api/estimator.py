"""A search as a scikit-learn estimator."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from archfront.api.arguments import Place, Size, as_path
from archfront.api.training import Budget, search
from archfront.data.listing import plain_label
from archfront.data.readers.arrays import Labelled, label_text
from archfront.errors import InputError
from archfront.files import numbered_names
from archfront.model.in_onnxruntime import OnnxModel
from archfront.model.saved import ONNX_FILE
from archfront.task import JOIN


class ImageClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `search`. `y` has a label for each image, or a row of indicators.

    Each fit writes a run, `run_`: to `out`, or to `out-2` and so on where that is taken. Without `out`, the run
    lasts as long as this object. A pickled one keeps its model all the same.
    """

    def __init__(
        self,
        budget: Budget | None = None,
        *,
        trials: int | None = None,
        epochs: float | None = None,
        out: Place | None = None,
        from_run: Place | None = None,
        space: Place = "auto",
        objectives: str | Sequence[str] | None = None,
        limits: Sequence[str] = (),
        optimizer: str | None = None,
        backbones: Sequence[Place] = (),
        pretrained: bool = True,
        seed: int = 0,
        flip: bool = True,
        image_size: Size | None = None,
        guess_groups: bool = True,
        device: str = "auto",
        workers: int | None = None,
        progress: bool = False,
    ) -> None:
        self.budget, self.trials, self.epochs, self.out, self.from_run = budget, trials, epochs, out, from_run
        self.space, self.objectives, self.limits, self.optimizer = space, objectives, limits, optimizer
        self.backbones, self.pretrained, self.seed, self.flip = backbones, pretrained, seed, flip
        self.image_size, self.guess_groups = image_size, guess_groups
        self.device, self.workers, self.progress = device, workers, progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Images of one of the `groups` stay on one side of the search's own splits."""
        y = y.toarray() if issparse(y) else np.asarray(y)
        check_classification_targets(y)
        if not (several := type_of_target(y) == "multilabel-indicator"):
            y = column_or_1d(y)
        folder = None if self.out else TemporaryDirectory(prefix="archfront-")
        places = map(Path, numbered_names(folder.name if folder else str(as_path(self.out or ""))))
        out = next(place for place in places if not place.exists() or (place.is_dir() and not any(place.iterdir())))
        options = self.get_params(deep=False) | {"out": out, "label_separator": JOIN if several else None}
        self.run_, self._folder = search(Labelled(_images(X), y, groups), **options), folder
        self.classes_, self._type = np.arange(y.shape[1]) if several else np.unique(y), y.dtype
        self._file = (out / ONNX_FILE).read_bytes()
        self.model_ = OnnxModel(self._file)
        return self

    @cached_property
    def model_(self) -> OnnxModel:
        check_is_fitted(self, "classes_")
        return OnnxModel(self._file)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """A column for each of `classes_`. It is zero for one that had no image to learn from."""
        own = self.model_.predict_proba(_images(X))
        probabilities = np.zeros((len(own), len(self.classes_)), np.float32)
        probabilities[:, self._columns] = own
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """In the type that the labels were given in."""
        model = self.model_
        decided = model.task.decided(model.predict_proba(_images(X)), model.thresholds)
        if not model.task.several:
            return self.classes_[self._columns[decided]]
        indicators = np.zeros((len(decided), len(self.classes_)), self._type)
        indicators[:, self._columns] = decided
        return indicators

    @property
    def _columns(self) -> NDArray[np.intp]:
        """Each of the model's classes, as a place in `classes_`."""
        places = {plain_label(label_text(label) or ""): place for place, label in enumerate(self.classes_)}
        return np.array([places[plain_label(name)] for name in self.model_.classes])

    def __getstate__(self) -> dict[str, Any]:
        dropped = {"model_", "_folder", *(["run_"] if getattr(self, "_folder", None) else [])}
        return {name: value for name, value in super().__getstate__().items() if name not in dropped}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.string = False, True, True
        tags.classifier_tags.multi_label, tags.non_deterministic = True, True
        return tags


def _images(X: Any) -> Any:
    """A table's one column, as a `ColumnTransformer` hands it on."""
    if not hasattr(X, "columns"):
        return X
    if len(X.columns) != 1:
        raise InputError(f"X has {len(X.columns)} columns: give only that of the images, or of their paths")
    return X[X.columns[0]].to_list()
