"""Calling a FrameTask's hooks on one chunk."""

from __future__ import annotations

import enum
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...topology.tasks import Sealed
from ...topology.workers import Flag
from ..design import Design
from .sampling import Sampling
from .views import Batch, Chunk


class Skip(enum.Enum):
    CHUNK = enum.auto()


@dataclass
class Run:
    """What all chunks of a run share. It travels as one value, so each worker has one copy of it."""

    users: Sealed  # The task, and what its ``start`` returned.
    names: np.ndarray
    active: np.ndarray | None
    sampling: Sampling
    batch_size: int
    running: Flag | None = None

    def __post_init__(self) -> None:
        self._lock, self._worker = threading.Lock(), []

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, tuple(value for name, value in vars(self).items() if not name.startswith("_"))

    @property
    def task(self) -> Any:
        return self.users.value[0]

    @property
    def shared(self) -> Any:
        return self.users.value[1]

    def __call__(self, left: Any, right: Any) -> Any:
        """Merge two results."""
        return right if left is Skip.CHUNK else left if right is Skip.CHUNK else self.task.merge(left, right)

    def visit(self, design: Design, id: int, first_row: int, outputs: np.ndarray | None = None) -> Any:
        """The chunk's result, or `Skip.CHUNK`. ``outputs`` has a row for each row of the table's chunk."""
        self._check_running()
        design = design if self.active is None else design.select(self.active)
        chunk = Chunk(id, first_row, self.names, self.shared, self._set_up_worker(), design)
        if (state := self.task.start_chunk(chunk)) is Skip.CHUNK:
            return state
        positions = np.arange(len(design)) if design.positions is None else design.positions
        for repeat, (rows, weights) in enumerate(self.sampling.passes(design, first_row)):
            for start in range(0, len(design if rows is None else rows), self.batch_size):
                self._check_running()
                span = slice(start, start + self.batch_size)
                own = span if rows is None else rows[span]
                part = design[own] if weights is None else replace(design[own], weights=weights[span])
                batch = Batch(part, first_row + positions[own], chunk, repeat, len(self.task.outputs))
                before, state = state, self.task.process_batch(state, batch)
                if state is None and before is not None:
                    raise TypeError("process_batch and process_row must return the state, but gave None.")
                if outputs is not None:
                    outputs[positions[own]] = batch.outputs
        return self.task.finish_chunk(state)

    def _set_up_worker(self) -> Any:
        with self._lock:
            self._worker = self._worker or [self.task.setup_worker(self.shared)]
        return self._worker[0]

    def _check_running(self) -> None:
        if self.running is not None and not self.running.is_set():
            raise Stopped


class Stopped(Exception):
    """The run was cancelled. Dask gives `CancelledError` a meaning of its own, so tasks raise this."""
