"""Training on column shards, as a team for the round driver."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...topology.actors import ActorHandle
from ...topology.collectives import broadcast
from ...topology.replicas import Setup
from ...topology.shares import Share
from ...topology.spill import FLOATS_PER_BAND, array_on_disk
from ...topology.tasks import task
from ...topology.trainer import Control, Queue, Round, Tally
from .shard import Batch, Shard, weigh
from .trainer import Word2VecTrainer

PAIRS_PER_BATCH = 300_000  # More would be staler; fewer would leave the shards waiting for the network.
MIN_BATCHES = 256  # In an epoch.
BLOCKS_PER_BATCH = 16  # From all over the corpus, so that no topic's words crowd into one batch.


@dataclass(frozen=True, eq=False)
class ShardedTrainer(Word2VecTrainer):
    @property
    def batch_rows(self) -> int:
        pairs_per_token = (self.window + 1) * (self.negative + 1)
        return max(min(PAIRS_PER_BATCH // pairs_per_token, int(self.new_counts.sum()) // MIN_BATCHES), 256)

    @property
    def max_block_rows(self) -> int:
        return min(max(self.batch_rows // BLOCKS_PER_BATCH, 2 * self.margin), self.batch_rows)

    @property
    def margin(self) -> int:
        return 3 * self.window  # Margins travel with every batch.

    @property
    def damping(self) -> np.ndarray:
        """Little for most rows, or they would learn slowly. The busiest have updates to spare, and would oscillate."""
        work = self.learning_rate * self.batch_rows * self.usage.kept * self.usage.stiffness
        return np.clip(0.15 * work, 0.25, 2.0).astype(np.float32)


class Shards:
    """After a loss all shards are made anew from one snapshot, so a stale call can never reach a live one."""

    def __init__(self, trainer: ShardedTrainer, n_shards: int, setup: Setup) -> None:
        self._trainer, self._setup, scheduler = trainer, setup, setup.scheduler
        hosts = list(itertools.islice(itertools.cycle(setup.workers), n_shards))
        self.workers = [*setup.sites, *hosts]
        edges = [trainer.vector_size * shard // n_shards for shard in range(n_shards + 1)]
        self._columns = list(itertools.starmap(range, itertools.pairwise(edges)))
        addresses = [worker.address for worker in self.workers]
        self._caller, *copies = scheduler.keep(broadcast(scheduler.lend(trainer), addresses), watch=self.workers)
        self._shards: list[ActorHandle] = []
        damping = trainer.damping
        try:
            for copy, columns, host in zip(copies, self._columns, hosts, strict=True):
                self._shards.append(scheduler.actor(Shard, copy, columns, setup.progress.seed, damping, on=host))
            if setup.weights is not None:
                self._write(setup.weights)
        except BaseException:
            self.close()
            raise

    def run(self, round_: Round, control: Control) -> Tally:
        share, address = self._setup.shares[0][round_.leg], self._setup.sites[0].address
        tally = task(_call_shards, self._caller, self._shards, share, round_, control, on=address)
        return self._setup.scheduler.compute([tally], watch=self.workers)[0]

    def weights(self) -> np.ndarray:
        """Mapped from a temporary file, which is written a band at a time."""
        return array_on_disk(self._trainer.shape, (self._read(side, rows) for side, rows in self._bands()))

    def close(self) -> None:
        self._setup.scheduler.dismiss(self._shards)

    def _bands(self) -> Iterator[tuple[int, slice]]:
        n_sides, n_rows, width = self._trainer.shape
        step = math.ceil(FLOATS_PER_BAND / width)
        return ((side, slice(start, start + step)) for side in range(n_sides) for start in range(0, n_rows, step))

    def _read(self, side: int, rows: slice) -> np.ndarray:
        replies = [shard.send("read", side, rows) for shard in self._shards]
        return np.hstack([reply() for reply in replies])

    def _write(self, weights: np.ndarray) -> None:
        for side, rows in self._bands():
            for shard, columns in zip(self._shards, self._columns, strict=True):
                shard.call("write", side, rows, np.array(weights[side, rows, columns.start : columns.stop]))


def _call_shards(
    trainer: ShardedTrainer, shards: list[ActorHandle], share: Share, round_: Round, control: Control
) -> Tally:
    def step(last: tuple[Batch, np.ndarray] | None, batch: Batch | None) -> list[np.ndarray]:
        serial = round_.start, next(numbers)
        replies = [shard.send("step", serial, last, batch) for shard in shards]
        return [reply() for reply in replies]

    tally, last, numbers = Tally(), None, itertools.count()
    queue = iter(Queue(share, round_, control))
    while visits := list(itertools.islice(queue, trainer.batch_rows // trainer.max_block_rows)):
        spans = [visit.span for visit in visits]
        batch = Batch.pack(spans, round_.seed, trainer.rate(visits[0].start))
        sizes, loss = weigh(step(last, batch), batch.rate)
        last = batch, sizes
        tally = tally.merge(Tally(loss, len(sizes), sum(span.stop - span.start for span in spans)))
    step(last, None)
    return tally
