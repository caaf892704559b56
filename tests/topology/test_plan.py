import itertools

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from chunkwise.topology.plan import Plan, Progress
from chunkwise.topology.shares import Layout
from chunkwise.topology.trainer import Tally


@given(st.integers(1, 3000), st.integers(1, 3), st.integers(1, 40), st.booleans())
def test_rounds_visit_every_block_once_an_epoch_as_the_run_goes_from_0_to_1(n_blocks, n_legs, replicas, average):
    assume(n_blocks // n_legs >= replicas)
    plan, layout = Plan(epochs=2, seed=0, average=average), Layout(n_blocks, 1, 0, n_legs)
    progress, rounds, visited = Progress(0, layout, replicas), [], []
    while not progress.is_finished(plan):
        rounds.append(round_ := progress.next_round(plan))
        shares = [layout.blocks(round_.leg)[replica::replicas][round_.blocks] for replica in range(replicas)]
        assert all(shares)
        visited += itertools.chain(*shares)
        progress = progress.after(round_, Tally(rows=sum(map(len, shares))), 0.0)
    assert sorted(visited[:n_blocks]) == sorted(visited[n_blocks:]) == list(range(n_blocks))
    assert [epoch.tally.rows for epoch in progress.history] == [n_blocks] * 2
    assert [0, *(each.stop for each in rounds)] == pytest.approx([*(each.start for each in rounds), 1])
