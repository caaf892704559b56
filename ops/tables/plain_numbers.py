"""A short cut through the survey for columns of plain numbers, which are most of any wide table.

Each call to Arrow has a fixed cost under the GIL, so like columns are joined and checked as one. The answer is that of
``profile``, which gets every column that leaves any doubt.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import pc
from ..formats.extents import group
from .cells import TEXT, Reading, cast_plainly, has_codes, tidy
from .profiles import DECIMAL_POINT, Profile, is_long, of_plain_numbers

_NUMBER = r"^[-+]?\d*\.?\d*([eE][-+]?\d+)?$"
_GUESS_CELLS = 32
_RUN_CELLS = 2**16  # Few enough to stay in the processor's cache, and to lose little if one of them is no number.


class Numbers(NamedTuple):
    values: pa.Array
    profile: Profile


def find_numbers(columns: Mapping[str, pa.Array], *, floats: bool) -> dict[str, Numbers]:
    """Those of a block's columns that are plainly integers, and if asked those that are plainly ``floats``."""
    if not (columns := {name: cells for name, cells in columns.items() if cells.type == TEXT and len(cells)}):
        return {}
    guesses, found = _guess_kinds(list(columns.values())), {}
    for kind in ("integer", "float") if floats else ("integer",):
        alike = [pair for pair, guess in zip(columns.items(), guesses, strict=True) if guess == kind]
        for run in group(alike, (len(cells) for _, cells in alike), _RUN_CELLS):
            found.update(_cast_run(dict(run), kind))
    return found


def _guess_kinds(columns: list[pa.Array]) -> list[str]:
    """From the first cells. A float among them is proof that the column's points do not group thousands."""
    first = tidy(pa.concat_arrays([cells.slice(0, _GUESS_CELLS) for cells in columns]))

    def matches(pattern: str, if_missing: bool) -> np.ndarray:
        return np.asarray(pc.match_substring_regex(first, pattern).fill_null(if_missing)).reshape(len(columns), -1)

    kinds = np.where(matches(DECIMAL_POINT, False).any(axis=1), "float", "integer")
    return np.where(matches(_NUMBER, True).all(axis=1), kinds, "").tolist()


def _cast_run(columns: dict[str, pa.Array], kind: str) -> Iterator[tuple[str, Numbers]]:
    cells = pa.concat_arrays(columns.values()) if len(columns) > 1 else next(iter(columns.values()))
    if (joined := _cast(cells, kind)) is None and (joined := _cast(tidy(cells), kind)) is None:
        return
    rows = len(joined) // len(columns)
    for i, name in enumerate(columns):
        values = joined.slice(i * rows, rows)
        if values.null_count < rows:  # A column with no values could be of any type.
            yield name, Numbers(values, of_plain_numbers(kind, values.null_count > 0))


def _cast(cells: pa.Array, kind: str) -> pa.Array | None:
    """The numbers, unless one of them needs a closer look. Arrow knows more spellings of NaN than are markers."""
    if (values := cast_plainly(cells, Reading(kind))) is None or has_codes(cells) or is_long(values):
        return None
    return None if kind == "float" and pc.is_nan(values).true_count else values
