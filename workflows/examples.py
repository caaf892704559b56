"""A table to try things on, made from the source of libraries that are installed anyway."""

import importlib.util
import re
from pathlib import Path

import dask.dataframe as dd
import pandas as pd

LIBRARIES = ["numpy", "scipy", "pandas", "sklearn"]
_DOCSTRING = re.compile(r'( *)r?"""(.*?)"""', re.DOTALL)
_TYPES = {"text": "str", "owner": "str", "position": "int64", "lines": "int64", "library": "str"}


def example_table() -> dd.DataFrame:
    """The paragraphs of prose in the docstrings of NumPy, SciPy, pandas and scikit-learn: about 60,000 rows.

    Beside the ``text`` are the ``owner`` of its docstring (module, function or method), its ``position``
    in that docstring, its number of ``lines``, and its ``library``. Each library is a partition.
    """
    return dd.from_map(_read_docstrings, LIBRARIES, meta=pd.DataFrame(columns=pd.Index(_TYPES)).astype(_TYPES))


def _read_docstrings(library: str) -> pd.DataFrame:
    """From the source, so that nothing need be imported."""
    spec = importlib.util.find_spec(library)
    assert spec is not None and spec.origin is not None  # noqa: PT018
    root = Path(spec.origin).parent
    sources = (path for path in sorted(root.rglob("*.py")) if "tests" not in path.relative_to(root).parts)
    rows = [
        (
            " ".join(text.split()),
            {0: "module", 4: "function"}.get(len(indent), "method"),
            i,
            text.strip().count("\n") + 1,
            library,
        )
        for path in sources
        for indent, docstring in _DOCSTRING.findall(path.read_text("utf-8"))
        for i, text in enumerate(docstring.split("\n\n"))
        if ">>>" not in text and text.strip()
    ]
    return pd.DataFrame(rows, columns=pd.Index(_TYPES)).astype(_TYPES).drop_duplicates("text", ignore_index=True)
