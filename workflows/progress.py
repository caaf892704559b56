"""A progress bar for terminals and notebooks, and silence everywhere else."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator

import dask.config
from tqdm import TqdmWarning


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the part that is done. The Dask setting ``chunkwise.progress`` overrides."""
    if not dask.config.get("chunkwise.progress", _is_interactive()):
        yield lambda done: None
        return
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # Without ipywidgets it falls back to text.
        from tqdm.auto import tqdm
    with tqdm(desc=label, total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", miniters=0) as bar:

        def show(done: float) -> None:
            with bar.get_lock():
                bar.update(min(done, 1.0) - bar.n)

        yield show


def _is_interactive() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
