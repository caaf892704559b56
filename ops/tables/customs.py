"""How a table was read, so that another can be read alike."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from dask.tokenize import tokenize

_KEY = "chunkwise"
_noted: dict[str, Customs] = {}


class Customs(NamedTuple):
    """Encoders store the first three fields, so those are part of the model file's format."""

    # For each column that matters: "text", a decimal mark, an order such as "dmy", "" for values that showed no
    # spelling, or None if nothing is known.
    columns: Mapping[str, str | None]
    missing: tuple[str, ...] = ()
    delimiter: str | None = None  # Empty for JSON.
    copied: tuple[str, ...] = ()  # Columns to keep as they stand.

    def as_stored(self) -> dict[str, Any]:
        return {"columns": self.columns, "missing": self.missing, "delimiter": self.delimiter}

    def as_attrs(self) -> dict[Any, str]:
        """For a frame. pandas writes ``attrs`` into files, so they hold only a name that this process knows."""
        _noted[name := tokenize(json.dumps(self))] = self
        return {_KEY: name}

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> Customs:
        return _noted.get(str(attrs.get(_KEY)), cls({}))
