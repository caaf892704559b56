"""Text files as Arrow arrays of lines."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from .files import Source, name_of, reading

PIECE_CHARACTERS = 2**22


def read_lines(source: Source, encoding: str = "utf-8", within: range | None = None) -> Iterator[pa.Array]:
    """The lines of a file, in pieces and without their endings; or only those that start ``within`` some bytes."""
    with reading(source) as file, decoding(name_of(source), encoding):
        stream = file if within is None else io.BytesIO(_whole_lines(file, within))
        with io.TextIOWrapper(stream, "utf-8-sig" if codec_name(encoding) == "utf-8" else encoding) as text:
            while piece := text.read(PIECE_CHARACTERS):
                if "\0" in piece or "\0" in (rest := text.readline()):  # A file of zeros has no line's end.
                    raise UnicodeError("it holds zero bytes")
                yield _split_lines((piece + rest).encode())


def codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not an encoding that Python knows.") from None


@contextlib.contextmanager
def decoding(name: str, encoding: str) -> Iterator[None]:
    """Make a failure to decode name the file and the way out."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not {encoding} text ({getattr(error, 'reason', error)}). "
            "If it is text, give its encoding, such as cp1252 or utf-16."
        ) from error


def _whole_lines(file: IO[bytes], within: range) -> bytes:
    if within.start:
        file.seek(within.start - 1)
        if not file.readline(len(within)).endswith(b"\n"):
            return b""
    data = file.read(within.stop - file.tell())
    return data if data.endswith(b"\n") else data + file.readline()


def _split_lines(data: bytes) -> pa.Array:
    stops = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if not data.endswith(b"\n"):
        stops = np.append(stops, len(data))
    # Every second string is a line ending. Taking the others is several times as fast as Arrow's split.
    edges = np.stack([np.append(0, stops[:-1] + 1), stops], axis=1).ravel()
    both = pa.Array.from_buffers(pa.large_string(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])
    return both.take(np.arange(0, len(edges), 2))
