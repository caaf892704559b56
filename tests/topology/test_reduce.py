import operator

import dask
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chunkwise as cw


@given(st.integers(1, 70))
def test_parts_are_folded_once_each_and_in_order(n):
    assert cw.tree_reduce([[i] for i in range(n)], operator.add).compute() == list(range(n))


def test_the_grouping_is_the_link_maps():
    assert cw.tree_reduce(range(6), lambda a, b: (a, b)).compute() == ((0, ((1, 2), 3)), (4, 5))


def test_delayed_futures_and_values_mix(client):
    parts = [dask.delayed(str)(1), client.submit(str, 2), "3", client.scatter("4")]
    assert cw.tree_reduce(parts, operator.add).compute() == "1234"


def test_values_that_look_like_tasks_stay_values():
    assert cw.tree_reduce([(len, "ab"), (len, "c")], operator.add).compute() == (len, "ab", len, "c")


def test_nothing_to_fold_is_an_error():
    with pytest.raises(ValueError, match="at least one"):
        cw.tree_reduce([], operator.add)
