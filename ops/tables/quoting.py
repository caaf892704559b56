"""Where the fields and rows of delimited text end, given that quotes can hide delimiters and line breaks."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import pc


class Dialect(NamedTuple):
    delimiter: str = ","
    quote: str = '"'  # Empty if quotes are ordinary characters.
    escape: str = ""  # Empty if a quote inside quotes is doubled.
    padded: bool = False  # Whether the spaces around fields are there only for the eye.

    def has_quotes(self, data: bytes) -> bool:
        return bool(self.quote) and self.quote.encode() in data

    def end_of_rows(self, data: bytes) -> int:
        """The length of the whole rows at the start of ``data``, which starts with a row."""
        data, limit = self._masked(data), len(data)
        while end := max(data.rfind(b"\n", 0, limit), data.rfind(b"\r", 0, limit)) + 1:
            if (limit := self._open_quote(data, end)) < 0:
                break
        return end

    def find_stray_quote(self, data: bytes) -> int | None:
        """The offset of the first field whose quote is not closed at its end. Arrow would let it swallow rows."""
        if not self.has_quotes(data):
            return None
        data, (delimiter, quote) = self._masked(data) + b"\n", self._escaped()
        if self._quotes_pair_up(data):
            return None
        bare = rf"[^{quote}{delimiter}\r\n{' ' * self.padded}][^{delimiter}\r\n]*"
        field = rf"{' *' * self.padded}(?:{self._quoted()} *|{bare})?[{delimiter}\r\n]"
        # Arrow's engine is far faster and frees the GIL, but only Python's can say where a match stops.
        if pc.match_substring_regex(pa.scalar(data, pa.large_binary()), rf"\A(?:{field})*\z").as_py():
            return None
        return len(re.findall(rf"\A(?:{field})*+".encode(), data)[0])

    def unpad_quotes(self, data: bytes) -> bytes:
        """Remove the spaces before opening quotes, which Arrow sees only at the very start of a field."""
        if not (self.padded and self.has_quotes(data)):
            return data
        return re.sub(rf"(?<![^{self._escaped()[0]}\r\n]) *({self._quoted()})".encode(), rb"\1", data)

    def is_padded(self, row: str) -> bool:
        """Whether a row has a space at the edge of a field, outside quotes."""
        bare = re.sub(self._quoted(), "x", row) if self.quote else row
        return any(field != field.strip(" ") for field in bare.rstrip("\r\n").split(self.delimiter))

    def _quotes_pair_up(self, data: bytes) -> bool:
        """The usual case, which shows in the quotes' neighbours. ``data`` ends with a line break, at index -1 too."""
        characters = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(characters == ord(self.quote))
        is_edge = np.zeros(256, bool)
        is_edge[list(f"{self.delimiter}{self.quote}\r\n".encode())] = True
        before, after = characters[quotes[::2] - 1], characters[quotes[1::2] + 1]
        return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())

    def _open_quote(self, data: bytes, end: int) -> int:
        """The offset of the quote that is still open at ``end``, or -1.

        An even run of quotes changes nothing. An odd run that could start a field opens or closes one. After any
        other odd run no field is open, whatever came before: so a search backwards can stop there.
        """
        quote, edges, toggles = self.quote.encode(), f"{self.delimiter}\r\n".encode(), []
        while quote and (last := data.rfind(quote, 0, end)) >= 0:
            end = last
            while end and data[end - 1] == quote[0]:
                end -= 1
            if (last - end) % 2:
                continue
            before = end
            while self.padded and before and data[before - 1] == ord(" "):
                before -= 1
            if before and data[before - 1] not in edges:
                break
            toggles.append(end)
        return toggles[0] if len(toggles) % 2 else -1

    def _masked(self, data: bytes) -> bytes:
        """As many bytes, without escaped characters."""
        return re.sub(re.escape(self.escape).encode() + rb"[\s\S]", b"__", data) if self.escape else data

    def _escaped(self) -> tuple[str, str]:
        return rf"\x{ord(self.delimiter):02x}", rf"\x{ord(self.quote):02x}"

    def _quoted(self) -> str:
        quote = self._escaped()[1]
        return rf"(?:{quote}[^{quote}]*{quote})+"
