"""How a table was read, so that another can be read alike."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

_KEY = "chunkwise.customs"


class Customs(NamedTuple):
    """Encoders store these fields, so they are part of the model file's format."""

    # For each column that matters: "text", a decimal mark, an order such as "dmy", "" for values that showed no
    # spelling, or None if nothing is known.
    columns: Mapping[str, str | None]
    missing: tuple[str, ...] = ()
    delimiter: str | None = None  # Empty for JSON.

    def as_attrs(self) -> dict[Any, str]:
        """For a frame's ``attrs``. pandas copies those deeply at every step, which for one string costs nothing."""
        return {_KEY: json.dumps(self)}

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> Customs:
        if _KEY not in attrs:
            return cls({})
        columns, missing, delimiter = json.loads(attrs[_KEY])
        return cls(columns, tuple(missing), delimiter)
