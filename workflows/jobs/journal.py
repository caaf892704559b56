"""A job's report, which is also its record of the steps that need not be done again."""

from __future__ import annotations

import contextlib
import datetime
import hashlib
import json
import logging
import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...ops.formats.files import writing

log = logging.getLogger("chunkwise")

_LIBRARIES = ("chunkwise", "dask", "distributed", "numba", "numpy", "pandas", "pyarrow", "scikit-learn")


class Journal:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.path, self._folder = folder / "report.json", folder
        self._earlier: dict[str, Any] = {}
        if self.path.exists():
            try:
                self._earlier = dict(json.loads(self.path.read_bytes())["steps"])
            except (LookupError, TypeError, ValueError):
                raise FileExistsError(
                    f"{self.path} is not a job's report. Remove it, or choose another folder."
                ) from None
        versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
        started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._report: dict[str, Any] = {
            "status": "running",
            "started": started,
            "settings": settings,
            "versions": versions,
        }
        self._steps: dict[str, Any] = {}

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
            self._report["status"] = "finished"
        except BaseException as error:
            self._report |= {"status": "failed" if isinstance(error, Exception) else "stopped", "error": str(error)}
            raise
        finally:
            self._report["seconds"] = round(time.monotonic() - began, 3)
            self._write()

    def step(self, name: str, depends_on: Any, work: Callable[[Path], dict[str, Any]]) -> str:
        """Do the work, unless it was done for the same dependencies and its ``files`` are as it left them.

        It is given a path for a checkpoint. Return a fingerprint, for later steps to depend on.
        """
        fingerprint = hashlib.sha256(json.dumps(depends_on, sort_keys=True, default=str).encode()).hexdigest()[:16]
        earlier, began = self._earlier.get(name, {}), time.monotonic()
        if earlier.get("fingerprint") == fingerprint and earlier["files"] == self._stamp(earlier["files"]):
            self._steps[name] = earlier | {"reused": True}
            log.info("%s: done before", name)
        else:
            checkpoint = self._folder / f"{name}-{fingerprint}.checkpoint"
            log.info("%s: %s", name, "going on from its checkpoint" if checkpoint.exists() else "started")
            found = work(checkpoint)
            found |= {"files": self._stamp(found.get("files", [])), "seconds": round(time.monotonic() - began, 3)}
            self._steps[name] = found | {"fingerprint": fingerprint, "reused": False}
            log.info("%s: done, %s", name, _summarise(found))
        self._write()
        for stale in self._folder.glob(f"{name}-{'?' * 16}.checkpoint"):
            stale.unlink()
        return json.dumps([fingerprint, self._steps[name]["files"]])

    def _stamp(self, files: Sequence[str | Path]) -> dict[str, Any]:
        """Each file's size and time of change, by its path from the folder."""
        paths = [self._folder / file for file in files]
        names = (str(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path) for path in paths)
        return {
            name: path.exists() and [path.stat().st_size, path.stat().st_mtime_ns]
            for name, path in zip(names, paths, strict=True)
        }

    def _write(self) -> None:
        # Until the job has finished, the record of later steps is still of use.
        steps = self._steps if self._report["status"] == "finished" else self._earlier | self._steps
        with writing(self.path) as file:
            file.write(json.dumps(_finite(self._report | {"steps": steps}), indent=2, default=str).encode())


def _summarise(found: dict[str, Any]) -> str:
    numbers = {
        name: value for name, value in (found | found.get("metrics", {})).items() if isinstance(value, int | float)
    }
    return ", ".join(f"{name} {value:{'.4g' if isinstance(value, float) else ''}}" for name, value in numbers.items())


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
