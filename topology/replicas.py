"""Replicas: copies of a model that each train on a share, and merge their changes after every round."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .blas import single_threaded_blas
from .collectives import allreduce, broadcast
from .deltas import Band, Delta, fixed_point_scale
from .plan import Plan, Progress
from .reduce import merge, tree_reduce
from .schedulers import Scheduler
from .shares import Share
from .tasks import Part, task
from .threads import in_threads
from .trainer import Control, MergeRule, Queue, Round, Tally, Trainer
from .workers import Worker

MIN_BLOCKS_PER_THREAD = 4  # Of the largest size. With less to do, threads save little and disturb each other much.


class Setup(NamedTuple):
    """What the driver hands to a team."""

    scheduler: Scheduler
    plan: Plan
    progress: Progress
    workers: list[Worker]
    sites: list[Worker]  # Replica r is at site ``r % len(sites)``.
    shares: list[list[Part]]  # By replica and leg.
    weights: np.ndarray | None  # None to start from the seed.


class _Job(NamedTuple):
    """What the tasks of one round have in common."""

    round: Round
    control: Control
    n_replicas: int
    average: bool
    most_rows: int  # That a replica could train on.


class Replicas:
    """Each site holds the merged model. Its replicas run in *lanes*: one after another, on one working copy."""

    def __init__(self, trainer: Trainer, setup: Setup) -> None:
        self.workers, self._setup = setup.sites, setup
        self._addresses = [site.address for site in setup.sites]
        self._n_bytes = 4 * math.prod(trainer.shape)
        layout = setup.progress.layout
        self._most_rows = (layout.leg_blocks // len(setup.shares) + 2) * layout.block_rows
        scheduler, n = setup.scheduler, len(setup.sites)
        copies = broadcast(scheduler.lend(trainer), self._addresses)
        self._trainers = scheduler.keep(
            self._at_each_site(_prepare, copies, [len(setup.shares)] * n), watch=self.workers
        )
        self._models: list[Part] = []
        self._snapshot = setup.weights
        if setup.weights is None:
            self._models = scheduler.start(self._at_each_site(_initialise, self._trainers, [setup.progress.seed] * n))

    def run(self, round_: Round, control: Control) -> Tally:
        scheduler, plan = self._setup.scheduler, self._setup.plan
        if self._snapshot is not None:
            copies, self._snapshot = broadcast(scheduler.lend(self._snapshot), self._addresses), None
            self._models = scheduler.start(self._at_each_site(_copy, self._trainers, copies))
        job = _Job(round_, control, len(self._setup.shares), plan.average, self._most_rows)
        models, tally = self._train_alone(job) if job.n_replicas == 1 else self._train_and_merge(job)
        # Only the tally is awaited, so the next round is on its way while this one's merge finishes.
        tally, *self._models = scheduler.start([tally, *models])
        return scheduler.compute([tally], watch=self.workers)[0]

    def weights(self) -> np.ndarray:
        (weights,) = self._setup.scheduler.compute(self._models[:1], watch=self.workers)
        if not self._setup.scheduler.shares_memory:
            self._snapshot = weights  # Going on from here lets the scheduler forget the tasks of all earlier rounds.
        return weights

    def close(self) -> None:
        self._setup.scheduler.release(self._models)

    def _train_alone(self, job: _Job) -> tuple[list[Part], Part]:
        (site,), plan = self.workers, self._setup.plan
        share, threads = self._setup.shares[0][job.round.leg], 1 if plan.deterministic else plan.threads_on(site)
        in_place = self._setup.scheduler.shares_memory
        both = task(
            _train_only_replica, self._trainers[0], self._models[0], job, threads, share, in_place, on=site.address
        )
        return [task(operator.getitem, both, 0, on=site.address)], task(operator.getitem, both, 1, on=site.address)

    def _train_and_merge(self, job: _Job) -> tuple[list[Part], Part]:
        deltas = [self._train_site(i, job) for i in range(len(self.workers))]
        totals = allreduce(deltas, self._addresses, self._n_bytes)
        threads = [self._setup.plan.threads_on(site) for site in self.workers]
        models = self._at_each_site(functools.partial(_apply, job), self._trainers, self._models, totals, threads)
        return models, task(Delta.tally, totals[0], on=self._addresses[0])

    def _train_site(self, i: int, job: _Job) -> Part:
        site, plan = self.workers[i], self._setup.plan
        replicas = range(i, job.n_replicas, len(self.workers))
        n_lanes = min(len(replicas), plan.threads_on(site))
        threads = 1 if plan.deterministic else plan.threads_on(site) // n_lanes
        lanes = []
        for lane in (replicas[k::n_lanes] for k in range(n_lanes)):
            shares = (self._setup.shares[replica][job.round.leg] for replica in lane)
            lanes.append(
                task(_train_lane, self._trainers[i], self._models[i], job, threads, lane, *shares, on=site.address)
            )
        return lanes[0] if n_lanes == 1 else tree_reduce(lanes, merge, workers=[site.address] * n_lanes)

    def _at_each_site(self, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Part]:
        return [task(function, *row, on=address) for address, *row in zip(self._addresses, *columns, strict=True)]


def count_copies(plan: Plan, n_replicas: int, workers: list[Worker], shares_memory: bool) -> int:
    """How many times the size of the model a site needs at most."""
    if n_replicas == 1:
        return 2 if shares_memory else 3
    n_lanes = min(-(-n_replicas // len(workers)), max(map(plan.threads_on, workers)))
    # A lane has a working copy and its sums. Then come the model before and after, and the sums on their way.
    return 2 * n_lanes + 2 + (1 if shares_memory else 4)


def _prepare(trainer: Trainer, n_replicas: int) -> Trainer:
    return trainer.prepare(n_replicas)


def _initialise(trainer: Trainer, seed: int) -> np.ndarray:
    return trainer.initial_weights(seed)


def _copy(trainer: Trainer, weights: np.ndarray) -> np.ndarray:
    return trainer.copy(weights)


def _train_only_replica(
    trainer: Trainer, weights: np.ndarray, job: _Job, n_threads: int, share: Share, in_place: bool
) -> tuple[np.ndarray, Tally]:
    weights = weights if in_place else trainer.copy(weights)  # A worker may run a task twice.
    return weights, _train(trainer, weights, Queue(share, job.round, job.control), n_threads)[0]


def _train_lane(
    trainer: Trainer, base: np.ndarray, job: _Job, n_threads: int, replicas: range, *shares: Share
) -> Delta:
    weights, sums, tallies = trainer.copy(base), np.zeros(trainer.shape, np.int32), {}
    ever_touched = np.zeros(trainer.shape[:2], bool)
    for replica, share in zip(replicas, shares, strict=True):
        tallies[replica], touched = _train(trainer, weights, Queue(share, job.round, job.control), n_threads)
        weight = tallies[replica].rows / job.most_rows if job.average else 1.0
        trainer.collect(weights, base, touched, weight * fixed_point_scale(job.n_replicas), sums)
        ever_touched |= touched
    return Delta.gather(sums, ever_touched, tallies)


def _train(trainer: Trainer, weights: np.ndarray, queue: Queue, n_threads: int) -> tuple[Tally, np.ndarray]:
    """One replica's round: its threads take blocks from one queue, and update one model without locks."""
    worthwhile = max(queue.n_rows // (MIN_BLOCKS_PER_THREAD * trainer.max_block_rows), 1)
    n_threads = min(n_threads, trainer.max_threads, worthwhile)
    tallies, touched = zip(
        *in_threads(lambda _: trainer.train(weights, queue, n_threads), range(n_threads), n_threads), strict=True
    )
    return Tally.total(tallies), functools.reduce(operator.or_, touched)


def _apply(job: _Job, trainer: Trainer, weights: np.ndarray, delta: Delta, n_threads: int) -> np.ndarray:
    merged = trainer.copy(weights)
    with single_threaded_blas():
        rule = _averaging(job, delta) if job.average else trainer.merge_rule(weights, delta, job.round)
        in_threads(lambda key: rule(key[0], delta.bands[key], merged), delta.bands, n_threads)
    return merged


def _averaging(job: _Job, delta: Delta) -> MergeRule:
    """Each replica's changes were weighted by the rows that it trained on."""
    factor = np.float32(job.most_rows / (delta.tally().rows * fixed_point_scale(job.n_replicas)))

    def add(matrix: int, band: Band, weights: np.ndarray) -> None:
        weights[matrix, band.where, : band.changes.shape[1]] += band.changes * factor

    return add
