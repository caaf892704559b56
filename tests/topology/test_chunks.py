import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chunkwise.topology import shares
from chunkwise.topology.chunks import Chunks
from chunkwise.topology.schedulers import Threads, open_scheduler
from chunkwise.topology.spill import spill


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


@given(st.lists(st.integers(0, 40), min_size=1).filter(sum), st.integers(1, 9), st.integers(0, 12), st.integers(10, 99))
def test_blocks_and_margins_do_not_depend_on_the_chunks(lengths, block_rows, margin, leg_rows):
    rows, scheduler = np.arange(sum(lengths)), Threads()
    chunks = Chunks(scheduler.put(np.split(rows, np.cumsum(lengths)[:-1])), scheduler)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shares, "LEG_ROWS", leg_rows)
        dealt = scheduler.compute(shares.deal(chunks, shares.Layout(len(rows), block_rows, margin), None))
    spans = [share.span(block) for share in dealt for block in share.blocks]
    assert np.concatenate([span.rows[span.start : span.stop] for span in spans]).tolist() == rows.tolist()
    for block, span in enumerate(spans):
        assert (
            span.rows.tolist() == rows[max(block * block_rows - margin, 0) : (block + 1) * block_rows + margin].tolist()
        )
        assert span.position == span.rows[0]
