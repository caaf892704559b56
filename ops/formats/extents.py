"""Finding input files, and dealing their parts into partitions."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from fsspec.core import OpenFile, url_to_fs
from fsspec.utils import infer_compression

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Item = TypeVar("Item")

_USUAL_COMPRESSION_RATIO = 4


class Extent(NamedTuple):
    """A file or some of its bytes, in a form that any worker can open."""

    filesystem: Any
    path: str
    within: range | None  # None for the whole file.
    size: int  # An estimate, if the file is compressed.
    revision: str  # So that Dask does not mistake a changed file for one that it has read.

    @property
    def source(self) -> OpenFile:
        return OpenFile(self.filesystem, self.path)

    @property
    def can_seek(self) -> bool:
        return not (infer_compression(self.path) or self.path.startswith(("http:", "https:")))


def find_files(paths: Paths, storage_options: dict[str, Any] | None, *, folders: bool = False) -> list[Extent]:
    """The files that paths, globs and URLs name, each one's in order of name."""
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [file for pattern in patterns for file in _find(os.fspath(pattern), storage_options or {}, folders)]


def group(items: Sequence[Item], sizes: Iterable[int], size: int) -> list[list[Item]]:
    """Runs of neighbours whose sizes add up to about ``size``."""
    placed = zip(itertools.accumulate(sizes, initial=0), items, strict=False)
    return [[item for _, item in run] for _, run in itertools.groupby(placed, key=lambda pair: pair[0] // size)]


def _find(pattern: str, storage_options: dict[str, Any], folders: bool) -> Iterator[Extent]:
    filesystem, path = url_to_fs(pattern, **storage_options)
    found = {path: filesystem.info(path)} if filesystem.exists(path) else filesystem.glob(path, detail=True)
    if path in found and found[path]["type"] == "directory" and not folders:
        raise IsADirectoryError(f"{pattern} is a folder. Name its files, such as {pattern.rstrip('/')}/*.txt.")
    if folders:
        found = _open_folders(filesystem, path, found)
    # A listing describes a symbolic link itself, not its target.
    found = {name: filesystem.info(name) if info.get("islink") else info for name, info in found.items()}
    names = sorted(name for name, info in found.items() if info["type"] != "directory")
    if not names:
        raise FileNotFoundError(f"No file matches {pattern}.")
    for name in names:
        if found[name]["type"] != "file":
            raise ValueError(f"{pattern} is a pipe or a device. Save the text to a file first.")
        size = (found[name]["size"] or 0) * (_USUAL_COMPRESSION_RATIO if infer_compression(name) else 1)
        yield Extent(filesystem, name, None, size, str(found[name]))


def _open_folders(filesystem: Any, path: str, found: dict[str, Any]) -> dict[str, Any]:
    """Put files in the place of folders, less the hidden files and the likes of ``_SUCCESS`` that nobody asked for."""
    files = {}
    for name, info in found.items():
        if name != path and _is_hidden(name) and not _is_hidden(path):
            continue
        if (filesystem.info(name) if info.get("islink") else info)["type"] == "directory":
            inside = {entry["name"]: entry for entry in filesystem.ls(name, detail=True) if entry["name"] != name}
            files |= _open_folders(filesystem, "", inside)
        else:
            files[name] = info
    return files


def _is_hidden(path: str) -> bool:
    return path.rstrip("/").rpartition("/")[2].startswith((".", "_"))
