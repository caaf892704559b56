"""GATE's dense JSON: a line of raw values for each instance or sequence, and a meta file that describes them."""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrow import concatenate, pc
from ..features.bags import BagReading
from ..features.categories import SlopeReading
from ..features.data_info import DataInfo
from ..features.fitted import Fitted
from ..features.levels import Levels
from ..features.moments import Moments
from ..features.sources import PAIR_SEPARATOR, Absence, Pairs
from ..features.windows import run_numbers
from .gate_meta import describe_set
from .parts import Files, Format, Part
from .spelling import number_strings, write_strings

_BATCH_VALUES = 2**18


class _Fragment(NamedTuple):
    """A sequence at a chunk's edge, which may go on in the next chunk."""

    key: str | None
    instances: str
    targets: str
    length: int

    def extended(self, other: _Fragment) -> _Fragment:
        instances, targets = f"{self.instances},{other.instances}", f"{self.targets},{other.targets}"
        return _Fragment(self.key, instances, targets, self.length + other.length)


class _Edges(NamedTuple):
    fragments: list[_Fragment]  # None, the only one, or the first and the last.
    lengths: Moments  # Of the sequences between them.


@dataclass(frozen=True)
class DenseJson(Format):
    sequence: str | None = None  # The column whose runs of equal values are the sequences.

    def paths(self, path: Path) -> list[Path]:
        if path.is_dir() or not path.suffix:
            return [path / "crvd.data.json", path / "crvd.meta.json"]
        stem = re.sub(r"(?i)(\.data)?\.jsonl?(\.\w+)?$", "", path.name)
        return [path, path.with_name(f"{stem}.meta.json")]

    def write(self, frame: pd.DataFrame, info: DataInfo, first_row: int, files: Files) -> tuple[int, Any]:
        if self.sequence is not None:
            return self._write_sequences(frame, info, files)
        n_rows = 0
        for instances, targets in _spell_rows(frame, info, skip=True):
            write_strings(concatenate("[", instances, ",", targets, "]\n"), files[0])
            n_rows += len(instances)
        return n_rows, None

    def _write_sequences(self, frame: Any, info: DataInfo, files: Files) -> tuple[int, _Edges]:
        if not len(frame):
            return 0, _Edges([], _moments([]))
        # No row is skipped, for that would make neighbours of the rows around it.
        instances, targets = zip(*_spell_rows(frame, info, skip=False), strict=True)
        keys = frame[self.sequence]
        bounds = np.append(np.unique(run_numbers(keys), return_index=True)[1], len(keys))
        instances, targets = (_join_runs(pa.concat_arrays(each), bounds) for each in (instances, targets))
        write_strings(concatenate("[[", instances[1:-1], "],[", targets[1:-1], "]]\n"), files[0])
        ends, lengths = sorted({0, len(instances) - 1}), np.diff(bounds)
        spelled = Levels.of(keys.iloc[bounds[ends]]).decode().to_pylist()
        fragments = [
            _Fragment(key, instances[i].as_py(), targets[i].as_py(), lengths[i])
            for key, i in zip(spelled, ends, strict=True)
        ]
        return len(keys), _Edges(fragments, _moments(lengths[1:-1]))

    def join(self, parts: Sequence[Part], fitted: Fitted, paths: Sequence[Path], files: Files) -> None:
        if self.sequence is None:
            for part in parts:
                part.move_to(files[0])
            n_lines, lengths = sum(part.n_rows for part in parts), None
        else:
            lengths = functools.reduce(Moments.merge, self._join_sequences(parts, files), _moments([]))
            n_lines = int(lengths.count[0])
        files[1].write(json.dumps(describe_set(fitted, paths[0].name, n_lines, lengths), ensure_ascii=False).encode())

    def _join_sequences(self, parts: Sequence[Part], files: Files) -> Iterator[Moments]:
        """Write the sequences, and yield the moments of their lengths."""

        def close(fragment: _Fragment) -> Moments:
            files[0].write(f"[[{fragment.instances}],[{fragment.targets}]]\n".encode())
            return _moments([fragment.length])

        unfinished = None
        for part in (part for part in parts if part.n_rows):
            first, *last = part.notes.fragments
            if unfinished and unfinished.key != first.key:
                yield close(unfinished)
            unfinished = unfinished.extended(first) if unfinished and unfinished.key == first.key else first
            if last:
                yield close(unfinished)
                part.move_to(files[0])
                yield part.notes.lengths
                (unfinished,) = last
        if unfinished:
            yield close(unfinished)


def _spell_rows(frame: pd.DataFrame, info: DataInfo, skip: bool) -> Iterator[tuple[pa.Array, pa.Array]]:
    """In batches: each row's features and its target as JSON."""
    recipe, size = info.recipe, 1 + int(_BATCH_VALUES / (info.entries_per_row + 1))
    for start in range(0, len(frame), size):
        reading = recipe.read(frame.iloc[start : start + size], training=skip)
        values = [column for pair in zip(recipe.terms, reading.raws, strict=True) for column in _spell(*pair)]
        between = list(itertools.chain.from_iterable((",", column) for column in values))[1:]
        (targets,) = (
            [pa.repeat('""', len(reading))] if reading.target is None else _spell(recipe.target, reading.target)
        )
        yield concatenate("[", *between, "]"), targets.cast(pa.large_string())


def _spell(term: Any, raw: Any) -> list[pa.Array]:
    """A term's values as JSON, an array for each of its features."""
    match raw:
        case np.ndarray() if term.role == "boolean":
            return [pa.array(column > 0).cast(pa.large_string()) for column in raw.T]
        case np.ndarray():
            return [number_strings(column) for column in np.nan_to_num(raw.T.astype(np.float64, "C"))]
        case Levels() if not isinstance(term.source, Absence):
            levels = (
                pc.replace_substring(raw.values, PAIR_SEPARATOR, ":") if isinstance(term.source, Pairs) else raw.values
            )
            return [Levels(_quoted(levels), raw.codes).decode().fill_null('""')]
        case SlopeReading():
            return [
                *_spell(term.source, raw.levels),
                number_strings(np.nan_to_num(raw.numbers[:, 0].astype(np.float64))),
            ]
        case BagReading(tokens=tokens):
            return [concatenate("[", _join_runs(_quoted(tokens.words).take(tokens.codes), tokens.offsets), "]")]
    return []


def _quoted(values: pa.Array) -> pa.Array:
    strings = pc.replace_substring_regex(values.cast(pa.large_string()), r'["\\]', r"\\\0")
    # Some readers also end a line at the last three of these.
    if pc.match_substring_regex(strings, r"[\x00-\x1f\x{85}\x{2028}\x{2029}]").true_count:
        for code in [*range(32), 0x85, 0x2028, 0x2029]:
            strings = pc.replace_substring(strings, chr(code), f"\\u{code:04x}")
    return concatenate('"', strings, '"')


def _join_runs(strings: pa.Array, bounds: np.ndarray) -> pa.Array:
    return pc.binary_join(pa.LargeListArray.from_arrays(bounds, strings), pa.scalar(",", pa.large_string()))


def _moments(lengths: Any) -> Moments:
    return Moments.of(np.array(lengths, np.float64)[:, None], None)
