"""The dialect of delimited text. DuckDB is asked unless it is obvious."""

import contextlib
import functools
import re
import tempfile
import threading
from pathlib import Path
from typing import Any

from .options import Options
from .quoting import Dialect

_DUCKDB_LOCK = threading.Lock()
_DELIMITERS = ",;|\t"
_NOT_MARKS = bytes(set(range(256)) - set(f"{_DELIMITERS}\"'\n".encode()))


def sniff(path: str, sample: bytes, options: Options) -> list[Dialect]:
    """The dialect, and a second one if the commas may be decimal marks."""
    lines = sample.decode("utf-8-sig").encode().splitlines()[options.skip_rows :]
    text = b"\n".join(line for line in lines if line.strip()) + b"\n"
    delimiter, quote, escape = _find_marks(text)
    delimiters = [options.delimiter or delimiter or ("\t" if ".tsv" in Path(path.lower()).suffixes else ",")]
    if not options.delimiter and delimiter == "," and (b";" in text or b"\t" in text):
        delimiters.append(_find_marks(re.sub(rb"(?<=\d),(?=\d)", b".", text))[0] or ",")
    dialects = [Dialect(mark, '"' if options.quote is None else options.quote) for mark in dict.fromkeys(delimiters)]
    # Standard quoting holds unless the sample breaks it: rows below the sample may well need it.
    if options.quote != "" and dialects[0].find_stray_quote(text) is not None:
        if escape == "\\":
            return [dialect._replace(escape=escape) for dialect in dialects]
        if options.quote is None and quote != '"' and delimiters == ["\t"]:
            return [Dialect("\t", quote="")]
    return dialects


def _find_marks(text: bytes) -> tuple[str, str, str]:
    """The delimiter, quote and escape. No delimiter means one column."""
    return (delimiter, '"', "") if (delimiter := _obvious_delimiter(text)) else _ask_duckdb(text)


def _obvious_delimiter(text: bytes) -> str | None:
    """The only mark outside standard quotes, if every row has as many. DuckDB takes milliseconds to agree."""
    unquoted = b"".join(text.translate(None, _NOT_MARKS).split(b'"')[::2]).decode()
    first, *others = unquoted.removesuffix("\n").split("\n")
    if len(set(first)) != 1 or first[0] not in _DELIMITERS or set(others) - {first} or b'\\"' in text:
        return None
    return first[0] if Dialect(first[0]).find_stray_quote(text) is None else None


def _ask_duckdb(text: bytes) -> tuple[str, str, str]:
    import duckdb

    query = "SELECT Delimiter, Quote, Escape, len(Columns) FROM sniff_csv(?, null_padding = ?, ignore_errors = ?)"
    with tempfile.TemporaryDirectory() as folder, _DUCKDB_LOCK:
        (path := Path(folder, "sample.csv")).write_bytes(text)
        for lenient in (False, True):  # One ragged row makes the strict search settle for a single column.
            with contextlib.suppress(duckdb.InvalidInputException):
                delimiter, quote, escape, width = _duckdb().execute(query, [str(path), lenient, lenient]).fetchone()
                if width > 1:
                    return delimiter, quote, escape
    return "", "", ""


@functools.cache
def _duckdb() -> Any:
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={**offline, "threads": 1})
