"""The steps that decide which rows meet. They follow from the tokens and the seed, and read no weights."""

import numpy as np

from ...topology.shares import Span
from ..jit import step
from .block import prefetch_item
from .model import INPUT, LAG, OUTPUT, REUSE, Model, Scratch, Tables, address
from .sampling import draw, draw_negative


@step
def subsample(model: Model, tables: Tables, span: Span, seed: int, scratch: Scratch) -> tuple[int, int, int]:
    """Keep some tokens and draw their windows. Return the range of centre words, and how many were kept.

    A token's draws depend on its place in the corpus, so neighbouring spans agree about their margins.
    """
    n_kept = first = last = sentence = 0
    for i in range(len(span.rows) + 1):
        if i == span.start:
            first = n_kept
        if i == span.stop:
            last = n_kept
        word = span.rows[i] if i < len(span.rows) else -1
        if word < 0:
            for j in range(max(sentence, n_kept - tables.window), n_kept):
                scratch.windows[j, 1] = min(scratch.windows[j, 1], n_kept)
            sentence = n_kept
            continue
        chance, reach = draw(seed, span.position + i)
        radius = 1 + (reach * tables.window >> 32)
        # Write first and count afterwards: a branch here would be mispredicted.
        scratch.words[n_kept] = word
        scratch.rows[n_kept] = address(model, INPUT, word)
        scratch.windows[n_kept, 0] = max(n_kept - radius, sentence)
        scratch.windows[n_kept, 1] = n_kept + radius + 1
        n_kept += chance <= tables.keep[word]
    return first, last, n_kept


@step
def draw_negatives(model: Model, tables: Tables, n_centres: int, seed: int, scratch: Scratch) -> None:
    for i in range((n_centres // (LAG * REUSE) + 2) * LAG * tables.negative):
        scratch.negatives[i] = address(model, OUTPUT, draw_negative(tables.aliases, seed, i))


@step
def plan_negatives(model: Model, tables: Tables, start: int, stop: int, scratch: Scratch) -> None:
    """A centre word's outputs are itself and, shared by its whole window, the negatives that differ from it."""
    n = np.uint64(0)
    for centre in range(start, stop):
        positive = address(model, OUTPUT, scratch.words[centre])
        scratch.outputs[n], scratch.signs[n] = positive, 1
        n += np.uint64(1)
        for k in range(tables.negative):
            # Negatives are replaced in turn, which spreads out the cache misses.
            generation = (centre // LAG + k % REUSE) // REUSE
            negative = scratch.negatives[np.uint64((generation * LAG + centre % LAG) * tables.negative + k)]
            scratch.outputs[n], scratch.signs[n] = negative, -1
            n += np.uint64(negative != positive)
        scratch.output_starts[centre - start + 1] = n


@step
def plan_paths(model: Model, tables: Tables, start: int, stop: int, scratch: Scratch) -> None:
    """A centre word's outputs are the nodes on its Huffman path."""
    for centre in range(start, stop):  # Looking up all the paths first lets their cache misses overlap.
        word = scratch.words[centre]
        first, last = tables.path_starts[word], tables.path_starts[word + 1]
        prefetch_item(tables.path_branches, first)
        prefetch_item(tables.path_branches, last - 1)
        scratch.output_starts[centre - start + 1] = scratch.output_starts[centre - start] + (last - first)
    for centre in range(start, stop):
        word = scratch.words[centre]
        path = tables.path_branches[tables.path_starts[word] : tables.path_starts[word + 1]]
        n = scratch.output_starts[centre - start]
        for i in range(len(path)):
            scratch.outputs[n + i] = address(model, OUTPUT, path[i] >> 1)
            scratch.signs[n + i] = 1 - 2 * (path[i] & 1)
