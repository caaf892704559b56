"""The estimator that turns a raw table into a design matrix."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Self

import dask.array as da
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..ops.design import to_dense, to_sparse
from ..ops.features.bags import WEIGHTINGS
from ..ops.features.data_info import DataInfo
from ..ops.features.fitted import Fitted
from ..ops.features.matrices import MATRIX
from ..ops.features.numbers import SCALINGS
from ..ops.features.terms import Limits
from ..topology.chunks import Chunks
from ..topology.schedulers import Scheduler, open_scheduler
from . import parameters as allowed
from .display import Displayed
from .features import LIMIT_RULES
from .files.storing import Storable
from .inputs.customs import learn_customs
from .inputs.forms import is_sparse
from .inputs.lazy import map_to_array
from .inputs.table import Table
from .planning import FEATURES, Defaults, Planner

SPARSE_BELOW = 0.3  # The density under which scikit-learn's ColumnTransformer gives a sparse matrix.

_RULES = {
    "features": FEATURES,
    "sparse": allowed.BOOLEAN.or_none(),
    "dtype": allowed.Rule("float64 or float32", lambda value: value in ("float64", "float32", np.float64, np.float32)),
    "drop_first": allowed.BOOLEAN,
    "scaling": allowed.one_of(*SCALINGS),
    "weighting": allowed.one_of(*WEIGHTINGS),
    **LIMIT_RULES,
}


class FeatureEncoder(Storable, TransformerMixin, Displayed):
    """Turn a table of numbers, categories, dates and text into a matrix, with one pass for all statistics.

    Parameters
    ----------
    features : list, optional
        Of features such as `Numeric`, names of columns to infer, and ``...`` for all columns that are not otherwise
        listed. By default all columns are inferred.
    sparse : bool, optional
        Whether `transform` gives CSR. By default it does if less than 30% of the matrix is filled.
    dtype : {"float64", "float32"}
    drop_first : bool
        Leave out each category's first level, as a model with an intercept and no penalty needs.
    min_count, max_levels : int, optional
        For all categories and n-grams that do not have their own.
    scaling, weighting : str
        Likewise for `Numeric` and `Ngrams`.

    Attributes
    ----------
    info_ : DataInfo
    n_features_in_, feature_names_in_
        Of the table's columns, without the target and the weights.

    Examples
    --------
    >>> table = pd.DataFrame({"price": [1.0, 2.0, 3.0], "city": ["Oslo", "Rome", None]})
    >>> encoder = FeatureEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['price', 'city=Oslo', 'city=Rome', 'city=<missing>']
    >>> encoder.transform(pd.DataFrame({"city": ["Rome"], "price": [4]}))
    array([[2., 0., 1., 0.]])
    """

    _STATE = ("_fitted", "_inputs", "_had_names", "_target_name", "_customs")
    _SINCE_FORMAT_2 = ("customs",)
    _customs: dict[str, Any] | None = None  # How its table was read.

    def __init__(
        self,
        features: Sequence[Any] | None = None,
        *,
        sparse: bool | None = None,
        dtype: Any = "float64",
        drop_first: bool = False,
        min_count: int | None = None,
        max_levels: int | None = None,
        scaling: str = "standardize",
        weighting: str = "tfidf",
    ) -> None:
        self.features = features
        self.sparse = sparse
        self.dtype = dtype
        self.drop_first = drop_first
        self.min_count = min_count
        self.max_levels = max_levels
        self.scaling = scaling
        self.weighting = weighting

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Gather statistics and alphabets from a Dask or pandas frame, or an array.

        ``y`` and ``sample_weight`` are a column's name, or a series or array with the same rows. Rows with a missing
        target or zero weight are left out.
        """
        with open_scheduler() as scheduler:
            self._learn(Table.of(X, y, sample_weight), scheduler)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add more rows to the statistics. Columns keep their roles, and levels their ids."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        table, recipe = self._table(X, y, sample_weight), self._fitted.recipe
        if (y is None) != (recipe.target is None):
            raise ValueError("partial_fit needs a target if and only if the first fit had one.")
        with open_scheduler() as scheduler:
            _, statistics = recipe.gather(table.pin(recipe, scheduler).map(recipe.read))
        self._keep(Fitted.new(recipe, statistics, self._fitted.drop_first, self._fitted))
        return self

    def transform(self, X: Any) -> Any:
        """A row for each row of the table: a lazy Dask array for Dask input, or else an array or CSR matrix."""
        table, info = self._table(X), self.info_
        assemble = self._assembler()
        if not table.is_lazy:
            return assemble(table.map_here(info.recipe, info.encode_frame))
        meta = np.zeros((0, info.n_columns), self.dtype)
        meta = scipy.sparse.csr_matrix(meta) if self._is_sparse() else meta
        return map_to_array(table.lazily(info.recipe), functools.partial(_transform, info, assemble), meta)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:  # pyright: ignore
        """`fit` and then `transform`. A table in memory is read only once."""
        table = Table.of(X, y, sample_weight)
        with open_scheduler() as scheduler:
            readings = self._learn(table, scheduler, cache=not table.is_lazy and scheduler.shares_memory)
            if table.is_lazy or not scheduler.shares_memory or self._fitted.statistics.n_skipped:
                return self.transform(X)
            return self._assembler()(readings.convert(self.info_.encode).compute())

    def describe(self) -> pd.DataFrame:
        """A row for each column: its role, statistics, commonest level, and number of ``columns`` in the matrix.

        For text and lists the mean, std, min and max are of the lengths; for dates they are days since 1970.
        """
        check_is_fitted(self)
        table = self._fitted.describe(self._target_name or "target")
        places = {name: i for i, name in enumerate(self._inputs)}
        return table.iloc[np.argsort([places.get(name, len(places)) for name in table.index], kind="stable")]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return self.info_.names.copy()

    @property
    def info_(self) -> DataInfo:
        check_is_fitted(self)
        return self._fitted.info

    @property
    def n_features_in_(self) -> int:
        check_is_fitted(self)
        return len(self._inputs)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._had_names:
            raise AttributeError("It was fitted on an array, which has no names.")
        return np.array(self._inputs, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.sparse = True
        return tags

    def _learn(self, table: Table, scheduler: Scheduler, cache: bool = False, classify: bool | None = None) -> Chunks:
        """Fit, and return the readings."""
        allowed.check_parameters(self.get_params(), _RULES)
        planner = Planner(
            table, self.features, Defaults(Limits(self.min_count or 1, self.max_levels), self.scaling, self.weighting)
        )
        while True:
            recipe = planner.recipe(classify)
            readings = table.pin(recipe, scheduler).map(recipe.read)
            readings = readings.cache() if cache else readings
            recipe, statistics = recipe.gather(readings)
            if not planner.reconsider(recipe):
                break
        self._keep(Fitted.new(recipe, statistics, bool(self.drop_first)))
        self._inputs, self._had_names, self._target_name = tuple(table.inputs), table.has_names, table.target_name
        self._customs = learn_customs(table, recipe)
        return readings

    def _overview(self) -> tuple[str, pd.DataFrame]:
        return self._size(), self.describe()

    def _size(self) -> str:
        return f"{self._fitted.statistics.n_rows:,} rows, {self.info_.n_columns:,} encoded columns"

    def _keep(self, fitted: Fitted) -> None:
        _ = fitted.info  # If there can be no layout, the encoder stays as it was.
        self._fitted = fitted

    def _check_stored(self) -> None:
        allowed.check_parameters(self.get_params(), _RULES)
        self._keep(self._fitted)

    def _table(self, X: Any, *extras: Any, owner: object = None) -> Table:
        check_is_fitted(self)
        if not isinstance(X, Table) and (self._fitted.recipe.columns == [MATRIX]) != is_sparse(X):
            convert = (lambda block: block.toarray()) if is_sparse(X) else scipy.sparse.csr_matrix
            X = X.map_blocks(convert) if isinstance(X, da.Array) else convert(X)
        return Table.of(X, *extras).matched(self._inputs, self._had_names, type(owner or self).__name__)

    def _is_sparse(self) -> bool:
        is_thin = self.info_.entries_per_row < SPARSE_BELOW * self.info_.n_columns
        return is_thin if self.sparse is None else self.sparse

    def _assembler(self) -> Any:
        return functools.partial(to_sparse if self._is_sparse() else to_dense, dtype=np.dtype(self.dtype))


def _transform(info: DataInfo, assemble: Any, frame: pd.DataFrame) -> Any:
    return assemble([info.encode_frame(frame)])
