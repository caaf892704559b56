"""A table with its target, weights and offsets, and the chunks or lazy frames that passes go over."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd

from ...ops.features.matrices import MATRIX
from ...ops.features.recipe import Recipe
from ...ops.features.values import OFFSET, TARGET, WEIGHT, kind_of
from ...ops.features.windows import with_neighbours
from ...topology.chunks import Chunks
from ...topology.schedulers import Scheduler
from ...topology.threads import Threads
from .forms import ARGUMENTS, as_extra, as_named_frame, is_sparse, name_of, numbered
from .lazy import with_neighbours_lazily
from .texts import Pinnable

_FEW_ROWS = 100  # For these, scheduling would take longer than the work.


class RowFilter(NamedTuple):
    mark: Callable[[pd.DataFrame, int], np.ndarray]  # From a chunk and its first row's id to the rows to keep.
    columns: Sequence[str]  # That it needs.

    def apply(self, frame: pd.DataFrame, first_row: int) -> pd.DataFrame:
        return frame.loc[self.mark(frame, first_row)]


@dataclass(frozen=True)
class Table:
    frame: Any  # pandas or Dask, with strings for names.
    inputs: list[str]  # The columns that are not a target, weight or offset.
    has_names: bool  # Or else it was an array, with the names x0, x1 and so on.
    extras: Mapping[str, Any]  # A column's name, a series or an array, by TARGET, WEIGHT and OFFSET.
    row_filter: RowFilter | None = None

    @classmethod
    def of(cls, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None) -> Table:
        if isinstance(X, Table):
            return X
        frame, has_names = as_named_frame(X)
        given = {TARGET: y, WEIGHT: sample_weight, OFFSET: offset}
        extras = {key: as_extra(value, key, frame, has_names) for key, value in given.items() if value is not None}
        taken = {name_of(extra) for extra in extras.values()}
        inputs = (
            numbered(X.shape[1]) if is_sparse(X) else [name for name in frame.columns.tolist() if name not in taken]
        )
        table = cls(frame, inputs, has_names, extras)
        table.require(extra for extra in extras.values() if isinstance(extra, str))
        return table

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.frame, dd.DataFrame)

    @property
    def target_name(self) -> str | None:
        return name_of(self.extras[TARGET]) or "target" if TARGET in self.extras else None

    @property
    def is_sparse(self) -> bool:
        return MATRIX in self._dtypes

    @functools.cached_property
    def _dtypes(self) -> dict[str, Any]:
        return dict(zip(self.frame.columns.tolist(), self.frame.dtypes.tolist(), strict=True))

    def require(self, columns: Iterable[str]) -> None:
        if absent := [name for name in columns if name not in self._dtypes]:
            shown = ", ".join(map(repr, itertools.islice(self._dtypes, 30))) + ", ..." * (len(self._dtypes) > 30)
            raise ValueError(f"The table has no column {', '.join(map(repr, absent[:10]))}. It has {shown}.")

    def without(self, column: str | None) -> Table:
        """With a column that is no longer inferred as a feature."""
        self.require([] if column is None else [column])
        return replace(self, inputs=[name for name in self.inputs if name != column])

    def dtype(self, column: str) -> Any:
        return self._dtypes[column]

    def kind(self, column: str) -> str:
        """As in `kind_of`. A Dask column of objects shows its kind only in its values, so some are read."""
        source = self.extras.get(column, column)
        if isinstance(source, str) and self.dtype(source) in (np.float64, np.float32, np.int64, np.uint8):
            return "number"  # Spares a wide table the making of a series for each column.
        values = self.frame[source] if isinstance(source, str) else source
        if not isinstance(values, dd.Series):
            return kind_of(pd.Series(values))
        if values.dtype != object:
            return kind_of(values._meta)
        heads = (values.partitions[i].dropna().compute() for i in range(values.npartitions))
        return kind_of(next((head for head in heads if len(head)), values._meta))

    def matched(self, names: Sequence[str], had_names: bool, owner: str) -> Table:
        """With the names that a fit saw. Unless both tables have names, columns are matched by position."""
        if self.has_names and had_names:
            return self
        if len(self.inputs) != len(names):
            raise ValueError(
                f"X has {len(self.inputs)} features, but {owner} is expecting {len(names)} features as input."
            )
        if self.inputs == list(names):
            return self
        return replace(
            self, frame=self.frame.rename(columns=dict(zip(self.inputs, names, strict=True))), inputs=list(names)
        )

    def pin(self, recipe: Recipe, scheduler: Scheduler, also: Sequence[str] = ()) -> Chunks:
        """Frames of the columns that a recipe needs, with neighbours, target, weights and offsets."""
        loose = {key: extra for key, extra in self.extras.items() if key not in self._travelling()}
        if loose and _is_shuffled(self.frame):
            raise ValueError(
                f"{ARGUMENTS[min(loose)]} cannot be matched by position, since Dask orders a shuffled, sorted or "
                "merged frame's rows differently each time. Name a column, or call persist() on the frame first."
            )
        table = self.steady() if recipe.neighbours else self
        columns = [*recipe.columns, *also, *(self.row_filter.columns if self.row_filter else ())]
        # Small partitions may be joined, so a column is quicker to copy to its role afterwards.
        named = {key: extra for key, extra in table.extras.items() if isinstance(extra, str) and self.is_lazy}
        frames = Chunks.pin(table._select([*columns, *named.values()], self._travelling() - set(named)), scheduler)
        frames = frames.map(_attach, named) if named else frames
        if loose:
            edges = frames.offsets
            for key, extra in loose.items():
                _check_length(key, len(extra), edges[-1])
            pieces = ({key: _rows(extra, *span) for key, extra in loose.items()} for span in itertools.pairwise(edges))
            frames = frames.map_with(_attach, pieces)
        wide = with_neighbours(frames, recipe.neighbours)
        return wide.map_with(self.row_filter.apply, frames.offsets[:-1]) if self.row_filter else wide

    def map_here(self, recipe: Recipe, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
        """A function of each frame of a table in memory, on this process's threads."""
        if len(self.frame) > _FEW_ROWS or recipe.neighbours or self.extras:
            return self.pin(recipe, Threads()).map(function).compute()
        self.require(recipe.columns)
        return [function(self.frame)]

    def column(self, name: str) -> Any:
        """One column, for an estimator that takes a series. With a row filter it is `Pinnable`."""
        if self.row_filter is None:
            return self.frame[name]
        return Pinnable(lambda scheduler: self.pin(Recipe(()), scheduler, [name]).map(operator.getitem, name))

    def steady(self) -> Table:
        """With rows that have the same order in every pass. After one of Dask's shuffles they need not."""
        if not _is_shuffled(self.frame):
            return self
        frame = self._select(self.frame.columns.tolist(), self._travelling()).persist()
        extras = {key: frame[key].rename(name_of(extra)) for key, extra in self.extras.items() if key in frame.columns}
        return replace(self, frame=frame, extras={**self.extras, **extras})

    def lazily(self, recipe: Recipe) -> Any:
        """The frames that `pin` would give, as a Dask frame that lines up with this table."""
        for key in self.extras.keys() - self._travelling():
            raise TypeError(
                f"For a lazy result, {ARGUMENTS[key].lower()} must be a column's name, "
                "or a Dask series with the frame's partitions."
            )
        if not recipe.neighbours:
            return self._select(recipe.columns, self.extras)
        return with_neighbours_lazily(self.steady()._select(recipe.columns, self.extras), recipe.neighbours)

    def _travelling(self) -> set[str]:
        """Only a series that is partitioned like a Dask frame can travel with it."""
        return {key for key, extra in self.extras.items() if not self.is_lazy or isinstance(extra, str | dd.Series)}

    def _select(self, columns: Sequence[str], keys: Iterable[str]) -> Any:
        self.require(columns)
        extras = {key: self.extras[key] for key in sorted(keys)}
        wanted = list(dict.fromkeys([*columns, *(extra for extra in extras.values() if isinstance(extra, str))]))
        frame = self.frame[wanted or self.frame.columns[:1].tolist()]  # Without a column, rows may go uncounted.
        if not extras:
            return frame
        if not self.is_lazy:
            return _attach(frame, extras)
        meta = _attach(frame._meta, {key: getattr(extra, "_meta", extra) for key, extra in extras.items()}, check=False)
        arguments = itertools.chain.from_iterable(extras.items())
        return dd.map_partitions(
            _attach_pairs, frame, *arguments, meta=meta, align_dataframes=False, enforce_metadata=False
        )


def _rows(extra: Any, start: int, stop: int) -> Any:
    return (extra.iloc if isinstance(extra, pd.Series) else extra)[start:stop]


def _check_length(key: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"{ARGUMENTS[key]} has {length:,} rows where the table has {n_rows:,}. They must have the same rows."
        )


def _attach(frame: pd.DataFrame, extras: Mapping[str, Any], check: bool = True) -> pd.DataFrame:
    added = {}
    for key, extra in extras.items():
        extra = frame[extra] if isinstance(extra, str) else extra
        _check_length(key, len(extra), len(frame))
        if check and isinstance(extra, pd.Series) and not extra.index.equals(frame.index):
            raise ValueError(
                f"{ARGUMENTS[key]} has another index than the table. Make it a column of the table, or pass an array "
                "to match the rows by position."
            )
        added[key] = extra.array if isinstance(extra, pd.Series) else extra
    return pd.concat([frame, pd.DataFrame(added, frame.index, copy=False)], axis=1)


def _attach_pairs(frame: pd.DataFrame, *pairs: Any) -> pd.DataFrame:
    return _attach(frame, dict(zip(pairs[::2], pairs[1::2], strict=True)))


def _is_shuffled(frame: Any) -> bool:
    steps = frame.optimize(fuse=False).expr.walk() if isinstance(frame, dd.DataFrame) else ()
    return any(name in type(step).__name__ for step in steps for name in ("DiskShuffle", "P2P"))
