"""The pass that ``read_table`` makes at once, to find the columns' types and the pieces of each partition."""

import functools
import itertools
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from dask.tokenize import tokenize

from ...ops.formats.extents import Extent, group
from ...ops.tables import parquet
from ...ops.tables.columns import choose_columns
from ...ops.tables.customs import Customs
from ...ops.tables.frames import Column, Piece
from ...ops.tables.keeping import Kept
from ...ops.tables.options import Options
from ...ops.tables.spellings import Survey
from ...ops.tables.text_pieces import Block, Tally, TextPiece, cut_file
from ...topology.schedulers import Scheduler
from ...topology.spill import memory_budget
from ...topology.tasks import task

_PARSED_PER_BYTE = 8  # At worst: an empty cell takes one byte in the file, and eight in memory.
_MOST_KEPT_BYTES = 2**29


class Plan(NamedTuple):
    columns: dict[str, Column]
    pieces: Sequence[Piece]
    customs: Customs | None = None

    def token(self) -> str:
        """A name for Dask, which pickles a namespace whole but would walk through each column of each piece."""
        return tokenize(SimpleNamespace(plan=self))


def plan_parquet(files: list[Extent], size: int, scheduler: Scheduler) -> Plan:
    footers = scheduler.compute([task(parquet.read_footer, file, size) for file in files])
    _check_names([(file.path, footer.names) for file, footer in zip(files, footers, strict=True)])
    return Plan(parquet.choose_columns(files, footers), [piece for footer in footers for piece in footer.pieces])


def plan_text(files: list[Extent], format: str, options: Options, size: int, scheduler: Scheduler) -> Plan:
    """Cut each file at the ends of rows, survey every block, and choose the types that fit them all."""
    cuts: list[list[Block]] = scheduler.compute([task(cut_file, file, format, options, size) for file in files])
    blocks = list(itertools.chain(*cuts))
    runs = group(blocks, (block.extent.size for block in blocks), size)
    kept = Kept.emptied() if format == "csv" and _is_small(blocks) else None
    results = itertools.chain(*scheduler.compute([task(_survey, run, kept) for run in runs]))
    surveyed = [[(block, next(results)) for block in cut] for cut in cuts]
    # An empty file, which Spark writes for an empty partition, has no say in the columns.
    if not (surveyed := [pairs for pairs in surveyed if any(tally.profiles for _, tally in pairs)]):
        raise ValueError(f"{files[0].path} is empty{' below skip_rows' if options.skip_rows else ''}.")
    surveys = [_summarise(pairs) for pairs in surveyed]
    _check_names([(survey.path, survey.profiles) for survey in surveys])
    if unknown := [name for name in options.types if name not in surveys[0].profiles]:
        raise ValueError(f"types names {unknown}, but the columns of {surveys[0].path} are {[*surveys[0].profiles]}.")
    columns, readings, customs = choose_columns(surveys, options)
    pieces = [
        TextPiece(block, tally.rows, chosen, kept)
        for pairs, chosen in zip(surveyed, readings, strict=True)
        for block, tally in pairs
    ]
    return Plan(columns, pieces, customs)


def _is_small(blocks: list[Block]) -> bool:
    """Whether the parsed columns are sure to fit in half of the memory budget."""
    return sum(block.extent.size for block in blocks) * _PARSED_PER_BYTE <= min(memory_budget() // 2, _MOST_KEPT_BYTES)


def _survey(blocks: list[Block], kept: Kept | None) -> list[Tally]:
    return [block.survey(kept) for block in blocks]


def _summarise(pairs: list[tuple[Block, Tally]]) -> Survey:
    """One file's profiles. A last field with no name and no values is only a delimiter at the end of each line."""
    block, profiles = pairs[0][0], functools.reduce(Tally.merge, (tally for _, tally in pairs)).profiles
    names = list(profiles)
    while names and names[-1] in block.format.unnamed and "empty" in profiles[names[-1]].kinds:
        names.pop()
    return Survey(block.extent.path, block.format.delimiter, {name: profiles[name] for name in names})


def _check_names(files: list[tuple[str, Collection[str]]]) -> None:
    first, expected = files[0]
    for path, names in files:
        if differing := sorted(set(names) ^ set(expected)):
            raise ValueError(
                f"{path} and {first} differ in their columns: only one of them has {differing}. Read them separately."
            )
