"""Text files as a Dask series."""

from typing import Any, NamedTuple

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.utils import parse_bytes

from ...ops.formats.extents import Extent, Paths, find_files, group
from ...ops.formats.lines import codec_name, read_lines
from ...topology.chunks import count_chunks
from ...topology.schedulers import count_cores

_TEXT = pd.StringDtype("pyarrow")


def read_text(
    paths: Paths,
    *,
    encoding: str = "utf-8",
    blocksize: int | str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> dd.Series:
    """Read text files lazily, a line a row.

    Parameters
    ----------
    paths : path, glob or fsspec URL, or several
        Suffixes such as ``.gz``, ``.bz2`` and ``.xz`` are decompressed.
    encoding : str
    blocksize : int or str such as "64MB", optional
        Bytes per partition; by default at most 16 MiB, and fewer if that gives every core work. Small files are
        grouped and large ones are cut, except that a compressed, HTTP, UTF-16 or UTF-32 file is always one partition.
    storage_options : dict, optional
        For fsspec.

    Returns
    -------
    dask.dataframe.Series
        Named ``"text"``, in the order of the files and their lines, without line endings.
    """
    can_cut = not codec_name(encoding).startswith(("utf-16", "utf-32"))
    if not (files := find_files(paths, storage_options)):
        raise ValueError("read_text needs at least one path.")
    size = partition_bytes(sum(file.size for file in files), blocksize)
    extents = [extent for file in files for extent in (_cut(file, size) if can_cut else [file])]
    partitions = [_Partition(run) for run in group(extents, (extent.size for extent in extents), size)]
    meta = pd.Series(dtype=_TEXT, name="text")
    return dd.from_map(_read, partitions, encoding=encoding, meta=meta, label="read-text")


def partition_bytes(total: int, blocksize: int | str | None) -> int:
    """The user's choice, or else a moderate size that gives every core work."""
    size = total // count_chunks(total, count_cores()) + 1 if blocksize is None else parse_bytes(blocksize)
    if size < 1:
        raise ValueError(f"blocksize must be positive, not {blocksize!r}.")
    return size


def _cut(file: Extent, size: int) -> list[Extent]:
    if file.size <= size or not file.can_seek:
        return [file]
    spans = (range(start, min(start + size, file.size)) for start in range(0, file.size, size))
    return [file._replace(within=span, size=len(span)) for span in spans]


class _Partition(NamedTuple):
    extents: list[Extent]


def _read(partition: _Partition, encoding: str) -> pd.Series:
    pieces = [piece for extent in partition.extents for piece in read_lines(extent.source, encoding, extent.within)]
    return pd.Series(pa.chunked_array(pieces, pa.large_string()), dtype=_TEXT, name="text")
