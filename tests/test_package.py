import doctest
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import chunkwise

ROOT = Path(chunkwise.__file__).parent
MODULES = [
    module.name
    for layer in ("topology", "ops", "workflows")
    for module in pkgutil.walk_packages([str(ROOT / layer)], f"chunkwise.{layer}.")
]


def test_docstring_examples_run():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert not any(result.failed for result in results)


def test_help_imports_no_numerical_library():
    code = "import sys, chunkwise.workflows.cli.main; print({'numpy', 'dask', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
