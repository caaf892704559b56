"""The round driver: epochs over cached chunks, with progress, a time limit, snapshots and recovery."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import dask.config
import numpy as np
from dask.utils import parse_timedelta

from .actors import ATTEMPTS, POLL_SECONDS, WorkerLost
from .chunks import Chunks
from .plan import Plan, Progress
from .replicas import Setup
from .schedulers import Scheduler
from .shares import Layout, Share, deal
from .tasks import task
from .termination import putting_off_sigterm
from .trainer import Control, Round, Tally, Trainer
from .workers import Worker, patience

SNAPSHOT_SHARE = 0.1  # The most of the time that the default interval spends on snapshots.


class Snapshot(NamedTuple):
    weights: np.ndarray | None  # None before any training.
    progress: Progress
    best: np.ndarray | None = None  # The first matrix after the epoch that was judged best.


class Team(Protocol):
    """The workers that hold a model while it trains: its replicas, or its shards."""

    workers: list[Worker]

    def run(self, round_: Round, control: Control) -> Tally: ...
    def weights(self) -> np.ndarray: ...
    def close(self) -> None: ...


class Checkpoint(Protocol):
    def load(self) -> Snapshot | None: ...
    def save(self, snapshot: Snapshot) -> None: ...

    def identify(self, checksum: int | None) -> None:
        """Note the data's checksum, and raise if a loaded snapshot had another. None matches no checksum."""


@dataclasses.dataclass
class Driver:
    """Runs a plan. When a worker is lost, all that it held is built again from the last snapshot."""

    scheduler: Scheduler
    trainer: Trainer
    plan: Plan
    encode: Callable[[], Chunks]  # On a cluster it is called again whenever the workers change.
    form_team: Callable[[Setup], Team]
    find_shortage: Callable[[list[Worker]], str | None]  # Why the model would not fit those workers.
    report: Callable[[float], None]  # Told the part that is done.
    checkpoint: Checkpoint | None = None
    judge: Callable[[np.ndarray], float] | None = None  # From the first matrix to its loss on held-out rows.

    def run(self, weights: np.ndarray | None = None) -> Snapshot:
        """Train, from these weights or from new ones."""
        self._snapshot = self.checkpoint.load() if self.checkpoint else None
        self._first_weights, self._losses, self._deadline = weights, 0, None
        while True:
            try:
                if finished := self._attempt():
                    return finished
            except WorkerLost as error:
                self._losses += 1
                if self._losses == ATTEMPTS:
                    raise WorkerLost(f"Gave up after {ATTEMPTS} losses in a row. Is memory short? {error}") from error

    def _attempt(self) -> Snapshot | None:
        """Train until the run is over, or return None once the workers have changed."""
        workers = self._enough_workers()
        setup = self._deal(workers)
        progress, best = setup.progress, self._snapshot.best if self._snapshot else None
        if self._snapshot and progress.is_finished(self.plan):
            return self._snapshot
        with (
            contextlib.closing(self.form_team(setup)) as team,
            self._control(progress) as control,
            putting_off_sigterm() if self.checkpoint else contextlib.nullcontext(threading.Event()) as terminating,
        ):
            # After a loss, secure the very first gain: losses may come faster than the interval.
            due = time.monotonic() + (0 if self._losses else _snapshot_interval(0))
            while True:
                progress = self._run_round(team, progress, control)
                is_late = time.monotonic() >= (self._deadline or math.inf)
                # A run that may be resumed is judged only where an unbroken one would be.
                if self.judge and (
                    (is_late and not self.checkpoint) or progress.is_between_epochs() or progress.is_finished(self.plan)
                ):
                    progress = progress.judged(self.judge(weights := team.weights()[0]))
                    best = best if progress.since_best() else weights.copy()
                over = is_late or terminating.is_set() or progress.is_finished(self.plan)
                regroup = not over and not progress.step and self.scheduler.workers() != workers
                if over or regroup or time.monotonic() >= due:
                    began = time.monotonic()
                    snapshot = self._take_snapshot(team, progress, best)
                    due = time.monotonic() + _snapshot_interval(time.monotonic() - began)
                    if over or regroup:
                        return snapshot if over else None

    def _enough_workers(self) -> list[Worker]:
        """Once a run has begun, lost workers are given time to come back."""
        deadline = time.monotonic() + (0 if self._deadline is None else patience())
        while shortage := self.find_shortage(workers := self.scheduler.workers()):
            if time.monotonic() >= deadline:
                raise ValueError(shortage)
            time.sleep(POLL_SECONDS)
        return workers

    def _deal(self, workers: list[Worker]) -> Setup:
        chunks = self.encode()
        weights, progress, _ = self._starting_point(chunks.offsets[-1], self.plan.count_replicas(workers))
        sites, n_legs = sorted(workers, key=lambda worker: -worker.threads)[: progress.replicas], progress.layout.n_legs
        addresses = [sites[replica % len(sites)].address for replica in range(progress.replicas)]
        legs = [leg for share in deal(chunks, progress.layout, addresses) for leg in share]
        legs = self.scheduler.keep(legs, watch=workers)
        if self.checkpoint:
            checksums = self.scheduler.compute([task(Share.checksum, leg) for leg in legs], watch=sites)
            self.checkpoint.identify(sum(checksums))
        shares = [legs[start : start + n_legs] for start in range(0, len(legs), n_legs)]
        return Setup(self.scheduler, self.plan, progress, workers, sites, shares, weights)

    def _starting_point(self, n_rows: int, wanted: int) -> Snapshot:
        """The last snapshot, with the wanted number of replicas if that may change now."""
        if self._snapshot is None:
            layout = Layout.choose(
                n_rows, wanted, self.trainer.max_block_rows, self.trainer.margin, self.trainer.block_unit
            )
            progress = Progress(self.plan.seed, layout, min(wanted, layout.leg_blocks))
            self._snapshot = Snapshot(self._first_weights, progress)
        progress = self._snapshot.progress
        if n_rows != progress.layout.n_rows:
            if self.checkpoint:
                self.checkpoint.identify(None)
            raise ValueError("The input changed while it was being trained on.")
        if progress.step or self.plan.deterministic:
            return self._snapshot
        replicas = min(wanted, progress.layout.leg_blocks)
        return self._snapshot._replace(progress=dataclasses.replace(progress, replicas=replicas))

    def _run_round(self, team: Team, progress: Progress, control: Control) -> Progress:
        round_, began = progress.next_round(self.plan), time.monotonic()
        tally = team.run(round_, control)
        self.trainer.check(tally)
        if control.running.is_set():
            self.report(round_.stop)
        return progress.after(round_, tally, time.monotonic() - began)

    def _take_snapshot(self, team: Team, progress: Progress, best: np.ndarray | None) -> Snapshot:
        self._snapshot, self._losses = Snapshot(team.weights(), progress, best), 0
        if self.checkpoint:
            self.checkpoint.save(self._snapshot)
        return self._snapshot

    @contextlib.contextmanager
    def _control(self, progress: Progress) -> Iterator[Control]:
        """Tasks run while the flag is up. It falls when the time is over or the block is left, by Ctrl-C too."""
        done = sum(epoch.tally.rows for epoch in progress.history)

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self.report(done / (progress.layout.n_rows * self.plan.epochs))

        self._deadline = self._deadline or time.monotonic() + (self.plan.max_time or math.inf)
        # A checkpoint can resume only between rounds, so with one the last round is finished.
        seconds = math.inf if self.checkpoint else self._deadline - time.monotonic()
        flag = self.scheduler.flag()
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), flag.clear)
        flag.set()
        timer.start()
        try:
            yield Control(flag, advance if self.scheduler.shares_memory else None)
        finally:
            timer.cancel()
            timer.join()
            flag.clear()


def _snapshot_interval(last_cost: float) -> float:
    chosen = dask.config.get("chunkwise.snapshot-interval", None)
    return max(30, last_cost / SNAPSHOT_SHARE) if chosen is None else parse_timedelta(chosen)
