"""Broadcast and allreduce on the link map, so that nobody's traffic grows with the number of workers.

Rank r is the worker at ``addresses[r]``. Each hop is a task of its own, which fixes who sends to whom.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

from .link_map import LinkMap
from .reduce import fold, merge, tree_reduce
from .tasks import Part, identity, task

# Only their ratios matter. docs/cluster-benchmarks.md has the measurements.
SECONDS_PER_BYTE = 1e-9  # 8 Gbit/s
SECONDS_PER_STEP = 5e-3
SECONDS_PER_TASK = 1.5e-3  # Spent in the scheduler, one task after another.

Addresses = Sequence[str | None]


class Segmented(Protocol):
    """A value that can be summed a segment at a time. Merging different segments joins them."""

    def merge(self, other: Self) -> Self: ...
    def segment(self, i: int, n: int) -> Self: ...


class Cost(NamedTuple):
    steps: int  # Hops that wait for each other,
    path_bytes: float  # and the bytes that pass through one link meanwhile.
    tasks: int

    @property
    def seconds(self) -> float:
        return self.steps * SECONDS_PER_STEP + self.path_bytes * SECONDS_PER_BYTE + self.tasks * SECONDS_PER_TASK


def tree_cost(n_ranks: int, n_bytes: float) -> Cost:
    """At each level a parent takes the whole value from both children, and later gives it to both."""
    depth = n_ranks.bit_length() - 1
    return Cost(2 * depth, 2 * depth * min(n_ranks - 1, 2) * n_bytes, n_ranks // 2 + n_ranks - 1)


def ring_cost(n_ranks: int, n_bytes: float) -> Cost:
    """Each segment goes round twice: once to be summed, and once to be shared."""
    steps = 2 * (n_ranks - 1)
    return Cost(steps, steps * n_bytes / n_ranks, 2 * n_ranks**2)


def allreduce(parts: Sequence[Part], addresses: Addresses, n_bytes: float) -> list[Part]:
    """The merge of all the `Segmented` parts, on every rank, by the cheaper route for parts of that size."""
    by_ring = ring_cost(len(parts), n_bytes).seconds < tree_cost(len(parts), n_bytes).seconds
    return (ring_allreduce if by_ring else tree_allreduce)(parts, addresses)


def broadcast(part: Part, addresses: Addresses) -> list[Part]:
    """A copy of the part on every rank."""
    links, copies, waiting = LinkMap(len(addresses)), {}, [(0, part)]
    while waiting:
        rank, source = waiting.pop()
        copies[rank] = task(identity, source, on=addresses[rank])
        waiting += [(child, copies[rank]) for child in links.children[rank]]
    return [copies[rank] for rank in range(len(addresses))]


def tree_allreduce(parts: Sequence[Part], addresses: Addresses) -> list[Part]:
    return broadcast(tree_reduce(parts, merge, workers=addresses), addresses) if len(parts) > 1 else list(parts)


def ring_allreduce(parts: Sequence[Part], addresses: Addresses) -> list[Part]:
    n, ring = len(parts), LinkMap(len(parts)).ring
    received: list[list[Part]] = [[] for _ in parts]
    for i in range(n):
        rank, segment = i, task(_add_segment, None, parts[i], i, n, on=addresses[i])
        for _ in range(n - 1):
            rank = ring[rank][1]
            segment = task(_add_segment, segment, parts[rank], i, n, on=addresses[rank])
        received[rank].append(segment)
        for _ in range(n - 1):
            rank = ring[rank][1]
            segment = task(identity, segment, on=addresses[rank])
            received[rank].append(segment)
    return [task(fold, merge, *segments, on=address) for segments, address in zip(received, addresses, strict=True)]


def _add_segment(total: Segmented | None, own: Segmented, i: int, n: int) -> Segmented:
    return own.segment(i, n) if total is None else total.merge(own.segment(i, n))
