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
        try:
            return read_table(self._paths, like=like, **options)
        except ValueError:
            # With only some of the others left out, there would be no telling which.
            if "names" in options:
                options["names"] = [name for name in options["names"] if name in wanted]
                with contextlib.suppress(ValueError):
                    return read_table(self._paths, like=like, **options)
            raise

    def _revision(self, file: Extent) -> Any:
        """A local file stays the same if its mode changes, or if it moves along with the job."""
        if not isinstance(file.filesystem, LocalFileSystem):
            return file.revision
        status = Path(file.path).stat()
        return [os.path.relpath(file.path, self._base), status.st_size, status.st_mtime_ns]
