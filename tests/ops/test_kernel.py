"""The compiled kernel against word2vec written plainly in NumPy."""

import itertools
import os
import platform
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from scipy.special import expit

from chunkwise.ops.embedding.block import MAX_INPUTS, MAX_OUTPUTS
from chunkwise.ops.embedding.huffman import huffman_tree
from chunkwise.ops.embedding.model import LAG, REUSE
from chunkwise.ops.embedding.shard import Batch, Shard, weigh
from chunkwise.ops.embedding.trainer import Word2VecTrainer
from chunkwise.ops.memory import aligned_zeros
from chunkwise.topology.shares import Span
from chunkwise.topology.trainer import Visit

COUNTS = 200_000 // np.arange(1, 401) ** 2
SEED = 12345


def split_mix(seed, counter):
    bits = (seed + counter * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return divmod(bits ^ bits >> 31, 2**32)


def outputs_of(trainer, word, centre):
    """Output rows and their labels."""
    if trainer.tree is not None:
        path, branch = [], trainer.tree[word]
        while branch >= 0:
            path.insert(0, (branch // 2, 1 - branch % 2))
            branch = trainer.tree[len(COUNTS) + branch // 2]
        return path
    negatives = []
    for k in range(trainer.negative):
        generation = (centre // LAG + k % REUSE) // REUSE
        column, height = split_mix(SEED + 1, (generation * LAG + centre % LAG) * trainer.negative + k)
        own = column * len(COUNTS) >> 32
        threshold, alias = trainer.tables.aliases[own]
        negatives.append(own if height <= threshold else alias)
    return [(word, 1)] + [(negative, 0) for negative in negatives if negative != word]


def train_plainly(trainer, weights, stream):
    inputs, outputs = weights.astype(float)
    kept = [
        (word, np.count_nonzero(stream[:i] < 0), 1 + (split_mix(SEED, i)[1] * trainer.window >> 32))
        for i, word in enumerate(stream.tolist())
        if word >= 0 and split_mix(SEED, i)[0] <= trainer.tables.keep[word]
    ]
    losses = []

    def step(x, batch):
        rows, labels = map(np.array, zip(*batch, strict=True))
        dots = x @ outputs[rows].T
        losses.extend(np.logaddexp(0, np.where(labels, -dots, dots)).ravel())
        gradients = trainer.learning_rate * (labels - expit(dots))
        change = gradients @ outputs[rows]
        np.add.at(outputs, rows, gradients.T @ x)
        return change

    for centre, (word, sentence, radius) in enumerate(kept):
        context = [w for i, (w, s, _) in enumerate(kept) if s == sentence and 0 < abs(i - centre) <= radius]
        if not context:
            continue
        wanted = outputs_of(trainer, word, centre)
        batches = [wanted[j : j + MAX_OUTPUTS] for j in range(0, len(wanted), MAX_OUTPUTS)]
        if trainer.cbow:
            mean = inputs[context].mean(axis=0, keepdims=True)
            np.add.at(inputs, context, sum(step(mean, batch) for batch in batches))
        else:
            for some in (context[i : i + MAX_INPUTS] for i in range(0, len(context), MAX_INPUTS)):
                for batch in batches:
                    np.add.at(inputs, some, step(inputs[some], batch))
    return np.stack([inputs, outputs]), losses


def make_case(cbow, negative, size, window=3, sample=0.0, rate=0.01):
    random = np.random.default_rng(size)
    trainer = Word2VecTrainer(
        COUNTS, COUNTS, None if negative else huffman_tree(COUNTS), size, cbow, window, negative, sample, rate
    )
    trainer = trainer.prepare(1)
    weights = trainer.copy(np.zeros(trainer.shape))
    weights[..., :size] = random.normal(0, size**-0.25, (2, len(COUNTS), size))
    stream = random.permutation(len(COUNTS))[:300].astype(np.int32)
    stream[random.integers(300, size=15)] = -1
    return trainer, weights, stream


def train(trainer, weights, *spans, n_threads=1):
    return trainer.train(weights, [Visit(span, SEED, 0.0, 0.0) for span in spans], n_threads)[0]


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("negative", [0, 1, 5, 11])
@pytest.mark.parametrize(("size", "window", "sample"), [(1, 1, 0), (20, 3, 1e-5), (100, 5, 0), (300, 10, 0)])
def test_the_kernel_matches_numpy(cbow, negative, size, window, sample):
    # The rate is small, as a row that stands twice in a block sees its own first update in the kernel only.
    trainer, weights, stream = make_case(cbow, negative, size, window, sample, rate=0.002)
    before, (expected, losses) = weights.copy(), train_plainly(trainer, weights, stream)
    tally = train(trainer, weights, Span(stream, 0, len(stream), 0))
    assert np.abs(weights - expected).max() < 0.003 * np.abs(expected - before).max()
    assert tally.examples == len(losses)
    assert tally.loss == pytest.approx(sum(losses), rel=1e-3)
    assert not weights[..., size:].any()


def test_a_confidently_wrong_pair_gets_the_full_gradient():
    trainer, weights, _ = make_case(cbow=False, negative=0, size=1, window=1)
    weights[0, :, 0], weights[1, :, 0] = 10, 10 * (2 * (trainer.tree[0] & 1) - 1)
    tally = train(trainer, weights, Span(np.int32([0, 7]), 0, 1, 0))
    assert (tally.loss, weights[0, 7, 0]) == pytest.approx((100, 10 - 10 * trainer.learning_rate))


def test_cutting_a_sentence_into_spans_loses_no_pair():
    trainer, whole, stream = make_case(cbow=True, negative=0, size=20, sample=1e-4)
    cut = trainer.copy(whole)
    train(trainer, whole, Span(stream, 0, 300, 0))
    train(trainer, cut, Span(stream[:130], 0, 100, 0), Span(stream[70:], 30, 230, 70))
    np.testing.assert_array_equal(cut, whole)


def test_a_threads_own_rows_are_published_in_full_while_they_change_little():
    trainer, alone, stream = make_case(cbow=True, negative=5, size=20, rate=1e-4)
    before, shared = alone.copy(), trainer.copy(alone)
    train(trainer, alone, Span(stream, 0, 300, 0))
    train(trainer, shared, Span(stream, 0, 300, 0), n_threads=2)
    assert np.abs(shared - alone).max() < 1e-3 * np.abs(alone - before).max()


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize(("size", "edges"), [(20, [0, 20]), (35, [0, 1, 18, 35])])
def test_shards_together_do_what_the_kernel_does(cbow, size, edges):
    # At so small a rate, stale and damped gradients are the same as fresh ones.
    trainer, weights, stream = make_case(cbow, negative=11, size=size, window=8, rate=2e-6)
    before, spans = weights.copy(), [Span(stream[:130], 0, 100, 0), Span(stream[70:], 30, 230, 70)]
    tally = train(trainer, weights, *spans)
    shards = [Shard(trainer, range(*columns), 0, np.ones(weights.shape[:2])) for columns in itertools.pairwise(edges)]
    for side, (shard, columns) in itertools.product((0, 1), zip(shards, itertools.pairwise(edges), strict=True)):
        shard.write(side, slice(None), before[side, :, slice(*columns)])
    batch = Batch.pack(spans, SEED, trainer.learning_rate)
    sizes, loss = weigh([shard.measure(batch) for shard in shards], batch.rate)
    for shard in shards:
        shard.measure(Batch.pack(spans[:1], SEED + 1, 1.0))  # Another batch in between disturbs nothing.
        shard.adjust(batch, sizes)
    joined = np.stack([np.hstack([shard.read(side, slice(None)) for shard in shards]) for side in (0, 1)])
    assert (loss, len(sizes)) == (pytest.approx(tally.loss, rel=5e-3), tally.examples)
    assert np.abs(joined - weights[..., :size]).max() < 0.03 * np.abs(weights - before).max()
    with pytest.raises(RuntimeError, match="gradients for"):
        shards[0].adjust(batch, sizes[:-1])
    shards[0].step((0.0, 0), None, batch)
    with pytest.raises(ConnectionError, match="repeat"):
        shards[0].step((0.0, 0), None, batch)
    with pytest.raises(RuntimeError, match="disagree"):
        weigh([sizes, sizes[:-1]], batch.rate)


def test_rows_past_two_to_the_31_floats_are_reached():
    n_words, size = 2**18, 2**13
    trainer = Word2VecTrainer(np.ones(n_words, int), np.ones(n_words, int), None, size, False, 1, 1, 0.0, 0.5)
    try:
        weights = aligned_zeros(*trainer.shape)  # Untouched pages take no memory.
    except MemoryError:
        pytest.skip("needs 16 GiB of address space")
    weights[0, -2] = 1
    train(trainer, weights, Span(np.int32([n_words - 1, n_words - 2]), 0, 1, 0))
    np.testing.assert_allclose(weights[1, -1], 0.25, rtol=1e-3)


@pytest.mark.skipif(platform.machine() != "x86_64" or "NUMBA_CPU_NAME" in os.environ, reason="x86 only")
def test_all_this_holds_with_avx2_and_checked_indexes():
    environment = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_BOUNDSCHECK": "1"}
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        result = subprocess.run(
            command, env={**os.environ, **environment, "NUMBA_CACHE_DIR": cache}, capture_output=True
        )
    assert result.returncode == 0, result.stdout.decode()
