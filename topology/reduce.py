"""Folding results along the link map's tree."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from dask.delayed import Delayed

from .link_map import LinkMap
from .tasks import task


def tree_reduce(parts: Iterable[Any], combine: Callable[[Any, Any], Any]) -> Delayed:
    """Combine parts along the tree of a `LinkMap`, with part i at rank i.

    The grouping depends on the number of parts alone, so a floating-point sum does not depend on timing.

    Parameters
    ----------
    parts : iterable of Delayed, futures or plain values
    combine : callable
        Must be associative, and leave its arguments unchanged because Dask may run a task twice. It need not be
        commutative: the left argument always holds the earlier parts.

    Examples
    --------
    >>> tree_reduce("abcdefg", lambda left, right: left + right).compute()
    'abcdefg'
    """
    parts = list(parts)
    if not parts:
        raise ValueError("tree_reduce needs at least one part.")
    links = LinkMap(len(parts))

    def subtree(rank: int) -> Any:
        members = sorted([rank, *links.children[rank]])
        if rank and members == [rank]:
            return parts[rank]
        return task(_fold, combine, *(parts[member] if member == rank else subtree(member) for member in members))

    return subtree(0)


def merge(left: Any, right: Any) -> Any:
    """The ``combine`` for values that have a ``merge`` method."""
    return left.merge(right)


def _fold(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    return functools.reduce(combine, values)
