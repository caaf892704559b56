"""The file from which a run goes on after its driver has died."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from operator import index
from typing import Any

import numpy as np

from ...ops.formats.files import check_writable, remove_drafts
from ...ops.formats.model_file import Stored, blaming, plain, read_model, write_model
from ...topology.plan import Epoch, Progress
from ...topology.rounds import Snapshot
from ...topology.shares import Layout
from ...topology.trainer import Tally, Trainer

KIND = "Checkpoint"


class CheckpointFile:
    """It refuses a file that was made with other settings or from other data, and never overwrites one."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: Mapping[str, Any],
        has_ended: Callable[[Mapping[str, np.ndarray]], bool] | None,
    ) -> None:
        """``has_ended`` says whether a file's arrays are the model that this run starts from, if there is one."""
        self._path, self._settings = check_writable(path), json.loads(json.dumps(settings, default=plain))
        self._stored = read_model(self._path, mmap=True) if self._path.exists() else None
        self._data: dict[str, Any] = {}
        remove_drafts(self._path)
        if self._stored is None:
            return
        if self._stored.kind != KIND:
            raise ValueError(f"{path} holds a {self._stored.kind}, not a checkpoint. Choose another path.")
        with blaming(self._path):
            stored_settings = dict(self._stored.fields["settings"])
            if has_ended and has_ended(self._stored.arrays):
                self._stored = None  # It ended in the very model that is now trained further.
                return
        for name, value in self._settings.items():
            if (before := stored_settings.get(name, value)) != value:
                raise self._refusal(f"with {name}={before!r}, not {value!r}")

    def describe(self, trainer: Trainer, sources: Iterable[Any]) -> None:
        """Note what is trained, and buffers that tell its vocabulary and starting point from any other."""
        self._trainer, digest = trainer, hashlib.sha256()
        for source in sources:
            digest.update(source)
        self._match("digest", digest.hexdigest())

    def identify(self, checksum: int | None) -> None:
        self._match("checksum", checksum)

    def load(self) -> Snapshot | None:
        if self._stored is None:
            return None
        with blaming(self._path):
            weights, best = self._stored.arrays["weights"], self._stored.arrays.get("best")
            progress, trainer = _read_progress(self._stored.fields), self._trainer
            if progress.layout.block_rows > trainer.max_block_rows or progress.layout.margin != trainer.margin:
                raise ValueError("its blocks have the wrong size")
            _check_weights(weights, trainer.shape)
            if best is not None:
                _check_weights(best, trainer.shape[1:])
        return Snapshot(weights, progress, best)

    def save(self, snapshot: Snapshot) -> None:
        assert snapshot.weights is not None
        fields = {"settings": self._settings, **self._data, **vars(snapshot.progress)}
        arrays = {"weights": snapshot.weights} | ({} if snapshot.best is None else {"best": snapshot.best})
        unpadded = {name: array[..., : self._trainer.shape[2]] for name, array in arrays.items()}
        write_model(self._path, Stored(KIND, fields, unpadded))

    def _match(self, name: str, value: Any) -> None:
        if self._stored is not None and self._stored.fields.get(name) != value:
            raise self._refusal("from other data")
        self._data[name] = value

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(f"The checkpoint {self._path} was made {cause}. Delete it, or choose another path.")


def _read_progress(fields: Mapping[str, Any]) -> Progress:
    history = tuple(
        Epoch(Tally(float(loss), index(examples), index(rows)), float(seconds), *map(_float_or_none, held_out))
        for (loss, examples, rows), seconds, *held_out in fields["history"]
    )
    layout = Layout(*map(index, fields["layout"]))
    seed, replicas, turn, step = (index(fields[name]) for name in ("seed", "replicas", "turn", "step"))
    if min(seed, turn, step) < 0 or min(layout.block_rows, layout.n_legs, replicas) < 1:
        raise ValueError("its progress is out of range")
    most_rounds = 1 if replicas == 1 else layout.leg_blocks // replicas
    n_epochs_begun = -(-(turn + (step > 0)) // layout.n_legs)
    if layout.leg_blocks < 1 or step >= most_rounds or len(history) != n_epochs_begun:
        raise ValueError("its progress does not match its layout")
    return Progress(seed, layout, replicas, turn, step, history)


def _float_or_none(value: Any) -> float | None:
    return None if value is None else float(value)


def _check_weights(weights: np.ndarray, shape: tuple[int, ...]) -> None:
    if weights.shape != shape or weights.dtype != np.float32:
        raise ValueError("its weights have the wrong shape")
    if not np.isfinite([weights.min(), weights.max()]).all():  # They may be larger than memory.
        raise ValueError("its weights are not finite")
