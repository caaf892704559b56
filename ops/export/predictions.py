"""A table of predictions, as CSV or Parquet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ..features.alphabet import is_text
from .parts import Part, as_inert_cells, copy_streams, open_stream


def write_rows(rows: pd.DataFrame, is_csv: bool, is_first: bool, file: IO[bytes]) -> None:
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    if not is_csv:
        with open_stream(file, table.schema) as stream:
            stream.write_table(table)
        return
    columns = [as_inert_cells(column) if is_text(column.type) else column for column in table.columns]
    names = as_inert_cells(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names), file, pyarrow.csv.WriteOptions(include_header=is_first))


def join_rows(parts: Sequence[Part], is_csv: bool, file: IO[bytes]) -> None:
    if not is_csv:
        copy_streams(parts, file)
        return
    for part in parts:
        part.move_to(file)
