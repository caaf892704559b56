import collections
import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chunkwise.topology import collectives
from chunkwise.topology.deltas import BAND_ROWS, Delta
from chunkwise.topology.schedulers import open_scheduler
from chunkwise.topology.tasks import identity, task
from chunkwise.topology.threads import Threads
from chunkwise.topology.trainer import Tally

ROUTES = [collectives.tree_allreduce, collectives.ring_allreduce]
SHAPE = (2, 8 * BAND_ROWS - 5, 3)


def random_delta(rank, density):
    random = np.random.default_rng(rank)
    touched = random.random(SHAPE[:2]) < density
    changes = random.integers(1, 99, SHAPE, np.int32) * touched[..., None]
    return Delta.gather(changes, touched, {rank: Tally(rows=1)}), changes


def dense(delta):
    changes = np.zeros(SHAPE, np.int32)
    for (matrix, _), band in delta.bands.items():
        changes[matrix, band.where] = band.changes
    return changes


def check_allreduce(scheduler, route, addresses, densities):
    deltas, changes = zip(*map(random_delta, range(len(addresses)), densities), strict=True)
    parts = [task(identity, delta, on=address) for delta, address in zip(deltas, addresses, strict=True)]
    totals = scheduler.compute(route(parts, addresses))
    assert [total.tally().rows for total in totals] == [len(addresses)] * len(addresses)
    assert all(np.array_equal(dense(total), sum(changes)) for total in totals)


@given(st.sampled_from(ROUTES), st.lists(st.sampled_from([0, 0.001, 0.3, 1]), min_size=1, max_size=6))
def test_every_rank_gets_the_sum(route, densities):
    check_allreduce(Threads(), route, [None] * len(densities), densities)


@pytest.mark.parametrize("route", ROUTES)
def test_every_worker_gets_the_sum(client, route):
    with open_scheduler() as scheduler:
        check_allreduce(scheduler, route, [worker.address for worker in scheduler.workers()], [0.3, 1])


def test_only_changed_rows_travel():
    assert random_delta(0, 0.01)[0].__sizeof__() < 0.02 * random_delta(0, 1)[0].__sizeof__()


@pytest.mark.parametrize(("route", "most"), [(collectives.tree_allreduce, 6), (collectives.ring_allreduce, 4)])
@pytest.mark.parametrize("n", [4, 16])
def test_no_ranks_traffic_grows_with_their_number(monkeypatch, route, most, n):
    traffic = collections.Counter()

    def run_now(function, *arguments, on):
        inputs = [argument for argument in arguments if isinstance(argument, tuple)]
        for rank, delta in inputs:
            traffic.update({rank: delta.__sizeof__(), on: delta.__sizeof__()} if rank != on else {})
        return on, function(*(argument[1] if isinstance(argument, tuple) else argument for argument in arguments))

    monkeypatch.setattr("chunkwise.topology.collectives.task", run_now)
    monkeypatch.setattr("chunkwise.topology.reduce.task", run_now)
    parts = [(rank, random_delta(rank, 1)[0]) for rank in range(n)]
    route(parts, range(n))
    assert 0 < max(traffic.values()) <= most * parts[0][1].__sizeof__()


@pytest.mark.parametrize(("n", "n_bytes", "ring"), [(8, 1e3, False), (8, 1e8, True), (512, 1e8, False)])
def test_the_ring_is_for_large_values_and_moderate_clusters(n, n_bytes, ring):
    assert (collectives.ring_cost(n, n_bytes).seconds < collectives.tree_cost(n, n_bytes).seconds) == ring


@given(st.lists(st.sampled_from([0, 0.1, 0.35, 0.5, 0.7]), min_size=2, max_size=4))
def test_a_sums_rows_do_not_depend_on_which_replicas_shared_a_lane(densities):
    deltas, changes = zip(*map(random_delta, range(len(densities)), densities), strict=True)
    merged, together = functools.reduce(Delta.merge, deltas), Delta.gather(sum(changes), sum(changes).any(axis=2), {})
    assert merged.bands.keys() == together.bands.keys()
    assert all(np.array_equal(band.rows, together.bands[key].rows) for key, band in merged.bands.items())
