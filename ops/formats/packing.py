"""Trees of plain records as JSON and arrays, for model files. Only listed classes are ever built from a file."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

_ARROW_TYPES = {str(kind): kind for kind in (pa.large_string(), pa.int64())}


class Codec(NamedTuple):
    kind: type
    take_apart: Callable[[Any], Mapping[str, Any]]
    build: Callable[..., Any]  # From those parts, by keyword.

    @classmethod
    def of_record(cls, kind: Any) -> Codec:
        """For a dataclass or a named tuple."""
        names = (
            [field.name for field in dataclasses.fields(kind)]
            if hasattr(kind, "__dataclass_fields__")
            else kind._fields
        )
        return cls(kind, lambda record: {name: getattr(record, name) for name in names}, kind)


def pack(value: Any, codecs: Mapping[str, Codec], arrays: dict[str, np.ndarray]) -> Any:
    """What JSON can hold. Arrays are added to ``arrays``, and referred to by name."""
    tags, names = {codec.kind: tag for tag, codec in codecs.items()}, {}

    def walk(value: Any) -> Any:
        if type(value) in tags:
            parts = codecs[tags[type(value)]].take_apart(value)
            return {"is": tags[type(value)], **{name: walk(part) for name, part in parts.items()}}
        if isinstance(value, np.ndarray):
            if id(value) not in names:
                names[id(value)] = f"array{len(arrays)}", value  # Holding it keeps its id from being used again.
                arrays[names[id(value)][0]] = np.ascontiguousarray(value)
            return {"is": "array", "name": names[id(value)][0]}
        if isinstance(value, pa.Array):
            return {"is": str(value.type), "items": value.to_pylist()}
        if isinstance(value, dict):
            return {"is": "dict", "items": [[walk(key), walk(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            items = [walk(item) for item in value]
            return items if isinstance(value, tuple) else {"is": "list", "items": items}
        return {"is": "..."} if value is ... else value

    return walk(value)


def unpack(packed: Any, codecs: Mapping[str, Codec], arrays: Mapping[str, np.ndarray]) -> Any:
    def walk(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(walk, value))
            case {"is": "array", "name": name}:
                return arrays[name]
            case {"is": "dict", "items": items}:
                return dict(walk(items))
            case {"is": "list", "items": items}:
                return list(walk(items))
            case {"is": "..."}:
                return ...
            case {"is": tag, "items": items} if tag in _ARROW_TYPES:
                return pa.array(items, _ARROW_TYPES[tag])
            case {"is": tag, **parts}:
                return codecs[tag].build(**{name: walk(part) for name, part in parts.items()})
        return value

    return walk(packed)
