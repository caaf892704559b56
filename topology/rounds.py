"""The round driver: epochs of training over cached chunks, with progress, a time limit and cancellation."""

from __future__ import annotations

import contextlib
import math
import operator
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .chunks import Chunks
from .replica import Control, Round, Tally, Trainer, train_share
from .schedulers import Flag, Scheduler, retrying
from .shares import Layout, Share, deal
from .tasks import task


@dataclass(frozen=True)
class Plan:
    epochs: int
    seed: int
    threads: int | None = None  # None for all of the worker's.
    max_time: float | None = None


class Epoch(NamedTuple):
    tally: Tally = Tally()
    seconds: float = 0.0


def run_rounds(
    scheduler: Scheduler, trainer: Trainer, encode: Callable[[], Chunks], plan: Plan, progress: Callable[[float], None]
) -> tuple[np.ndarray, list[Epoch]]:
    """Train a model. Return its weights and the epochs that were begun; ``progress`` is told the part done."""
    worker = max(scheduler.workers(), key=operator.attrgetter("threads"))
    chunks = retrying(encode)
    layout = Layout.choose(chunks.offsets[-1], trainer.max_block_rows, trainer.margin)
    prepared, weights, *shares = scheduler.keep(
        [
            task(trainer.prepare, on=worker.address),
            task(trainer.initial_weights, plan.seed, on=worker.address),
            *deal(chunks, layout, worker.address),
        ]
    )
    history: dict[int, Epoch] = {}
    done, in_place = 0, scheduler.shares_memory

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress(done / (layout.n_rows * plan.epochs))

    with _raised(scheduler.flag(), plan.max_time) as running:
        control = Control(running, advance if in_place else None)
        for round_ in _schedule(layout, plan):
            began = time.monotonic()
            arguments = prepared, weights, shares[round_.leg], round_, plan.threads or worker.threads, control
            outcome = task(_train, *arguments, in_place, on=worker.address)
            weights, kept_tally = scheduler.keep(
                [task(operator.getitem, outcome, i, on=worker.address) for i in (0, 1)]
            )
            (tally,) = scheduler.compute([kept_tally])
            trainer.check(tally)
            before = history.get(round_.epoch, Epoch())
            history[round_.epoch] = Epoch(before.tally.merge(tally), before.seconds + time.monotonic() - began)
            if not in_place:
                advance(tally.rows)
            if not running.is_set():
                break
    return scheduler.compute([weights])[0], list(history.values())


def _train(
    trainer: Trainer, weights: np.ndarray, share: Share, round_: Round, threads: int, control: Control, in_place: bool
) -> tuple[np.ndarray, Tally]:
    weights = weights if in_place else trainer.copy(weights)
    return weights, train_share(trainer, weights, share, round_, threads, control)


def _schedule(layout: Layout, plan: Plan) -> Iterator[Round]:
    legs = layout.legs
    for epoch in range(plan.epochs):
        random = np.random.default_rng([plan.seed, epoch])
        seed = int(random.integers(2**62))
        for turn, leg in enumerate(random.permutation(len(legs)).tolist(), epoch * len(legs)):
            yield Round(epoch, leg, seed, turn / (plan.epochs * len(legs)), (turn + 1) / (plan.epochs * len(legs)))


@contextlib.contextmanager
def _raised(flag: Flag, seconds: float | None) -> Iterator[Flag]:
    """Hold a flag up until the time is over or the block is left, by Ctrl-C too."""
    timer = threading.Timer(min(seconds or math.inf, threading.TIMEOUT_MAX), flag.clear)
    flag.set()
    timer.start()
    try:
        yield flag
    finally:
        timer.cancel()
        timer.join()
        flag.clear()
