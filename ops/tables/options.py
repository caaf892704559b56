"""What a user can say about a table whose files leave it open."""

import dataclasses
from collections.abc import Mapping

from ..formats.lines import codec_name
from .customs import Customs

TYPE_NAMES = ("text", "integer", "float", "boolean", "date")
_CHOICES = {"header": (None, True, False), "decimal": (None, ".", ","), "day_first": (None, True, False)}


@dataclasses.dataclass(frozen=True)
class Options:
    """The parameters of ``read_table`` of the same names. None leaves the matter to the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    decimal: str | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    types: Mapping[str, str] = dataclasses.field(default_factory=dict)
    like: Customs | None = None

    def __post_init__(self) -> None:
        codec_name(self.encoding)
        for name, choices in _CHOICES.items():
            # By type too: pandas' header=0 means a header, yet it equals False.
            if (value := getattr(self, name)) not in choices or type(value) not in map(type, choices):
                raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
        for name, value in (("delimiter", self.delimiter), ("quote", self.quote or None)):
            if value is not None and not (len(value) == 1 and value.isascii() and value not in "\r\n"):
                raise ValueError(f"{name} must be one ASCII character, not {value!r}.")
        if self.skip_rows is not None and not (isinstance(self.skip_rows, int) and self.skip_rows >= 0):
            raise ValueError(f"skip_rows must be a number of lines, not {self.skip_rows!r}.")
        if not all(isinstance(text, str) for text in (*self.names, *self.missing)):
            raise TypeError("names and missing must hold strings.")
        for column, name in self.types.items():
            if name not in TYPE_NAMES:
                raise ValueError(f"types gives {name!r} for column {column!r}. Choose from {', '.join(TYPE_NAMES)}.")

    def markers(self, column: str) -> tuple[str, ...]:
        """The cells that are missing. Those of an earlier table hold only for the columns that mattered there."""
        inherits = self.like and column in self.like.columns and column not in self.like.copied
        return self.missing + (self.like.missing if self.like and inherits else ())

    def given(self) -> set[str]:
        """The names of the options that differ from their defaults."""
        return {name for name, default in vars(Options()).items() if getattr(self, name) != default}
