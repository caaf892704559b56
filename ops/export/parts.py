"""An export is written in parts, one for each chunk, which the driver then joins in order."""

from __future__ import annotations

import abc
import contextlib
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..features.data_info import DataInfo
from ..features.fitted import Fitted
from ..features.store import Entry

Files = Sequence[IO[bytes]]


class Part(NamedTuple):
    paths: list[Path]  # A file for each of the format's streams.
    n_rows: int
    n_skipped: int
    notes: Any  # What else the format needs to join the parts.

    def move_to(self, file: IO[bytes], stream: int = 0) -> None:
        with self.paths[stream].open("rb") as source:
            shutil.copyfileobj(source, file, 2**20)
        self.paths[stream].unlink()


@dataclass(frozen=True)
class Format(abc.ABC):
    target: str | None  # The names of the target and the weights, if the table has them.
    weight: str | None

    n_streams = 1
    holds_weights = False
    numbers_rows = False  # Whether a part must know how many rows come before it.

    def check(self, info: DataInfo) -> None:  # noqa: B027
        """Raise if the matrix does not suit the format."""

    @abc.abstractmethod
    def paths(self, path: Path) -> list[Path]:
        """The data's file, and those that go with it."""

    @abc.abstractmethod
    def write(self, frame: pd.DataFrame, info: DataInfo, first_row: int, files: Files) -> tuple[int, Any]:
        """Write a chunk's part. Return the number of rows, and the part's notes."""

    @abc.abstractmethod
    def join(self, parts: Sequence[Part], fitted: Fitted, paths: Sequence[Path], files: Files) -> None: ...


def write_part(frame: pd.DataFrame, first_row: int, format_: Format, info: Entry, folder: Path) -> Part:
    with open_part(folder, format_.n_streams) as (paths, files):
        n_rows, notes = format_.write(frame, info.get(), first_row, files)
    return Part(paths, n_rows, len(frame) - n_rows, notes)


@contextlib.contextmanager
def open_part(folder: Path, n_streams: int) -> Iterator[tuple[list[Path], Files]]:
    """Each attempt has files of its own, so one that is repeated or cut short never touches those that count."""
    paths = [folder / uuid.uuid4().hex for _ in range(n_streams)]
    with contextlib.ExitStack() as stack:
        yield paths, [stack.enter_context(path.open("xb")) for path in paths]


def open_stream(file: IO[bytes], schema: pa.Schema) -> Any:
    """A part of a Parquet file is an Arrow stream, since the file can have only one writer."""
    return pa.ipc.new_stream(file, schema, options=pa.ipc.IpcWriteOptions(compression="lz4"))


def copy_streams(parts: Sequence[Part], file: IO[bytes]) -> None:
    with contextlib.ExitStack() as stack:
        writer = None
        for part in parts:
            with pa.OSFile(str(part.paths[0])) as source, pa.ipc.open_stream(source) as stream:
                writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(file, stream.schema))
                for batch in stream:
                    writer.write_batch(batch)
