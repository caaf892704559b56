import numpy as np
import pytest

from chunkwise.ops.changes import collect_changes
from chunkwise.ops.embedding import merging
from chunkwise.ops.embedding.usage import Usage
from chunkwise.topology.deltas import Delta, fixed_point_scale
from chunkwise.topology.trainer import Tally

N_REPLICAS, RATE = 8, 0.02


def merge(rows, spread):
    random, n_words, size, n_replicas = np.random.default_rng(0), 50, 4, N_REPLICAS
    shares = np.sort(random.dirichlet(np.full(n_words, 0.5)))[::-1]
    usage = Usage(shares, shares, np.full(n_words, 1 / n_words), kept=0.5, cbow=False, window=5, negative=5)
    weights = random.normal(1, 1, (2, n_words, size)).astype(np.float32)
    changes, sums = random.normal(0, spread, weights.shape).astype(np.float32), np.zeros(weights.shape, np.int32)
    touched, trained = np.ones((2, n_words), bool), weights + changes
    collect_changes(trained, weights, touched, np.float32(fixed_point_scale(n_replicas)), sums)
    delta = Delta.gather(sums, touched, dict.fromkeys(range(n_replicas), Tally(np.log(2), 1, rows)))
    rule = merging.CurvatureRule(usage, weights, delta, RATE)
    np.testing.assert_array_equal(trained, weights)
    merged = np.zeros_like(weights)
    for side in 0, 1:
        rule(side, delta.bands[side, 0], merged)
    return usage, weights, changes / n_replicas, merged


@pytest.mark.parametrize("rows", [1, 300, 10**9])
def test_the_rule_is_the_formula(rows):
    usage, weights, mean, merged = merge(rows, spread=0.1)
    for side in 0, 1:
        other = (weights + mean)[1 - side]
        values, directions = np.linalg.eigh(other.T * usage.curvature[1 - side] @ other)
        values[-1] *= 1 if side else merging.COMMON_DIRECTION
        work = RATE * 0.25 * rows * 0.5 * 6 * np.outer(usage.curvature[side], values)
        expected = (mean[side] @ directions * np.expm1(-N_REPLICAS * work) / np.expm1(-work)) @ directions.T
        np.testing.assert_allclose(merged[side], expected, atol=0.1 * np.abs(expected).max())


def test_no_row_moves_further_than_a_typical_row_is_long_or_the_mean_change():
    _, weights, mean, merged = merge(rows=1, spread=4)
    typical, means, lengths = (np.linalg.norm(rows, axis=2) for rows in (weights, mean, merged))
    assert np.all(lengths <= np.maximum(means * 1.001, typical.mean()))
    assert np.all(lengths >= means * 0.999)
