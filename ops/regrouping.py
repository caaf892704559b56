"""Cutting encoded chunks anew for training. Cuts are by row offset, so they do not depend on the partitioning."""

from __future__ import annotations

import math

import numpy as np

from ..topology.chunks import Chunks
from ..topology.tasks import task
from .design import Design

BUCKET_BYTES = 2**25
MAX_BUCKETS = 256


def deal_rows(seed: int, n_hands: int, rows: range) -> np.ndarray:
    """For each row a hand. Every run of ``n_hands`` rows gives one to each, starting from a random hand."""
    runs, places = np.divmod(np.arange(rows.start, rows.stop), n_hands)
    first = rows.start // n_hands
    return (places + _first_hands(seed, n_hands, range(first, rows.stop // n_hands + 1))[runs - first]) % n_hands


def _first_hands(seed: int, n_hands: int, runs: range) -> np.ndarray:
    return (uniform_by_row(seed, runs.start, len(runs)) * n_hands).astype(np.int64)


def uniform_by_row(seed: int | list[int], first_row: int, n_rows: int) -> np.ndarray:
    """A random number for each row that depends on its global id, and not on the partitioning."""
    return np.random.Generator(np.random.PCG64(seed).advance(first_row)).random(n_rows)


def hold_out(chunks: Chunks, fraction: float, seed: int, held: bool) -> Chunks:
    """The rows that are held out, or the others. They are spread evenly over the table."""
    return chunks.map_with(_pick_held, chunks.offsets[:-1], round(1 / fraction), seed, held).cache()


def _pick_held(design: Design, offset: int, n_hands: int, seed: int, held: bool) -> Design:
    return design[np.flatnonzero((deal_rows(seed, n_hands, range(offset, offset + len(design))) == 0) == held)]


def shuffle(chunks: Chunks, row_bytes: float, seed: int) -> Chunks:
    """All rows in a random order: dealt to buckets, and permuted within each."""
    n_buckets = min(math.ceil(chunks.offsets[-1] * row_bytes / BUCKET_BYTES), MAX_BUCKETS) or 1
    sources = list(zip(chunks.parts, chunks.offsets, strict=False))
    buckets = [
        task(_permute, [seed, bucket], *(task(_pick_hand, *source, seed, n_buckets, bucket) for source in sources))
        for bucket in range(n_buckets)
    ]
    return Chunks(list(buckets), chunks.scheduler).cache()


def _pick_hand(design: Design, offset: int, seed: int, n_hands: int, hand: int) -> Design:
    if n_hands == 1:
        return design
    runs = range(offset // n_hands, (offset + len(design)) // n_hands + 1)
    rows = np.arange(runs.start, runs.stop) * n_hands + (hand - _first_hands(seed, n_hands, runs)) % n_hands - offset
    return design[rows[(rows >= 0) & (rows < len(design))]]


def _permute(seed: list[int], *pieces: Design) -> Design:
    whole = Design.concatenate(pieces)
    return whole[np.random.default_rng(seed).permutation(len(whole))]
