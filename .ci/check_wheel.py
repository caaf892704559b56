"""Build the wheel, and from outside the checkout import every module of it and run the demo."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IMPORT_ALL = """
import importlib, sys, chunkwise
assert chunkwise.__file__.startswith(sys.argv[1]), chunkwise.__file__
for name in sys.argv[2:]:
    assert importlib.import_module(name).__file__.startswith(sys.argv[1]), name
for name in chunkwise.__all__:
    getattr(chunkwise, name)
"""


def main() -> None:
    sources = [path for folder in ("ops", "topology", "workflows") for path in (ROOT / folder).rglob("*.py")]
    modules = [".".join(["chunkwise", *path.relative_to(ROOT).with_suffix("").parts]) for path in sources]
    with tempfile.TemporaryDirectory() as folder:
        source, site = Path(folder, "source"), Path(folder, "site")
        # A copy, since leftovers of an earlier build can hide a package that is missing from the list.
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))

        def run(*command: str | Path) -> None:
            subprocess.run(command, check=True, cwd=folder, env={**os.environ, "PYTHONPATH": str(site)})

        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source)
        (wheel,) = Path(folder).glob("*.whl")
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel)
        run(sys.executable, "-c", IMPORT_ALL, site, *(name.removesuffix(".__init__") for name in modules))
        run(site / "bin" / "chunkwise", "demo")
    print(f"The wheel holds all {len(modules)} modules.")


if __name__ == "__main__":
    main()
