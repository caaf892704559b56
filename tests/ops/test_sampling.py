import heapq
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chunkwise.ops.embedding.huffman import huffman_paths, huffman_tree, is_tree
from chunkwise.ops.embedding.sampling import alias_table, keep_probabilities, noise_probabilities

falling_counts = st.lists(st.integers(1, 9) | st.integers(1, 2**40), min_size=2).map(lambda c: np.sort(c)[::-1].copy())


@given(falling_counts)
def test_the_alias_table_holds_the_noise_distribution(counts):
    table = alias_table(noise_probabilities(counts))
    own = (table[:, 0] + 1.0) / 2**32
    drawn = (own + np.bincount(table[:, 1], 1 - own, len(counts))) / len(counts)
    np.testing.assert_allclose(drawn, counts**0.75 / np.sum(counts**0.75), atol=1e-8)


def test_subsampling_follows_the_formula():
    assert keep_probabilities(np.array([900, 99, 1]), 0.1) == pytest.approx([(3 + 1) / 9, 1, 1])


@given(falling_counts)
def test_huffman_codes_are_optimal_and_prefix_free(counts):
    tree = huffman_tree(counts)
    starts, branches = huffman_paths(tree)
    heap, optimum = sorted(counts.tolist()), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        optimum += joined
    assert np.diff(starts) @ counts == optimum
    codes = sorted("".join(map(str, branches[a:b] & 1)) for a, b in itertools.pairwise(starts))
    assert not any(second.startswith(first) for first, second in itertools.pairwise(codes))
    assert is_tree(tree, len(counts))


@pytest.mark.parametrize("tree", [[0, 1, 2, -1, 3], [0, 2, 99, -1, 1], [0, 2, 3, -1]])
def test_a_cycle_or_a_stray_branch_is_no_tree(tree):
    assert not is_tree(np.array(tree), 3)
