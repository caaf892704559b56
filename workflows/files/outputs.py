"""Where commands and jobs may write. A slip such as ``-o *.csv`` must not cost the user a file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from fsspec.core import split_protocol


def local_path(path: str | os.PathLike[str]) -> Path:
    if split_protocol(os.fspath(path))[0]:
        raise ValueError(f"Cannot write to the URL {path}. Give a path on a disk that all workers share.")
    return Path(path).expanduser()


def check_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """An output may take the place only of an empty file, or of an earlier one of its kind."""
    if path.is_file() and path.stat().st_size and not is_of_kind(path):
        raise FileExistsError(f"{path} exists and is not {kind}. Remove it, or choose another name.")


def check_export_paths(paths: Sequence[Path]) -> None:
    """An earlier export is known by the description beside it."""
    data, description, *_ = paths
    check_replaceable(data, "an export", lambda _: description.exists())
