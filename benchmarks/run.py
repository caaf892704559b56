"""Run the benchmarks, and write their tables into the pages in docs.

SECTIONS are modules such as glm, or parts of them such as glm.ridge. By default all are run.
"""

import importlib
import os
import platform
import re
import tempfile
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import dask
from llvmlite.binding import get_host_cpu_name
from measure import Table

DOCS = Path(__file__).parent.parent / "docs"
# PyTorch comes last, since its threads stay once it is imported.
MODULES = ["interfaces", "shapes", "tables", "glm", "word2vec", "cluster", "faults", "networks"]
LIBRARIES = ["numba", "dask", "pandas", "scikit-learn", "gensim", "glum", "torch"]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("names", metavar="[SECTIONS]...", nargs=-1)
@click.option("--write/--no-write", default=True, help="Whether to change the pages.")
def main(data: Path, names: tuple[str, ...], write: bool) -> None:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    print(f"{os.cpu_count()} cores ({get_host_cpu_name()}), Python {platform.python_version()}, {libraries}")
    for section in (section for name in names or MODULES for section in _find_sections(name)):
        print(f"\n## {section.__doc__}")
        with tempfile.TemporaryDirectory() as scratch, dask.config.set({"chunkwise.progress": False}):
            tables = [_show(table) for table in section(data, Path(scratch))]
        if write:
            _replace_tables(f"{section.__module__}.{section.__name__}", tables)


def _find_sections(name: str) -> list[Any]:
    module, _, part = name.partition(".")
    sections = importlib.import_module(module).SECTIONS if module in MODULES else []
    if not (found := [section for section in sections if part in ("", section.__name__)]):
        raise click.BadParameter(
            f"There is no section {name}. Choose from {[s.__name__ for s in sections] or MODULES}."
        )
    return found


def _show(table: Table) -> str:
    """Markdown, which is also printed as the rows arrive."""
    lines = []
    for line in _as_lines([table.header, ["---"] * len(table.header)], table.rows):
        print(line if lines else f"\n{line}", flush=True)
        lines.append(f"{line}\n")
    return "".join(lines)


def _as_lines(*parts: Iterable[list[str]]) -> Iterator[str]:
    return (f"| {' | '.join(row)} |" for rows in parts for row in rows)


def _replace_tables(name: str, tables: list[str]) -> None:
    """In a page, each of a section's tables follows a comment with its name."""
    left, marked = iter(tables), re.compile(rf"(<!-- {re.escape(name)} -->\n\n)(?:\|.*\n)*")
    for page in DOCS.glob("*benchmarks.md"):
        page.write_text(marked.sub(lambda found: found[1] + next(left), page.read_text()))
    if next(left, None):
        raise click.ClickException(f"No page has a place for each table of {name}.")


if __name__ == "__main__":
    main()
