"""The files that a section of a job names, read with the options of ``[read]``."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from fsspec.core import split_protocol
from fsspec.implementations.local import LocalFileSystem

from ...ops.formats.extents import Extent, find_files
from ...ops.tables.delimited import Delimited
from ...ops.tables.options import Options
from ..files.reading import read_text
from ..files.reading_tables import choose_format, read_table, useless_options
from .schema import Read


class Input:
    def __init__(self, paths: Sequence[str], read: Read, base: Path) -> None:
        self._paths = [path if split_protocol(path)[0] else str(base / Path(path).expanduser()) for path in paths]
        self._read, self._base = read, base
        self.files = find_files(self._paths, read.storage_options, folders=True)

    def fingerprint(self) -> list[Any]:
        """What a step that reads the files depends on."""
        return [self._read.given("storage_options"), [self._revision(file) for file in self.files]]

    def read(self) -> Any:
        options = self._read.options()
        if options.get("format") == "text":
            del options["format"]
            return read_text(self._paths, **options).to_frame()
        return read_table(self._paths, **options)

    def read_like(self, like: Any, wanted: Collection[str | None]) -> Any:
        """For a model. The files may be in another format than its training set, and have only ``wanted`` columns."""
        if self._read.format == "text":
            return self.read()
        options = self._read.options()
        options["types"] = {name: type for name, type in (self._read.types or {}).items() if name in wanted}
        for name in useless_options(choose_format(self.files, self._read.format), options):
            del options[name]
        if "names" in options:
            options["names"] = self._fit_names(options["names"])
        return read_table(self._paths, like=like, **options)

    def _fit_names(self, names: list[str]) -> list[str]:
        """Rows to predict may lack the target, and then perhaps the weights too."""
        read = self._read
        delimiter = "\t" if read.format == "tsv" and read.delimiter is None else read.delimiter
        for absent in ([], [read.target], [read.target, read.sample_weight]):
            fewer = tuple(name for name in names if name not in absent)
            with contextlib.suppress(ValueError):  # If none fits, read_table will say why.
                layout = Options(read.encoding, delimiter, read.quote, read.skip_rows, read.header, fewer)
                Delimited.open(self.files[0], layout)
                return list(fewer)
        return names

    def _revision(self, file: Extent) -> Any:
        """A local file stays the same if its mode changes, or if it moves along with the job."""
        if not isinstance(file.filesystem, LocalFileSystem):
            return file.revision
        status = Path(file.path).stat()
        return [os.path.relpath(file.path, self._base), status.st_size, status.st_mtime_ns]
