"""The extension point: a user's own pass over an encoded table."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.frame_task.run import Run, Skip, Stopped
from ..ops.frame_task.sampling import Sampling
from ..ops.frame_task.views import Batch, Chunk, Row
from ..topology.schedulers import Scheduler, open_scheduler
from ..topology.tasks import Sealed
from ..topology.threads import Threads
from ..topology.workers import Flag
from . import parameters as allowed
from .encoded import EncodedTable, choose_encoder
from .encoder import FeatureEncoder
from .inputs.lazy import map_placed

_RULES = {
    "fraction": allowed.NON_NEGATIVE,
    "repeats": allowed.whole(1),
    "shuffle": allowed.BOOLEAN,
    "importance": allowed.BOOLEAN,
    "batch_size": allowed.whole(1).or_none(),
    "random_state": allowed.RANDOM_STATE,
}
_BATCH_CELLS = 2**22  # A default batch is at most 32 MB when dense,
_BATCH_ROWS = range(256, 2**15)  # within these bounds.


class FrameTask:
    """A pass over the rows of a table, encoded as numbers. Subclass it, and override some hooks.

    Hooks return their state and never change the task, which all threads share. A chunk may be processed twice if a
    worker is lost, and is then counted once.

    Attributes
    ----------
    outputs : sequence of str
        The names of the columns that `transform` gives.

    Examples
    --------
    >>> class WeightedTotal(FrameTask):
    ...     def start_chunk(self, chunk):
    ...         return 0.0
    ...     def process_batch(self, state, batch):
    ...         return state + batch.weights @ batch.response
    ...     def merge(self, left, right):
    ...         return left + right
    >>> table = pd.DataFrame({"price": [2.0, 3.0], "w": [10, 1]})
    >>> float(WeightedTotal().run(table, target="price", sample_weight="w"))
    23.0
    """

    SKIP = Skip.CHUNK
    outputs: Sequence[str] = ()

    def start(self, info: DataInfo) -> Any:
        """Once for a run, in the caller's process. The result is ``chunk.shared``."""

    def setup_worker(self, shared: Any) -> Any:
        """Once for a run on each worker, before its first chunk. The result is ``chunk.worker``."""

    def start_chunk(self, chunk: Chunk) -> Any:
        """Return the chunk's first state, or ``self.SKIP`` to leave the chunk out."""

    def process_batch(self, state: Any, batch: Batch) -> Any:
        """Return the state after some rows. By default it calls `process_row` for each."""
        return functools.reduce(self.process_row, batch, state)

    def process_row(self, state: Any, row: Row) -> Any:
        """Return the state after one row."""
        raise NotImplementedError(f"{type(self).__name__} must define process_batch or process_row.")

    def finish_chunk(self, state: Any) -> Any:
        """Return the chunk's result. It is called for every chunk that was started, even one without rows."""
        return state

    def merge(self, left: Any, right: Any) -> Any:
        """Combine the results of earlier and later rows, without changing either.

        By default it adds them, and tuples field by field.
        """
        if isinstance(left, tuple):
            return getattr(left, "_make", tuple)(self.merge(*pair) for pair in zip(left, right, strict=True))
        return None if left is None and right is None else left + right  # pyright: ignore

    def finish(self, result: Any) -> Any:
        """Once for a run, in the caller's process. ``result`` is None if every chunk was skipped."""
        return result

    def run(
        self,
        table: Any,
        target: Any = None,
        *,
        columns: Sequence[str | int] | None = None,
        fraction: float = 1.0,
        repeats: int = 1,
        shuffle: bool = False,
        importance: bool = False,
        batch_size: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        cancel: threading.Event | None = None,
        **encoding: Any,
    ) -> Any:
        """Visit the rows, merge the chunks' results in order, and return what `finish` makes of that.

        Parameters
        ----------
        table : Dask or pandas dataframe, array, or EncodedTable
        target, sample_weight, offset, features, encoder
            As for `EncodedTable`. Rows with zero weight, a missing target or a missing value to skip are not visited.
        columns : list of names or numbers, or a mask; optional
            The active columns of the matrix. Batches and rows have only these, in the matrix's order.
        fraction : float
            Make ``ceil(fraction)`` passes that each visit ``fraction / ceil(fraction)`` of the rows, at random.
        repeats : int
            Do all that so many times.
        shuffle : bool
            Visit each chunk's rows in a new random order in each pass.
        importance : bool
            Draw rows by their weight, with replacement. Each visit has the weight that keeps sums unbiased.
        batch_size : int, optional
        random_state : int or RandomState, optional
        cancel : threading.Event, optional
            When it is set, the workers stop after their batch, and `concurrent.futures.CancelledError` is raised.
        """
        options = {"fraction": fraction, "repeats": repeats, "shuffle": shuffle, "importance": importance}
        allowed.check_parameters(options | {"batch_size": batch_size, "random_state": random_state}, _RULES)
        is_encoded = isinstance(table, EncodedTable)
        if is_encoded and (target is not None or encoding):
            raise TypeError("An EncodedTable already has its target, weights and features.")
        with contextlib.nullcontext(table) if is_encoded else EncodedTable(table, target, **encoding) as data:
            _, n_rows, weight = np.sum(data.sizes, axis=0)
            seed = int(check_random_state(random_state).randint(2**32, dtype=np.int64))
            sampling = Sampling(fraction, repeats, shuffle, seed, weight / max(n_rows, 1) if importance else None)
            with _running_until(cancel, data.scheduler) as running:
                (run,) = data.scheduler.put([self._begin(data.info, columns, sampling, batch_size, running)])
                places = list(enumerate(data.offsets[:-1]))
                result = data.run(lambda chunks: chunks.map_with(_visit, places, run).reduce(run))
        return self.finish(None if result is Skip.CHUNK else result)

    def transform(
        self,
        table: Any,
        target: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        features: Sequence[Any] | None = None,
        encoder: FeatureEncoder | None = None,
        columns: Sequence[str | int] | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """A frame of the `outputs` that the hooks write, with the table's index, and NaN in rows that are skipped.

        It is lazy for a Dask table, though without an ``encoder`` the statistics are gathered now. Nothing is merged.
        """
        allowed.check_parameters({"batch_size": batch_size}, _RULES)
        if not self.outputs or isinstance(self.outputs, str):
            raise ValueError(f"{type(self).__name__}.outputs must list the names of the columns that it writes.")
        if isinstance(table, EncodedTable):
            raise TypeError("transform needs the table itself, for its index. Pass the EncodedTable's encoder with it.")
        encoder, source = choose_encoder(features, encoder, table, target, sample_weight, offset)
        if not encoder.__sklearn_is_fitted__():
            with open_scheduler() as scheduler:
                encoder._learn(source, scheduler)
        info = encoder.info_
        write = functools.partial(_write_outputs, info, self._begin(info, columns, Sampling(), batch_size))
        if source.is_lazy:
            meta = pd.DataFrame(np.zeros((0, len(self.outputs))), source.frame._meta.index, pd.Index(self.outputs))
            return map_placed(source.lazily(info.recipe), write, meta)
        frames = source.pin(info.recipe, Threads())
        return pd.concat(
            frames.map_with(lambda frame, place: write(frame, *place), enumerate(frames.offsets[:-1])).compute()
        )

    def _begin(
        self, info: DataInfo, columns: Any, sampling: Sampling, batch_size: int | None, running: Flag | None = None
    ) -> Run:
        active = None if columns is None else _find_columns(info, columns)
        names = info.names if active is None else info.names[active]
        usual = int(np.clip(_BATCH_CELLS // max(len(names), 1), _BATCH_ROWS.start, _BATCH_ROWS.stop))
        return Run(Sealed((self, self.start(info))), names, active, sampling, batch_size or usual, running)


def _find_columns(info: DataInfo, columns: Sequence[str | int]) -> np.ndarray:
    if np.asarray(columns).dtype == bool and len(columns) == info.n_columns:
        return np.flatnonzero(columns)
    places = {name: i for i, name in enumerate(info.names)}
    found = [places.get(column, -1) if isinstance(column, str) else column for column in columns]
    for column, place in zip(columns, found, strict=True):
        if isinstance(place, bool | np.bool_) or not 0 <= place < info.n_columns:
            raise ValueError(f"The matrix has no column {column!r}. Its names start {info.names[:10].tolist()}.")
    return np.unique(np.array(found, np.int64))


@contextlib.contextmanager
def _running_until(cancel: threading.Event | None, scheduler: Scheduler) -> Iterator[Flag]:
    """A flag that falls when the event is set or the block is left, by Ctrl-C too."""
    flag, left = scheduler.flag(), threading.Event()

    def watch() -> None:
        while cancel and not cancel.is_set() and not left.wait(0.02):
            pass
        left.wait(0 if cancel else None)
        flag.clear()

    flag.set()
    watcher = threading.Thread(target=watch, name="chunkwise-cancel")
    watcher.start()
    try:
        with contextlib.suppress(Stopped):
            yield flag
        if cancel and cancel.is_set():
            raise CancelledError("The FrameTask was cancelled.")
    finally:
        left.set()
        watcher.join()


def _visit(design: Design, place: tuple[int, int], run: Run) -> Any:
    return run.visit(design, *place)


def _write_outputs(info: DataInfo, run: Run, frame: pd.DataFrame, id: int, first_row: int) -> pd.DataFrame:
    outputs = np.full((len(frame), len(run.task.outputs)), math.nan)
    run.visit(info.encode(info.recipe.read(frame)), id, first_row, outputs)
    return pd.DataFrame(outputs, frame.index, pd.Index(run.task.outputs), copy=False)
