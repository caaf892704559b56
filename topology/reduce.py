"""Folding results along the link map's tree."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dask.delayed import Delayed

from .link_map import LinkMap
from .tasks import task


def tree_reduce(
    parts: Iterable[Any], combine: Callable[[Any, Any], Any], *, workers: Sequence[str | None] | None = None
) -> Delayed:
    """Combine parts along the tree of a `LinkMap`, with part i at rank i.

    The grouping depends on the number of parts alone, so a floating-point sum does not depend on timing.

    Parameters
    ----------
    parts : iterable of Delayed, futures or plain values
    combine : callable
        Must be associative, and leave its arguments unchanged because Dask may run a task twice. It need not be
        commutative: the left argument always holds the earlier parts.
    workers : list of addresses, optional
        The worker that does each rank's combining; by default Dask chooses.

    Examples
    --------
    >>> tree_reduce("abcdefg", lambda left, right: left + right).compute()
    'abcdefg'
    """
    parts = list(parts)
    if not parts:
        raise ValueError("tree_reduce needs at least one part.")
    return _subtree(0, LinkMap(len(parts)), parts, combine, workers or [None] * len(parts))


def _subtree(rank: int, links: LinkMap, parts: list[Any], combine: Any, workers: Sequence[str | None]) -> Any:
    below = {child: _subtree(child, links, parts, combine, workers) for child in links.children[rank]}
    if rank and not below:
        return parts[rank]
    inputs = (below.get(member, parts[rank]) for member in sorted([rank, *below]))
    return task(fold, combine, *inputs, on=workers[rank])


def merge(left: Any, right: Any) -> Any:
    """The ``combine`` for values that have a ``merge`` method."""
    return left.merge(right)


def fold(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    return functools.reduce(combine, values)
