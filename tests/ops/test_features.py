import collections
import functools

import numpy as np
import pyarrow as pa
import pytest
from faults import kill_worker
from hypothesis import given
from hypothesis import strategies as st

from chunkwise.ops.features.alphabet import Alphabet
from chunkwise.ops.features.counts import Counts
from chunkwise.ops.features.moments import Moments
from chunkwise.ops.features.store import Publisher
from chunkwise.ops.text.tokens import Tokens
from chunkwise.topology.schedulers import open_scheduler
from chunkwise.topology.tasks import task


@given(st.lists(st.lists(st.text("abé", max_size=2)), min_size=1), st.integers(1, 3))
def test_ids_follow_count_then_word_for_any_partitioning(chunks, min_count):
    parts = [Tokens.from_lists(pa.array([chunk], pa.list_(pa.string()))).count() for chunk in chunks]
    kept = functools.reduce(Counts.merge, parts).most_frequent(min_count)
    expected = sorted((-n, word) for word, n in collections.Counter(sum(chunks, [])).items() if n >= min_count)  # noqa: RUF017
    assert list(zip(-kept.counts, kept.values.to_pylist(), strict=True)) == expected


def test_counts_go_past_32_bits():
    counts = Counts(pa.array(["a", "b"]), np.array([2**31, 2**40]))
    assert counts.merge(counts).most_frequent().counts.tolist() == [2**41, 2**32]


@pytest.mark.parametrize("size", [3, 300])
def test_an_alphabet_grows_without_changing_an_id(size):
    grown = Alphabet(map(str, range(size))).extended(["new", "1", "new"])
    assert grown.ids(pa.array(["2", "new", "other", None])).tolist() == [2, size, -1, -1]
    assert grown.ids(pa.array([1, 2])).tolist() == [-1, -1]


def test_an_alphabet_refuses_repeats():
    with pytest.raises(ValueError, match="'a' occurs more than once"):
        Alphabet(["a", "b", "a"])


def read_on_every_worker(scheduler, entry):
    reads = [task(lambda e: len(e.get()), entry, on=worker.address) for worker in scheduler.workers() for _ in range(6)]
    return set(scheduler.compute(reads))


def test_each_worker_fetches_a_version_once(client):
    with open_scheduler() as scheduler:
        store = Publisher(scheduler)
        store.publish(words=Alphabet("ab"))
        first = store.entry("words")
        store.publish(words=Alphabet("abc"))
        assert read_on_every_worker(scheduler, store.entry("words")) == {3}
        assert read_on_every_worker(scheduler, first) == read_on_every_worker(scheduler, first) == {2}
        assert first.store.call("count_fetches") == 4


def test_the_driver_rebuilds_a_lost_store(client):
    with open_scheduler() as scheduler:
        store = Publisher(scheduler)
        store.publish(words=Alphabet("ab"))
        store.publish(tags=Alphabet("xyz"))
        kill_worker(client, store.entry("words").store.address)
        assert read_on_every_worker(scheduler, store.entry("words")) == {2}
        assert read_on_every_worker(scheduler, store.entry("tags")) == {3}


def test_the_moments_of_a_long_narrow_matrix_are_numpys():
    values = np.random.default_rng(0).normal(1e6, 1, (40_003, 3))
    values[::7, 1], values[:, 2] = np.nan, 0.1
    found = Moments.of(values, None)
    np.testing.assert_allclose(found.variance, np.nanvar(values, axis=0, ddof=1), rtol=1e-8, atol=1e-20)
    np.testing.assert_equal([found.missing, found.low], [np.isnan(values).sum(axis=0), np.nanmin(values, axis=0)])
    assert found.mean[2] == 0.1
