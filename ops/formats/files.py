"""Opening files: compressed ones by their suffix, and new ones so that they appear whole or not at all."""

import contextlib
import lzma
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.compression import compr
from fsspec.core import OpenFile
from fsspec.utils import infer_compression

Source = str | os.PathLike[str] | OpenFile


def name_of(source: Source) -> str:
    return source.path if isinstance(source, OpenFile) else os.fspath(source)


@contextlib.contextmanager
def reading(source: Source) -> Iterator[IO[bytes]]:
    """A path or URL, decompressed."""
    name = name_of(source)
    compression = infer_compression(name)
    with source if isinstance(source, OpenFile) else fsspec.open(name, expand=False) as raw:
        stream: Any = raw
        try:
            if compression == "zip":
                _check_archive(stream, name)
            with through_codec(stream, name, "rb") as plain:
                yield plain
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if compression is None:
                raise
            raise ValueError(f"{name} is not a whole {compression} file: {error}") from error


def _check_archive(stream: IO[bytes], name: str) -> None:
    try:
        with zipfile.ZipFile(stream) as archive:
            if len(members := archive.infolist()) != 1:
                raise ValueError(f"{name} is an archive of several files. Unpack it first.")
            archive.open(members[0].filename).close()
    except (RuntimeError, UnicodeError) as error:  # It needs a password, or a method that Python lacks.
        raise ValueError(f"{name} cannot be unpacked: {error}") from error


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new local file that takes the place of ``path`` only once it is complete and on disk."""
    target = check_writable(path)
    draft = target.with_name(f"{_draft_prefix(target)}{uuid.uuid4().hex}.part")
    try:
        # By descriptor, or gzip would record the draft's name.
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(target: Path) -> None:
    """Delete what a killed process left of its attempts to write a file."""
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.part"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".chunkwise-{zlib.crc32(os.fsencode(target.name)):08x}-"


def through_codec(file: IO[bytes], name: str | os.PathLike[str], mode: str) -> Any:
    """A context that compresses or decompresses as the name's suffix says, and leaves the file open."""
    compression: Any = infer_compression(os.fspath(name))
    return compr[compression](file, mode=mode) if compression else contextlib.nullcontext(file)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Raise now, rather than after the work, if no file can be saved at ``path``."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise IsADirectoryError(f"Cannot save {path}: it is a folder or a device.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no local folder {target.parent}.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot save {path}: the folder {target.parent} is not writable.")
    return target
