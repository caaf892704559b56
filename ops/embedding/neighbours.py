"""Exact nearest neighbours by cosine, in blocks, so that the matrix may be a memory-mapped file."""

import numpy as np

_SCORES_AT_ONCE = 2**24
_GROUP = 128


def inverse_norms(matrix: np.ndarray) -> np.ndarray:
    """0 for a row that is as good as zero, and NaN for a row that is not finite."""
    norms = np.sqrt(np.einsum("...i,...i->...", matrix, matrix, dtype=np.float64))
    inverses = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-38)
    return np.where(np.isfinite(norms), inverses, np.nan).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors * inverse_norms(vectors)[..., None]


def nearest(
    matrix: np.ndarray, scales: np.ndarray, terms: np.ndarray, signs: np.ndarray, topn: int
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and cosines of the rows nearest to each query, best first.

    Query q is the sum of the unit rows ``terms[q]`` times ``signs``; those rows themselves score minus infinity.
    ``scales`` are the inverse norms.
    """
    topn = min(topn, len(matrix))
    ids, cosines = np.empty((len(terms), topn), int), np.empty((len(terms), topn), np.float32)
    step = max(_SCORES_AT_ONCE // max(len(matrix), 1), 1)
    for start in range(0, len(terms) if topn else 0, step):
        some = slice(start, start + step)
        scores = unit(signs @ unit(matrix[terms[some]])) @ matrix.T
        scores *= scales
        np.put_along_axis(scores, terms[some], -np.inf, axis=1)
        ids[some] = _best(scores, topn)
        cosines[some] = np.take_along_axis(scores, ids[some], axis=1)
    return ids, cosines


def _best(scores: np.ndarray, topn: int) -> np.ndarray:
    """The columns of the highest scores in each row; of equal ones, the first."""
    if topn == 1:
        return scores.argmax(axis=1, keepdims=True)
    # The topn-th highest of the groups' maxima is a floor that few scores reach, and far cheaper than a partition.
    group = min(_GROUP, scores.shape[1] // topn)
    maxima = scores[:, : scores.shape[1] // group * group].reshape(len(scores), group, -1).max(axis=1)
    floors = np.partition(maxima, -topn, axis=1)[:, -topn, None]
    rows, columns = np.divmod(np.flatnonzero(scores >= floors), scores.shape[1])
    order = np.lexsort((-scores[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(topn)]
