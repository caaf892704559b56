"""Running a network's trainer on the round driver."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ops.neural.trainer import NetworkTrainer
from ..ops.regrouping import shuffle
from ..topology.chunks import Chunks
from ..topology.plan import Plan, Progress
from ..topology.replicas import Replicas
from ..topology.rounds import Driver
from ..topology.tasks import identity
from .encoded import EncodedTable
from .memory import find_network_shortage
from .progress import progress_bar


def train_network(
    data: EncodedTable,
    trainer: NetworkTrainer,
    plan: Plan,
    label: str,
    select: Callable[[Chunks], Chunks] = identity,
    **options: Any,
) -> tuple[Any, Progress, np.ndarray | None]:
    """The rows are shuffled once, so that every block is a fair sample however the table is sorted."""
    row_bytes = 4 * data.info.entries_per_row + 8
    with progress_bar(label) as report:
        driver = Driver(
            data.scheduler,
            trainer,
            plan,
            encode=lambda: data.run(lambda chunks: shuffle(select(chunks), row_bytes, seed=0)),
            form_team=functools.partial(Replicas, trainer),
            find_shortage=functools.partial(find_network_shortage, trainer.shape, plan),
            report=report,
            **options,
        )
        return driver.run()


def as_they_are(matrices: Sequence[np.ndarray], seed: int) -> Sequence[np.ndarray]:
    """A trainer's ``initialise``, for going on from earlier weights."""
    return matrices
