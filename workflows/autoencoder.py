"""A neural network that learns to reproduce a table's rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..ops.features.data_info import DataInfo
from ..ops.features.values import TARGET
from ..ops.neural.criteria import Reconstruction
from . import parameters as allowed
from .encoded import EncodedTable
from .inputs.table import Table
from .models import columns_meta, estimator
from .networks import RULES, NetworkModel, Task

MAX_COLUMNS = 100_000


@estimator
class Autoencoder(TransformerMixin, NetworkModel):
    """Squeeze rows through a narrow layer, to find unusual rows or compact features.

    The parameters and attributes are those of `MLPClassifier`, without the classes. The hidden layers are by default
    ``(200, 100, n, 100, 200)``, where n is half the root of the number of encoded columns, and at most 32. The
    narrowest has no activation or dropout, so that none of its few units can die. By default numbers are normalised by
    their range, and there is no penalty.

    Examples
    --------
    >>> table = pd.DataFrame({"length": np.arange(100), "weight": 2 * np.arange(100)})
    >>> model = Autoencoder(random_state=0).fit(table)
    >>> usual, odd = model.reconstruction_error(pd.DataFrame({"length": [30, 30], "weight": [60, 160]}))
    >>> bool(odd > 10 * usual)
    True
    """

    hidden_layer_sizes: Sequence[int] | None = None  # pyright: ignore[reportIncompatibleVariableOverride]

    _SCALING, _L2_ROWS = "normalize", 0.0
    _RULES: ClassVar = RULES | {
        "hidden_layer_sizes": allowed.Rule(
            f"{RULES['hidden_layer_sizes'].wanted}, and not empty",
            lambda sizes: RULES["hidden_layer_sizes"].accepts(sizes) and len(sizes) > 0,
        ).or_none()
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A column that ``y`` names is not a feature. It has no other use."""
        return self._learn(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for ``epochs`` more, by default one, with the rate falling again. The first fit fixes the encoder."""
        return self._learn(X, y, sample_weight, go_on=True)

    def reconstruction_error(self, X: Any) -> Any:
        """Each row's mean squared error over the encoded columns: a lazy series for Dask input, or else an array."""
        table = self._table(X)
        return self._apply(
            table, self._trained.reconstruction_errors, pd.Series(dtype=float, name="reconstruction_error")
        )

    def transform(self, X: Any) -> Any:
        """The outputs of the narrowest layer: a lazy frame for Dask input, or else a float32 array."""
        table, meta = self._table(X), columns_meta(self.get_feature_names_out(), np.float32)
        return self._apply(table, functools.partial(self._trained.outputs, layer=self._narrowest()), meta)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"autoencoder{i}" for i in range(self._trained.network.sizes[self._narrowest()])], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]  # pyright: ignore[reportOptionalMemberAccess]
        return tags

    def _narrowest(self) -> int:
        return self._trained.network.linear

    def _hidden_sizes(self, info: DataInfo) -> Sequence[int]:
        return self.hidden_layer_sizes or (200, 100, int(np.clip(round(info.n_columns**0.5 / 2), 1, 32)), 100, 200)

    def _linear_layer(self, sizes: Sequence[int]) -> int:
        return int(np.argmin(sizes[:-1]))

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Table:
        table = Table.of(X, y, sample_weight)
        return replace(table, extras={key: extra for key, extra in table.extras.items() if key != TARGET})

    def _task(self, data: EncodedTable, mean_weight: float) -> Task:
        if not 0 < data.info.n_columns <= MAX_COLUMNS:
            raise ValueError(
                f"An autoencoder reproduces from 1 to {MAX_COLUMNS:,} columns, not {data.info.n_columns:,}. "
                "Set max_levels, min_count or buckets."
            )
        return Task(Reconstruction(mean_weight), np.zeros(1))

    def _count_outputs(self, info: DataInfo) -> int:
        return info.n_columns
