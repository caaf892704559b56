"""The model file: an uncompressed ZIP archive of a JSON manifest and NumPy arrays.

Every member has a checksum, and nothing in the file can run code.
"""

import contextlib
import datetime
import json
import math
import os
import struct
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .files import writing

FORMAT, VERSION = "chunkwise", 2
_MANIFEST = "manifest.json"
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the extra fields that follow.
_TYPES = {np.dtype(code) for code in np.typecodes["AllInteger"] + "?fd"}  # Those that a kernel can take.
_MAX_ARRAY_HEADER = 512  # Python's parser reads it, and runs out of stack on a few thousand bytes.
_MAX_EMPTY_SIDE = 2**16  # An array without entries could claim any shape.


class Stored(NamedTuple):
    kind: str
    fields: Mapping[str, Any]  # Anything that JSON can hold.
    arrays: Mapping[str, np.ndarray]


def write_model(path: str | os.PathLike[str], stored: Stored) -> None:
    manifest = {"format": FORMAT, "version": VERSION, "kind": stored.kind, "fields": stored.fields}
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps({**manifest, "arrays": list(stored.arrays)}, default=plain))
        for name, array in stored.arrays.items():
            with archive.open(_aligned(f"{name}.npy", file.tell()), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_model(path: str | os.PathLike[str], mmap: bool = False) -> Stored:
    """The arrays are read-only. With ``mmap`` they are checked like any others, but stay on disk."""
    with Path(path).expanduser().open("rb") as file, blaming(path), zipfile.ZipFile(file) as archive:
        _check_sizes(archive, os.fstat(file.fileno()).st_size)
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}")
        if manifest["version"] <= VERSION:
            names = dict.fromkeys(manifest["arrays"])
            arrays = {name: _read_array(archive, f"{name}.npy", file if mmap else None) for name in names}
            return Stored(str(manifest["kind"]), manifest["fields"], arrays)
    raise ValueError(
        f"{path} has format version {manifest['version']}, and this chunkwise reads up to version {VERSION}. "
        "Upgrade chunkwise to open it."
    )


def is_model_file(path: Path) -> bool:
    """Whether a file starts as a model file does, damaged or not."""
    with path.open("rb") as file:
        return _MANIFEST.encode() + b'{"format": "%s"' % FORMAT.encode() in file.read(128)


@contextlib.contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make a failure name the file. Damaged contents can raise almost anything."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged, cut short, or not a chunkwise model file ({error!s:.300}).") from error


def _check_sizes(archive: zipfile.ZipFile, file_size: int) -> None:
    """Reading must never take more memory than the file has bytes."""
    members = archive.infolist()
    is_compressed = any(member.compress_type or member.compress_size != member.file_size for member in members)
    if is_compressed or sum(member.file_size for member in members) > file_size:
        raise ValueError("its members are compressed, or larger than the file")


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """A member with an extra field that pads its data to a cache line, so that it can be mapped and used in place."""
    member = zipfile.ZipInfo(name, time.localtime()[:6])
    padding = -(offset + _LOCAL_HEADER.size + len(name) + 4 + 20) % 64  # That field's own header, and ZIP64's field.
    member.extra = struct.pack("<HH", 0xCAFE, padding) + bytes(padding)
    return member


def _read_array(archive: zipfile.ZipFile, name: str, map_from: IO[bytes] | None) -> np.ndarray:
    info = archive.getinfo(name)
    with archive.open(info) as member:
        version = np.lib.format.read_magic(member)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(member, _MAX_ARRAY_HEADER)
        header_size = member.tell()
        if version != (1, 0) or by_column or dtype not in _TYPES:
            raise ValueError(f"{name} is not a plain array of numbers")
        has_sides = all(0 <= side <= max(info.file_size, _MAX_EMPTY_SIDE) for side in shape)
        if not has_sides or math.prod(shape) * dtype.itemsize != info.file_size - header_size:
            raise ValueError(f"{name} is not the array that it claims to be")
        if map_from is None:
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
            array.flags.writeable = False
            return array
        while member.read(2**22):  # Reaching the end checks the CRC.
            pass
    map_from.seek(info.header_offset)
    start = info.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(map_from.read(_LOCAL_HEADER.size)))
    return np.asarray(np.memmap(map_from, dtype, "r", start + header_size, shape))


def plain(value: Any) -> Any:
    """What JSON stores for a value that it does not know."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    raise TypeError(f"{value!r} cannot be stored in a model file.")
