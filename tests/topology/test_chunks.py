import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from chunkwise.topology.chunks import Chunks
from chunkwise.topology.schedulers import open_scheduler
from chunkwise.topology.shares import Layout, deal
from chunkwise.topology.spill import spill
from chunkwise.topology.threads import Threads


@pytest.mark.parametrize("npartitions", [None, 1, 7])
def test_chunks_keep_the_rows_in_order_and_give_every_core_work(any_scheduler, npartitions):
    rows = pd.Series(np.arange(300_000)[::-1])
    with dask.config.set(num_workers=2), open_scheduler() as scheduler:
        chunks = Chunks.pin(dd.from_pandas(rows, npartitions) if npartitions else rows, scheduler)
        assert len(chunks.parts) >= 2
        assert np.array_equal(chunks.map(np.array).reduce(np.append), rows)
        assert chunks.map(lambda chunk: chunk.index[0]).compute() == chunks.offsets[:-1]


def test_cached_chunks_are_computed_once():
    calls = []
    cached = Chunks.pin(pd.Series([1, 2]), Threads()).map(lambda chunk: calls.append(1) or chunk.sum()).cache()
    assert cached.compute() == cached.compute() == [3]
    assert calls == [1]


def test_chunks_past_the_budget_are_mapped_from_disk_and_leave_no_file(tmp_path):
    with dask.config.set({"chunkwise.memory-budget": "20kB", "temporary-directory": str(tmp_path)}):
        arrays = Chunks(Threads().put(range(5)), Threads()).map(lambda i: np.full(1000, i)).cache().compute()
    assert sum(array.flags.writeable for array in arrays) == 2
    assert [array.sum() for array in arrays] == [0, 1000, 2000, 3000, 4000]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("value", [[], [pa.array(["a", None]), pa.array([], pa.int8())]])
def test_a_spilled_value_is_equal(value):
    assert spill(value) == value


@given(
    lengths=st.lists(st.integers(0, 40), min_size=1).filter(sum),
    block_rows=st.integers(1, 9),
    margin=st.integers(0, 12),
    n_legs=st.integers(1, 3),
    n_replicas=st.integers(1, 4),
    packed=st.booleans(),
)
def test_blocks_are_dealt_evenly_whatever_the_chunks(lengths, block_rows, margin, n_legs, n_replicas, packed):
    rows, scheduler = np.arange(sum(lengths)), Threads()
    layout = Layout(len(rows), block_rows, margin, n_legs)
    assume(layout.n_blocks >= n_legs * n_replicas)
    scheduler.shares_memory = not packed
    chunks = Chunks(scheduler.put(np.split(rows, np.cumsum(lengths)[:-1])), scheduler)
    dealt = [scheduler.compute(legs) for legs in deal(chunks, layout, [None] * n_replicas)]
    assert np.ptp([[len(leg.blocks) for leg in legs] for legs in dealt], axis=0).max() <= 1
    spans = sorted((block, leg.span(block)) for legs in dealt for leg in legs for block in leg.blocks)
    assert np.concatenate([span.rows[span.start : span.stop] for _, span in spans]).tolist() == rows.tolist()
    for block, span in spans:
        start = max(block * block_rows - margin, 0)
        assert (span.position, span.rows.tolist()) == (start, rows[start : (block + 1) * block_rows + margin].tolist())


def test_very_many_small_partitions_are_joined_in_order(any_scheduler):
    frame = dd.from_pandas(pd.DataFrame({"x": range(3000)}), npartitions=300)
    with open_scheduler() as scheduler:
        chunks = Chunks.pin(frame[frame["x"] % 100 > 30], scheduler).compute()
    assert len(chunks) < 100
    assert pd.concat(chunks)["x"].tolist() == [x for x in range(3000) if x % 100 > 30]


def test_a_small_partition_is_not_cut_for_many_cores():
    with dask.config.set(num_workers=64):
        assert len(Chunks.pin(dd.from_pandas(pd.Series(range(1000)), 1), Threads())) == 1


def test_few_threads_at_once_go_through_many_columns_of_strings():
    def thread_of(chunk):
        time.sleep(0.01)
        return threading.get_ident()

    frame = dd.from_pandas(pd.DataFrame("a", range(32), list("abcdefghijklmnop")), 32)
    with dask.config.set(num_workers=16):
        assert len(set(Chunks.pin(frame, Threads()).map(thread_of).compute())) <= 4
