"""A job's report, which is also its record of the steps that need not be done again."""

from __future__ import annotations

import contextlib
import datetime
import hashlib
import json
import logging
import math
import platform
import re
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...ops.formats.files import writing

log = logging.getLogger("chunkwise")

_LIBRARIES = ("chunkwise", "dask", "distributed", "numba", "numpy", "pandas", "pyarrow", "scikit-learn")
_CREDENTIALS = re.compile(r"(?<=://)[^/@]+@|\?.*")


class Journal:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.path, self._folder = folder / "report.json", folder
        self._earlier = _read_steps(self.path) if self.path.exists() else {}
        versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
        started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._report: dict[str, Any] = {
            "status": "running",
            "started": started,
            "settings": settings,
            "versions": versions,
        }
        self._steps: dict[str, Any] = {}

    def start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._write()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """A job that is refused before `start` makes no report, but does not leave an older one standing either."""
        began = time.monotonic()
        try:
            yield
            self._report["status"] = "finished"
        except BaseException as error:
            self._report["status"] = "failed" if isinstance(error, Exception) else "stopped"
            self._report["error"] = re.sub(r"://\S+", lambda url: without_credentials(url[0]), str(error))
            raise
        finally:
            self._report["seconds"] = round(time.monotonic() - began, 3)
            if self.path.exists():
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
        report = self._report | {"steps": self._steps}
        if self._report["status"] != "finished":  # The next run may yet reuse the steps that this one has not reached.
            report["earlier_steps"] = {name: step for name, step in self._earlier.items() if name not in self._steps}
        with writing(self.path) as file:
            file.write(json.dumps(_finite(report), indent=2, default=str).encode())


def without_credentials(path: str) -> str:
    return _CREDENTIALS.sub("", path) if "://" in path else path


def _read_steps(path: Path) -> dict[str, Any]:
    try:
        report = json.loads(path.read_bytes())
        return dict(report["steps"]) | dict(report.get("earlier_steps", {}))
    except (LookupError, TypeError, ValueError):
        raise FileExistsError(f"{path} is not a job's report. Remove it, or choose another folder.") from None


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
