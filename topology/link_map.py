"""Rabit's link map: a binary tree and a ring over the same ranks."""

import operator

from .link_map_picture import draw


class LinkMap:
    """Who talks to whom among ``size`` ranks.

    The tree is a binary heap. The ring walks it depth first, with each last child's subtree reversed so that
    most ring links are tree links too. Ranks are numbered along the ring, so a subtree is a run of ranks.

    Attributes
    ----------
    parent : list of int
        Each rank's parent; -1 for the root, rank 0.
    tree : list of list of int
        Each rank's neighbours, parent first.
    ring : list of (int, int)
        Each rank's previous and next.

    Examples
    --------
    >>> links = LinkMap(4)
    >>> links.parent
    [-1, 0, 1, 0]
    >>> links.tree[1], links.ring[0]
    ([0, 2], (3, 1))
    """

    def __init__(self, size: int) -> None:
        self.size = operator.index(size)
        if size < 1:
            raise ValueError(f"A LinkMap needs a size of at least 1, not {size}.")
        nodes = self._walk(0)
        rank = {node: place for place, node in enumerate(nodes)}
        self.parent = [rank[(node - 1) // 2] if node else -1 for node in nodes]
        self.children = [[rank[child] for child in self._heap_children(node)] for node in nodes]
        self.tree = [[up, *down] if up >= 0 else [*down] for up, down in zip(self.parent, self.children, strict=True)]
        self.ring = [((place - 1) % size, (place + 1) % size) for place in range(size)]

    def __repr__(self) -> str:
        return f"LinkMap({self.size})"

    def _repr_svg_(self) -> str | None:
        return draw(self.parent) if self.size <= 256 else None

    def _heap_children(self, node: int) -> range:
        return range(2 * node + 1, min(2 * node + 3, self.size))

    def _walk(self, node: int) -> list[int]:
        subtrees = [self._walk(child) for child in self._heap_children(node)]
        if subtrees:
            subtrees[-1].reverse()
        return [node, *(below for subtree in subtrees for below in subtree)]
