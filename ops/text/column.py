"""Reading one chunk of a column that holds texts, token lists, or a token in each row."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...topology.chunks import CHUNK_BYTES
from ..arrow import pc
from ..features.alphabet import as_symbols, is_text
from .tokeniser import Tokeniser
from .tokens import Tokens

_INNER_SPACE = r"\S\s+\S"
_PRINTED_LIST = r"""^[\[(](?:['"](?s:.*)['"],?|-?\d+(?:,?\s+-?\d+)+)[\])]$"""


@dataclass(frozen=True)
class Shape:
    """Counts of rows that show how a column is laid out."""

    missing: int = 0
    scalars: int = 0  # Strings or numbers, as opposed to lists. The rest count some of these.
    phrases: int = 0  # With several tokens.
    spaced: int = 0  # With a space inside; a lower bound, but 0 only if there are none.
    printed_lists: int = 0

    def merge(self, other: Shape) -> Shape:
        return Shape(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def check(self, allowed: int = 0) -> None:
        """Raise if most rows, and more than ``allowed``, are printed lists."""
        if self.printed_lists > max(self.scalars / 2, allowed):
            raise ValueError(
                "The rows are strings such as \"['a', 'b']\": token lists that were turned into text. Dask does "
                "that unless you call dask.config.set({'dataframe.convert-string': False}) before building the "
                "frame, or give the column the type pd.ArrowDtype(pa.list_(pa.string()))."
            )

    def is_token_a_row(self) -> bool:
        """Whether the column has H2O's layout. Where it could be read either way, raise."""
        signs = [self.missing > 0, self.phrases * 10 < self.scalars, self.scalars > 0 and not self.spaced]
        if sum(signs) != 2:
            return all(signs)
        raise ValueError(
            "The rows look like single tokens. If each row is one token and a missing value ends a sentence, "
            "pass layout='tokens'. If each row is a text, pass layout='texts'; a script without spaces needs "
            "token lists or a token_pattern."
        )


def as_arrow(column: Any) -> pa.Array:
    """A chunk of rows as an Arrow array of lists, strings or integers."""
    try:
        array = column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)
    except UnicodeError as error:
        raise ValueError(f"A text is not valid Unicode: {error}") from error
    except (pa.ArrowException, OverflowError) as error:
        raise TypeError(
            f"Rows must be all texts or all token lists, and tokens all strings or all integers: {error}"
        ) from error
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return array if is_list(array) else as_symbols(array)


def is_list(array: pa.Array) -> bool:
    return isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)


def snapshots(rows: Iterable[Any]) -> Iterator[Any]:
    """Each row as it is now: a generator may yield the same list again and again."""
    return (row if isinstance(row, str | bytes) or not isinstance(row, Iterable) else list(row) for row in rows)


def batches(rows: Iterable[Any]) -> Iterator[pa.Array]:
    """Read an iterable once, into chunks of a moderate size."""
    rows, n_rows = snapshots(rows), 256
    while True:
        array = as_arrow(pd.Series(list(itertools.islice(rows, n_rows)), dtype=object))
        yield array
        if len(array) < n_rows:
            return
        n_rows = min(16 * n_rows, n_rows * CHUNK_BYTES // (array.nbytes + 1) + 1)


def read_rows(column: Any, tokeniser: Tokeniser) -> tuple[Tokens, Shape]:
    """The tokens of each row. Texts are tokenised, and everything else is taken as it is."""
    array = as_arrow(column)
    if is_list(array):
        return Tokens.from_lists(array), Shape(missing=array.null_count)
    scalars = len(array) - array.null_count
    if not is_text(array.type):
        return Tokens.from_flat(array, np.arange(len(array) + 1)), Shape(array.null_count, scalars)
    tokens = tokeniser.tokenise(array)
    phrases = int(np.count_nonzero(np.diff(tokens.offsets) > 1))
    spaced = _count_matches(array[:100], _INNER_SPACE) or _count_matches(array, _INNER_SPACE)
    return tokens, Shape(array.null_count, scalars, phrases, spaced, len(find_printed_lists(array, "[(")))


def find_printed_lists(texts: pa.Array, brackets: str) -> np.ndarray:
    """The places of the texts that look like ``['a', 'b']``, and open with one of some brackets."""
    opens = functools.reduce(pc.or_, (pc.starts_with(texts, bracket) for bracket in brackets))
    if not opens.true_count:
        return np.zeros(0, int)
    places = pc.indices_nonzero(opens)
    return places.filter(pc.match_substring_regex(texts.take(places), _PRINTED_LIST)).to_numpy()


def read_token_rows(column: Any) -> Tokens:
    """H2O's layout, cut at each missing value. The first and last sentence may go on in other chunks."""
    array = as_arrow(column)
    if is_list(array):
        raise TypeError("layout='tokens' expects one token in each row, but the rows are lists.")
    gaps = np.flatnonzero(array.is_null().to_numpy(zero_copy_only=False))
    return Tokens.from_flat(array, np.concatenate([[0], gaps, [len(array)]]))


def _count_matches(texts: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(texts, pattern).true_count if len(texts) else 0
