"""Any text file as UTF-8 bytes that can be read from the middle, and cut into blocks of whole rows."""

import codecs
import contextlib
import functools
import shutil
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator

import dask.config
import pyarrow as pa

from ..formats.extents import Extent
from ..formats.files import reading
from ..formats.lines import codec_name, decoding

_PIECE_BYTES = 2**18  # Small enough to stay in the processor's cache.
_KEPT_COPIES = 256  # Each holds a descriptor. With few, tasks that hop between files would make them again and again.
_FEW_COPIES = 4
_COPIES_LOCK = threading.Lock()


class BadRow(ValueError):
    """A fault at an offset in a block, for the caller to give a file and a line."""

    def __init__(self, offset: int, fault: str) -> None:
        super().__init__(fault)
        self.offset = offset


def stream(file: Extent, encoding: str, size: int = _PIECE_BYTES) -> Generator[bytes, None, None]:
    """A whole file in pieces, decompressed and as UTF-8."""
    with reading(file.source) as plain, decoding(file.path, encoding):
        pieces = iter(functools.partial(plain.read, size), b"")
        yield from pieces if _is_utf8(encoding) else map(str.encode, codecs.iterdecode(pieces, encoding))


def cut(file: Extent, encoding: str, start: int, size: int, end_of_rows: Callable[[bytes], int]) -> list[Extent]:
    """Blocks of about ``size`` bytes from ``start`` on. ``end_of_rows`` says how many of some bytes are whole rows.

    Whether a line break is inside quotes can depend on all that comes before it, so this goes through the file in
    order. It looks at little but the end of each piece.
    """
    if _is_direct(file, encoding) and file.size <= size:
        return [file._replace(within=range(start, file.size))]
    edges, position, rest, stuck = [start], 0, bytearray(), 0
    for piece in _pieces(file, encoding, size):
        rest += piece[max(start - position, 0) :]
        position += len(piece)
        if len(rest) > 2 * stuck:  # A very long row is searched only each time that it has doubled.
            del rest[: (end := end_of_rows(bytes(rest)))]
            stuck = 0 if end else len(rest)
            if position - len(rest) - edges[-1] >= size:
                edges.append(position - len(rest))
    spans = [span for span in map(range, edges, [*edges[1:], position]) if span] or [range(start, start)]
    return [file._replace(within=span, size=len(span)) for span in spans]


def read_block(block: Extent, encoding: str, alone: bool) -> bytes:
    """The bytes of a block, which may be ``alone`` in its file."""
    assert block.within is not None
    start, size = block.within.start, len(block.within)
    if _is_direct(block, encoding):
        with reading(block.source) as file:
            file.seek(start)
            return file.read(size)
    if alone:
        return b"".join(stream(block, encoding))[start:]
    return _plain_copy(block, encoding).read_at(size, start)


def line_number(block: Extent, encoding: str, offset: int) -> int:
    """The file's line at an offset in a block. Lines are counted only when an error needs one."""
    assert block.within is not None
    left, feeds, returns = block.within.start + offset, 0, 0
    with contextlib.closing(stream(block, encoding)) as pieces:
        while left > 0 and (piece := next(pieces, b"")[:left]):
            left, feeds, returns = left - len(piece), feeds + piece.count(b"\n"), returns + piece.count(b"\r")
    return (feeds or returns) + 1


def _is_utf8(encoding: str) -> bool:
    return codec_name(encoding) in ("utf-8", "utf-8-sig")


def _is_direct(file: Extent, encoding: str) -> bool:
    return file.can_seek and _is_utf8(encoding)


def _pieces(file: Extent, encoding: str, block_size: int) -> Iterator[bytes]:
    size = min(block_size // 16 + 1, _PIECE_BYTES)  # A block runs over by up to a piece.
    if _is_direct(file, encoding) or file.size <= block_size:
        return stream(file, encoding, size)
    copy = _plain_copy(file, encoding)  # Its blocks will need one, so spare them the work.
    return (copy.read_at(size, start) for start in range(0, copy.size(), size))


class _Copy:
    """A file decompressed once into a nameless temporary file, which lasts as long as this object.

    Skipping to each block of a compressed file would take quadratic time. Each process makes its own copy, as it
    cannot count on seeing another's.
    """

    def __init__(self, file: Extent, encoding: str) -> None:
        self._pieces = functools.partial(stream, file, encoding)
        self._lock = threading.Lock()
        self._file: pa.NativeFile | None = None

    def open(self) -> pa.NativeFile:
        with self._lock:
            if self._file is None:
                with tempfile.NamedTemporaryFile(dir=_temporary_folder()) as draft:
                    draft.writelines(self._pieces())
                    draft.flush()
                    self._file = pa.OSFile(draft.name)
            return self._file


_copies: dict[tuple[Extent, str], _Copy] = {}  # The least recently used comes first.


def _plain_copy(file: Extent, encoding: str) -> pa.NativeFile:
    key = file._replace(within=None, size=0), encoding
    with _COPIES_LOCK:
        if (copy := _copies.pop(key, None)) is None:
            copy = _Copy(file, encoding)
            while len(_copies) >= _KEPT_COPIES or (len(_copies) > _FEW_COPIES and _is_disk_filling()):
                del _copies[next(iter(_copies))]
        _copies[key] = copy
    return copy.open()


def _is_disk_filling() -> bool:
    disk = shutil.disk_usage(_temporary_folder())
    return disk.free < disk.total // 10


def _temporary_folder() -> str:
    return dask.config.get("temporary-directory", None) or tempfile.gettempdir()
