"""One vector for each row of text."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..jit import kernel
from ..memory import read_only
from ..text.column import as_arrow, is_list, read_rows
from ..text.tokeniser import Tokeniser
from .vectors import WordVectors


@dataclass(frozen=True)
class MeanPooling:
    vectors: WordVectors
    tokeniser: Tokeniser
    token_a_row: bool  # Then a row that is in the vocabulary as it stands is not tokenised.

    def __call__(self, column: Any) -> np.ndarray:
        """The mean of each row's known words, or zeros if it has none."""
        rows, alphabet, matrix = as_arrow(column), self.vectors.alphabet, self.vectors.matrix
        tokens, shape = read_rows(rows, self.tokeniser)
        shape.check(allowed=3)  # A few rows of real text may look like lists.
        means = np.zeros((len(rows), matrix.shape[1]), np.float32)
        _average(*tokens.arrays(), alphabet.ids(tokens.words), read_only(matrix), np.zeros(matrix.shape[1]), means)
        if self.token_a_row and not is_list(rows):
            ids = alphabet.ids(rows)
            means[ids >= 0] = matrix[ids[ids >= 0]]
        return means


@kernel
def _average(
    codes: np.ndarray, offsets: np.ndarray, ids: np.ndarray, matrix: np.ndarray, total: np.ndarray, means: np.ndarray
) -> None:
    for row in range(len(means)):
        n_known = 0
        for code in codes[offsets[row] : offsets[row + 1]]:
            word = ids[code]
            if word >= 0:
                n_known += 1
                for column in range(len(total)):
                    total[column] += matrix[word, column]
        share = 1 / max(n_known, 1)
        for column in range(len(total)):
            means[row, column], total[column] = total[column] * share, 0
