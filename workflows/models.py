"""What the models for tables have in common: raw columns in, and lazy predictions out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.features.levels import Levels
from ..ops.features.moments import Moments
from ..ops.features.values import OFFSET
from ..ops.linear.families import Tweedie
from ..topology.blas import single_threaded_blas
from . import parameters as allowed
from .display import Displayed
from .encoded import EncodedTable
from .encoder import FeatureEncoder
from .evaluation import measure
from .files.storing import Storable
from .inputs.lazy import map_frames, map_to_array
from .inputs.table import Table

Model = TypeVar("Model")

CLASS_WEIGHT = allowed.Rule(
    "'balanced' or a dict from labels to weights of 0 or more",
    lambda value: (
        all(map(allowed.NON_NEGATIVE.accepts, value.values())) if isinstance(value, Mapping) else value == "balanced"
    ),
).or_none()


# scikit-learn needs each class to list all of its parameters. A dataclass inherits them.
@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def estimator(kind: type[Model]) -> type[Model]:
    return dataclass(kind, kw_only=True, eq=False, repr=False)


class TableModel(Storable, Displayed):
    features: Sequence[Any] | None
    encoder_: FeatureEncoder
    _offset: str | None = None  # The column that was the fit's offset, "" if that was not a column, or None.

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.encoder_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _encode(self, table: Table, **options: Any) -> EncodedTable:
        encoder = FeatureEncoder(self.features, weighting="scaled", **options)
        data = EncodedTable._of(table, encoder, is_classifier(self))
        if not data.info.n_columns and self.features is None:
            data.close()
            raise ValueError(
                f"No column became a feature. Their roles are {data.encoder.describe()['role'].to_dict()}."
            )
        return data

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Table:
        if y is None and not isinstance(X, Table):
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return Table.of(X, y, sample_weight, offset)

    def _table(self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> Table:
        """For a prediction. An offset that the fit had as a column is taken from that column again."""
        check_is_fitted(self)
        if offset is None and self._offset in [str(name) for name in getattr(X, "columns", ())]:
            offset = self._offset
        table = self.encoder_._table(X, y, sample_weight, offset, owner=self)
        if (OFFSET in table.extras) != (self._offset is not None):
            raise ValueError(
                f"The model was fitted {'without' if self._offset is None else 'with'} an offset. Predict likewise."
            )
        return table

    def _predictor(self) -> Callable[[Design], np.ndarray]:
        """A function, which holds no more than it needs, from rows to the classes' chances or to the means."""
        raise NotImplementedError

    def _apply(self, table: Table, function: Callable[[Design], np.ndarray], meta: Any) -> Any:
        """Lazily for Dask input, in the form of ``meta`` and with the input's index; or else as an array."""
        info = self.encoder_.info_
        predict = functools.partial(_predict, info, function)
        if not table.is_lazy:
            return np.concatenate(table.map_here(info.recipe, predict))
        if not table.has_names:
            return map_to_array(table.lazily(info.recipe), predict, meta.to_numpy())
        meta = meta.set_axis(table.frame._meta.index)
        return map_frames(table.lazily(info.recipe), functools.partial(_shape_like, meta, predict), meta)


def _predict(info: DataInfo, function: Callable[[Design], np.ndarray], frame: pd.DataFrame) -> np.ndarray:
    with single_threaded_blas():
        return function(info.encode_frame(frame))


def _shape_like(meta: Any, predict: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame) -> Any:
    if isinstance(meta, pd.Series):
        return pd.Series(predict(frame), frame.index, meta.dtype, meta.name)
    return pd.DataFrame(predict(frame), frame.index, meta.columns, copy=False)


def columns_meta(names: Any, dtype: Any = np.float64) -> pd.DataFrame:
    return pd.DataFrame(np.zeros((0, len(names)), dtype), columns=pd.Index(names))


class Classifier(ClassifierMixin, TableModel):
    class_weight: Any

    @property
    def classes_(self) -> np.ndarray:
        return self.encoder_.info_.classes  # pyright: ignore[reportReturnType]

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The likeliest label of each row: a lazy series with the input's index for Dask input, or else an array."""
        table = self._table(X, offset=offset)
        meta = pd.Series(self.classes_, name=self.encoder_._target_name)[:0]
        return self._apply(table, functools.partial(_likeliest, self.classes_, self._predictor()), meta)

    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """The chance of each of ``classes_``: a lazy frame for Dask input, or else an array."""
        return self._apply(self._table(X, offset=offset), self._predictor(), columns_meta(self.classes_))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:  # pyright: ignore
        """The accuracy. `evaluate` gives more."""
        return measure(self, self._table(X, y, sample_weight, offset), rank=False)["accuracy"]

    def _weigh_classes(self, data: EncodedTable) -> tuple[np.ndarray, np.ndarray | None]:
        """Check the labels. Return the weight of each class's rows, and ``class_weight`` by class, which is in that."""
        classes, labels = data.info.classes, data.info.labels
        assert classes is not None
        assert labels is not None
        if classes.dtype.kind == "f" and not (np.isfinite(classes) & (classes == np.round(classes))).all():
            raise ValueError(
                "Unknown label type: continuous. The target holds fractions or infinity, so use a regressor."
            )
        if len(classes) < 2:
            raise ValueError(f"The target has only one class, {classes.tolist()[0]!r}. A classifier needs two or more.")
        totals = data.statistics.target.counts.aligned(labels).astype(float)
        if self.class_weight is None:
            return totals, None
        if self.class_weight == "balanced":
            factors = totals.mean() / totals
        else:
            keys = Levels.of(pd.Series(list(self.class_weight)))  # Known by spelling: a job's keys are all strings.
            ids = keys.look_up(data.info.label_ids(keys), -1).tolist()
            weights = dict(zip(ids, self.class_weight.values(), strict=True))
            if -1 in weights and len(weights) <= len(classes):
                unknown = list(self.class_weight)[ids.index(-1)]
                raise ValueError(f"class_weight names {unknown!r}, but the classes are {classes.tolist()[:20]}.")
            factors = np.array([weights.get(id, 1) for id in range(len(classes))], float)
        return totals * factors, factors


def _likeliest(classes: np.ndarray, predictor: Callable[[Design], np.ndarray], design: Design) -> np.ndarray:
    return classes[predictor(design).argmax(axis=1)]


class Regressor(RegressorMixin, TableModel):
    def predict(self, X: Any, offset: Any = None) -> Any:
        """A lazy series with the input's index for Dask input, or else an array."""
        table = self._table(X, offset=offset)
        return self._apply(table, self._predictor(), pd.Series(dtype=np.float64, name=self.encoder_._target_name))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:  # pyright: ignore
        """R squared. `evaluate` gives more."""
        return measure(self, self._table(X, y, sample_weight, offset))["r2"]


def check_target_range(moments: Moments, family: Tweedie, asked: str) -> None:
    low, mean = float(moments.low[0]), float(moments.mean[0])
    if (family.power >= 1 and low < 0) or (family.power >= 2 and low == 0):
        raise ValueError(
            f"{asked} needs a target {'above 0' if family.power >= 2 else 'of 0 or more'}, but y holds {low:g}."
        )
    if mean <= 0 and (family.power or family.link != "identity"):
        raise ValueError(f"{asked} needs a target whose mean is above 0, but y's is {mean:g}.")
