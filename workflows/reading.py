"""Text files as a Dask series."""

import codecs
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.utils import parse_bytes
from fsspec.core import OpenFile, url_to_fs
from fsspec.utils import infer_compression

from ..ops.formats.lines import read_lines
from ..topology.chunks import count_chunks
from ..topology.schedulers import count_cores

_TEXT = pd.StringDtype("pyarrow")
_USUAL_COMPRESSION_RATIO = 4


class _Extent(NamedTuple):
    filesystem: Any
    path: str
    within: range | None  # None for the whole file.
    size: int
    revision: str  # So that Dask does not mistake a changed file for one that it has read.


def read_text(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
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
    try:
        can_cut = not codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not an encoding that Python knows.") from None
    patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files = [file for pattern in patterns for file in _find(os.fspath(pattern), storage_options or {})]
    if not files:
        raise ValueError("read_text needs at least one path.")
    total = sum(file.size for file in files)
    size = total // count_chunks(total, count_cores()) + 1 if blocksize is None else parse_bytes(blocksize)
    if size < 1:
        raise ValueError(f"blocksize must be positive, not {blocksize!r}.")
    extents = [extent for file in files for extent in (_cut(file, size) if can_cut else [file])]
    meta = pd.Series(dtype=_TEXT, name="text")
    return dd.from_map(_read, list(_group(extents, size)), encoding=encoding, meta=meta, label="read-text")


def _find(pattern: str, storage_options: dict[str, Any]) -> Iterator[_Extent]:
    filesystem, path = url_to_fs(pattern, **storage_options)
    found = {path: filesystem.info(path)} if filesystem.exists(path) else filesystem.glob(path, detail=True)
    if path in found and found[path]["type"] == "directory":
        raise IsADirectoryError(f"{pattern} is a folder. Name its files, such as {pattern.rstrip('/')}/*.txt.")
    # A listing describes a symbolic link itself, not its target.
    found = {name: filesystem.info(name) if info.get("islink") else info for name, info in found.items()}
    names = sorted(name for name, info in found.items() if info["type"] != "directory")
    if not names:
        raise FileNotFoundError(f"No file matches {pattern}.")
    for name in names:
        if found[name]["type"] != "file":
            raise ValueError(f"{pattern} is a pipe or a device. Save the text to a file first.")
        size = (found[name]["size"] or 0) * (_USUAL_COMPRESSION_RATIO if infer_compression(name) else 1)
        yield _Extent(filesystem, name, None, size, str(found[name]))


def _cut(file: _Extent, size: int) -> list[_Extent]:
    if file.size <= size or infer_compression(file.path) or file.path.startswith(("http:", "https:")):
        return [file]
    spans = (range(start, min(start + size, file.size)) for start in range(0, file.size, size))
    return [file._replace(within=span, size=len(span)) for span in spans]


def _group(extents: list[_Extent], size: int) -> Iterator["_Partition"]:
    starts = itertools.accumulate((extent.size for extent in extents), initial=0)
    for _, members in itertools.groupby(zip(starts, extents, strict=False), key=lambda pair: pair[0] // size):
        yield _Partition([extent for _, extent in members])


class _Partition(NamedTuple):
    extents: list[_Extent]


def _read(partition: _Partition, encoding: str) -> pd.Series:
    pieces = [
        piece
        for extent in partition.extents
        for piece in read_lines(OpenFile(extent.filesystem, extent.path), encoding, extent.within)
    ]
    return pd.Series(pa.chunked_array(pieces, pa.large_string()), dtype=_TEXT, name="text")
