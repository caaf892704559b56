"""CSV, TSV, JSON Lines and Parquet files as a Dask dataframe."""

import dataclasses
import itertools
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import dask.config
import dask.dataframe as dd
import pandas as pd
from dask.utils import parse_bytes

from ...ops.formats.extents import Extent, Paths, find_files, group
from ...ops.tables.frames import Column, Piece, read_frame
from ...ops.tables.options import Options
from ...topology.chunks import MIN_CHUNK_BYTES
from ...topology.schedulers import count_cores, open_scheduler
from ..inputs.customs import customs_of
from .reading import partition_bytes
from .reading_plans import Plan, plan_parquet, plan_text

_FORMATS = {"csv": "csv", "tsv": "csv", "jsonl": "jsonl", "parquet": "parquet"}
_SUFFIXES = _FORMATS | {"ndjson": "jsonl", "json": "jsonl", "pq": "parquet", "parq": "parquet"}
_OF_LAYOUT = {"delimiter", "quote", "skip_rows", "header", "names"}
_OF_CELLS = {"encoding", "decimal", "day_first", "missing", "types"}
_USELESS = {"csv": set(), "jsonl": _OF_LAYOUT, "parquet": _OF_LAYOUT | _OF_CELLS}
# A core holds about 16 bytes for each that it reads, counting what Arrow's allocator keeps. The rest is for the work.
_MEMORY_PER_BYTE = 40
_configuring = threading.Lock()  # Threads would restore Dask's setting in the wrong order.


def read_table(
    paths: Paths,
    *,
    like: Any = None,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    quote: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    missing: str | Sequence[str] | None = None,
    types: Mapping[str, str] | None = None,
    blocksize: int | str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> dd.DataFrame:
    """Read CSV, TSV, JSON Lines or Parquet files as one table.

    Every row of a text file is checked now, so that each column gets the type that fits all of it. The rows are read
    a partition at a time when the frame is computed. What the files leave in doubt raises a ``ValueError``
    that names the option to pass.

    Parameters
    ----------
    paths : path, folder, glob or fsspec URL, or several
        Suffixes such as ``.gz``, ``.bz2`` and ``.xz`` are decompressed. Files' columns are matched by name.
    like : fitted model or encoder, or dataframe, optional
        Read the files as its table was read. Its text columns are text and its ``missing`` cells are missing; its
        decimal marks and orders of dates hold where the files leave doubt. Other columns are text if in doubt.
    format : {"csv", "tsv", "jsonl", "parquet"}, optional
        By default from the suffix; an unknown one means CSV.
    encoding : str
    delimiter : str, optional
        One character. By default a comma, semicolon, tab or bar is found in each file.
    quote : str, optional
        The character around fields, usually ``"``. An empty string means that fields are never quoted.
    skip_rows : int, optional
        The number of lines above the header. By default titles are recognised.
    header : bool, optional
        Whether the first row names the columns. Without one they are ``column0``, ``column1`` and so on.
    names : list of str, optional
        Names for all the columns, in the place of any header.
    decimal : {".", ","}, optional
        The decimal mark. The other one may group thousands.
    day_first : bool, optional
        Whether 03/04/2024 is in April.
    missing : str or list of str, optional
        Cells that are missing in every column. ``NA``, ``?``, ``null`` and the like always are, except among text.
    types : dict, optional
        For some columns' names, "text", "integer", "float", "boolean" or "date".
    blocksize : int or str such as "64MB", optional
        Uncompressed bytes per partition; by default at most 16 MiB, and fewer if that gives every core work or if
        the Dask setting ``chunkwise.memory-budget`` is small.
    storage_options : dict, optional
        For fsspec.

    Returns
    -------
    dask.dataframe.DataFrame
        In the order of the files and their rows, and indexed by row number.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "agents.csv")
    ...     _ = path.write_text("Agents\\n\\nid;country;pay\\n007;NA;1.200,5\\n008;DE;NA\\n")
    ...     read_table(path).compute()
        id country     pay
    0  007      NA  1200.5
    1  008      DE     NaN
    """
    if isinstance(names, str):
        raise TypeError(f"names must be a list of strings, not {names!r}.")
    options = Options(
        encoding=encoding,
        delimiter="\t" if delimiter == r"\t" or (format == "tsv" and delimiter is None) else delimiter,
        quote=quote,
        skip_rows=skip_rows,
        header=header,
        names=() if names is None else tuple(names),
        decimal=decimal,
        day_first=day_first,
        missing=(missing,) if isinstance(missing, str) else tuple(missing or ()),
        types=dict(types or {}),
    )
    if not (files := find_files(paths, storage_options, folders=True)):
        raise ValueError("read_table needs at least one path.")
    format = choose_format(files, format)
    if useless := useless_options(format, options.given()):
        raise ValueError(f"{files[-1].path} is read as {format}, which has no use for {', '.join(sorted(useless))}.")
    if like is not None:
        options = dataclasses.replace(options, like=customs_of(like))
    size = _partition_bytes(files, format, blocksize)
    with open_scheduler() as scheduler:
        if format == "parquet":
            return _to_dask(plan_parquet(files, size, scheduler), size)
        return _to_dask(plan_text(files, format, options, size, scheduler), size)


def choose_format(files: list[Extent], given: str | None) -> str:
    if given is not None and given not in _FORMATS:
        raise ValueError(f"format must be one of {', '.join(_FORMATS)}, not {given!r}.")
    examples = {_FORMATS[given] if given else _format_by_suffix(file.path): file.path for file in files}
    if len(examples) > 1:
        raise ValueError(f"{' and '.join(examples.values())} differ in format. Narrow the paths, or pass format.")
    return next(iter(examples))


def useless_options(format: str, names: Iterable[str]) -> set[str]:
    return _USELESS[format].intersection(names)


def _format_by_suffix(path: str) -> str:
    suffixes = PurePosixPath(path.partition("?")[0].lower()).name.split(".")[1:]
    return next((_SUFFIXES[suffix] for suffix in reversed(suffixes) if suffix in _SUFFIXES), "csv")


def _partition_bytes(files: list[Extent], format: str, blocksize: int | str | None) -> int:
    # Parquet is cut by its size in memory, which is many times that on disk.
    size = partition_bytes(sum(file.size for file in files) * (8 if format == "parquet" else 1), blocksize)
    if blocksize is not None:
        return size
    size = max(size, MIN_CHUNK_BYTES)  # Compressed and HTTP files can be far larger than they seem.
    if (budget := dask.config.get("chunkwise.memory-budget", None)) is None:
        return size
    return min(size, max(parse_bytes(budget) // (_MEMORY_PER_BYTE * count_cores()), 2**16))


@dataclasses.dataclass(frozen=True, eq=False)
class _Partition:
    pieces: list[Piece]
    start: int
    columns: dict[str, Column]
    attrs: dict[Any, str]
    token: str

    def __dask_tokenize__(self) -> tuple[str, int]:
        return self.token, self.start

    def read(self, columns: list[str] | None = None) -> pd.DataFrame:
        """Dask hands the selected ``columns`` to a function with a parameter of that name."""
        chosen = self.columns if columns is None else {name: self.columns[name] for name in columns}
        frame = read_frame(self.pieces, chosen, self.start)
        frame.attrs = self.attrs
        return frame


def _to_dask(plan: Plan, size: int) -> dd.DataFrame:
    pieces = [piece for piece in plan.pieces if piece.rows]
    runs = group(pieces, (piece.size for piece in pieces), size) or [[]]
    *starts, rows = itertools.accumulate((sum(piece.rows for piece in run) for run in runs), initial=0)
    attrs = plan.customs.as_attrs() if plan.customs else {}  # A fit on the frame finds them there.
    token = plan.token()
    partitions = [_Partition(run, start, plan.columns, attrs, token) for run, start in zip(runs, starts, strict=True)]
    with _configuring, dask.config.set({"dataframe.convert-string": False}):  # The strings are Arrow's already.
        return dd.from_map(
            _Partition.read,
            partitions,
            meta=_Partition([], 0, plan.columns, attrs, token).read(),
            divisions=(*starts, rows - 1) if rows else None,
            enforce_metadata=False,
            label="read-table",
        )
