"""What the survey of a small table has parsed, kept so that its first reading need not parse it again."""

from __future__ import annotations

import weakref
from typing import Any, ClassVar

import pyarrow as pa

from ..formats.extents import Extent


class Kept:
    """The columns of the latest small table, by block. All tables share one, so that they cannot add up.

    It lasts as long as a frame that refers to it. It is pickled as None, so no columns travel in a graph.
    """

    _shared: ClassVar[weakref.WeakValueDictionary[None, Kept]] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        self._blocks: dict[Extent, tuple[Any, dict[str, pa.Array]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    @classmethod
    def emptied(cls) -> Kept:
        kept = cls._shared.setdefault(None, cls())
        kept._blocks.clear()
        return kept

    def put(self, block: Extent, format: Any, columns: dict[str, pa.Array]) -> None:
        self._blocks[block] = format, columns

    def take(self, block: Extent, format: Any) -> dict[str, pa.Array]:
        """Give up a block's columns. There are none if they were split in another way, or their file has changed."""
        used, columns = self._blocks.pop(block, (None, {}))
        return columns if used == format and str(block.filesystem.info(block.path)) == block.revision else {}
