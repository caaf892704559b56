"""The Huffman tree of hierarchical softmax.

A tree over V words has V - 1 inner nodes, numbered from the root by falling count. It is stored as one
*branch* for each word and then for each inner node: ``2 * parent + side``, or -1 for the root.
"""

from typing import NamedTuple

import numpy as np

from ..jit import kernel

MAX_DEPTH = 96


class Paths(NamedTuple):
    """Word w is reached from the root by ``branches[starts[w] : starts[w + 1]]``."""

    starts: np.ndarray
    branches: np.ndarray


def huffman_tree(counts: np.ndarray) -> np.ndarray:
    """The tree for counts in falling order."""
    tree = np.full(2 * len(counts) - 1, -1, np.int32)
    _join_lightest(np.concatenate([counts, np.zeros(len(counts) - 1, np.int64)]), tree)
    return tree


def huffman_paths(tree: np.ndarray) -> Paths:
    n_words = (len(tree) + 1) // 2
    starts = np.zeros(n_words + 1, np.int64)
    climbing = [(np.arange(n_words), tree[:n_words])]
    while len(climbing[-1][0]):
        words, branches = climbing[-1]
        starts[words + 1] += 1
        above = tree[n_words + (branches >> 1)]
        climbing.append((words[above >= 0], above[above >= 0]))
    paths = Paths(np.cumsum(starts), np.empty(starts.sum(), np.int32))
    for height, (words, branches) in enumerate(climbing):
        paths.branches[paths.starts[words + 1] - 1 - height] = branches
    return paths


def is_tree(tree: np.ndarray, n_words: int) -> bool:
    """Whether every branch is taken once and leads towards the root, so that paths end and stay in range."""
    return (
        tree.shape == (2 * n_words - 1,)
        and np.array_equal(np.sort(tree), np.arange(-1, 2 * n_words - 2))
        and bool(np.all(tree[n_words:] >> 1 < np.arange(n_words - 1)))
        and _is_shallow(tree, n_words)
    )


def _is_shallow(tree: np.ndarray, n_words: int) -> bool:
    """Counts of 64 bits allow no longer path. Those of a chain would take memory by the square."""
    branches = tree[:n_words]
    for _ in range(MAX_DEPTH):
        branches = tree[n_words + (branches[branches >= 0] >> 1)]
    return not (branches >= 0).any()


@kernel
def _join_lightest(counts: np.ndarray, tree: np.ndarray) -> None:
    """Words and finished nodes are two sorted queues, so the lightest is at the end of one of them."""
    n_words = (len(tree) + 1) // 2
    word, node = n_words - 1, len(tree) - 1
    for parent in range(len(tree) - 1, n_words - 1, -1):
        for side in range(2):
            if word >= 0 and (node == parent or counts[word] <= counts[node]):
                child = word
                word -= 1
            else:
                child = node
                node -= 1
            counts[parent] += counts[child]
            tree[child] = 2 * (parent - n_words) + side
