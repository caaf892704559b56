"""What the neural networks have in common: their parameters, and the way from a table to trained weights."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from ..ops.features.data_info import DataInfo
from ..ops.linear.objective import Penalty, column_means
from ..ops.neural.inference import Trained, add_losses, random_matrices
from ..ops.neural.network import Network
from ..ops.neural.optimisers import ADAM, MOMENTUM
from ..ops.neural.passes import Dropout
from ..ops.neural.trainer import Criterion, NetworkTrainer, Schedule
from ..ops.passes import Passes
from ..ops.regrouping import hold_out
from ..topology.plan import Plan, Progress
from ..topology.tasks import identity
from . import parameters as allowed
from .encoded import EncodedTable
from .files.checkpoints import CheckpointFile
from .models import TableModel, estimator
from .network_training import as_they_are, train_network
from .planning import FEATURES
from .runs import RUN_RULES, plan_run, run_settings

_CHANCE = allowed.Rule("a number from 0 to below 1", lambda value: allowed.FRACTION.accepts(value) and value < 1)
RULES = {
    "features": FEATURES,
    "hidden_layer_sizes": allowed.several(allowed.whole(1, 2**16)),
    "activation": allowed.one_of("relu", "tanh"),
    "epochs": allowed.POSITIVE.or_none(),
    "batch_size": allowed.whole(1, 2**16).or_none(),
    "optimizer": allowed.one_of("adam", "sgd"),
    "learning_rate": allowed.POSITIVE.or_none(),
    **dict.fromkeys(["momentum", "input_dropout", "hidden_dropout"], _CHANCE),
    "l1": allowed.NON_NEGATIVE,
    "l2": allowed.NON_NEGATIVE.or_none(),
    "early_stopping": allowed.BOOLEAN.or_none(),
    "validation_fraction": allowed.Rule(
        "above 0 and at most 0.5", lambda value: allowed.POSITIVE.accepts(value) and value <= 0.5
    ),
    "patience": allowed.whole(1).or_none(),
    **RUN_RULES,
}
_OPTIMISERS = {"adam": (ADAM, 3e-3), "sgd": (MOMENTUM, 0.05)}  # With their default rates.
_MIN_STEPS = 1000  # By default a small table gets as many epochs as make so many.
_MIN_ROWS_TO_HOLD_OUT = 1000
_MIN_PENALISED_ROWS = 300  # With fewer, the default penalty would leave a constant model.
_SCORED_ROWS = 2**14


class Task(NamedTuple):
    criterion: Criterion
    output_bias: np.ndarray  # With no other weights, it gives the best constant prediction.
    units: tuple[float, float] = (0.0, 1.0)  # The centre and the spread of a target, which an output is in terms of.


@estimator
class NetworkModel(TableModel):
    features: Sequence[Any] | None = field(default=None, kw_only=False)
    hidden_layer_sizes: Sequence[int] = (200, 200)
    activation: str = "relu"
    epochs: float | None = None
    batch_size: int | None = None
    optimizer: str = "adam"
    learning_rate: float | None = None
    momentum: float = 0.9
    input_dropout: float = 0.0
    hidden_dropout: float = 0.0
    l1: float = 0.0
    l2: float | None = None
    early_stopping: bool | None = None
    validation_fraction: float = 0.1
    patience: int | None = None
    max_time: float | None = None
    replicas: int | None = None
    deterministic: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    _SCALING = "temper"
    _L2_ROWS = 3.0  # The default penalty, times the number of rows.
    _STATE = ("encoder_", "_matrices", "_units", "history_", "best_epoch_", "n_replicas_")
    _RULES: ClassVar[Mapping[str, allowed.Rule]] = RULES

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [matrix[:-1] for matrix in self._matrices]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [matrix[-1] for matrix in self._matrices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.n_jobs != 1 and not self.deterministic
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, go_on: bool = False) -> Self:
        allowed.check_parameters(self.get_params(), self._RULES)
        table = self._read(X, y, sample_weight)
        if go_on := go_on and self.__sklearn_is_fitted__():
            self._check_stored()
            table = self._table(table)
        checkpoint = self._open_checkpoint(go_on)
        with EncodedTable._of(table, self.encoder_) if go_on else self._encode(table, scaling=self._SCALING) as data:
            trainer, plan, units = self._set_up(data, go_on)
            if checkpoint:
                checkpoint.describe(trainer, ["\0".join(data.info.names).encode(), *(self._matrices if go_on else [])])
            select, judge = self._hold_out(data, trainer) if plan.patience else (identity, None)
            result = train_network(data, trainer, plan, "network", select, checkpoint=checkpoint, judge=judge)
        last, progress, best = result
        matrices = trainer.network.matrices(last[0] if best is None else best)
        trainer.check_weights(matrices)
        self._keep_history(progress, go_on)
        self._matrices, self._units = tuple(np.array(matrix, order="C") for matrix in matrices), units
        self.encoder_, self._trained = data.encoder, Trained.of(trainer.network, matrices)
        return self

    def _set_up(self, data: EncodedTable, go_on: bool) -> tuple[NetworkTrainer, Plan, tuple[float, float]]:
        _, n_rows, weight = np.sum(data.sizes, axis=0)
        if not n_rows:
            raise ValueError("No row has a target and a weight above zero, so there is nothing to train on.")
        network, task = self._network(data.info), self._task(data, weight / n_rows)
        n_fitted = data.statistics.n_rows
        plan, schedule = self._plan(int(n_rows), n_fitted, go_on)
        usual_l2 = self._L2_ROWS / max(n_rows, n_fitted, _MIN_PENALISED_ROWS)
        penalty = Penalty(self.l1, usual_l2 if self.l2 is None else self.l2)
        fresh = functools.partial(random_matrices, network, data.info.entries_per_row, task.output_bias)
        start = functools.partial(as_they_are, self._matrices) if go_on else fresh
        dropout = Dropout(float(self.input_dropout), float(self.hidden_dropout))
        presence = self._presence(data, penalty)
        return NetworkTrainer(network, task.criterion, schedule, penalty, presence, start, dropout), plan, task.units

    def _overview(self) -> tuple[str, pd.DataFrame]:
        layers = " > ".join(map(str, self._trained.network.sizes))
        remark = f"{self.encoder_._size()} > {layers}; epoch {self.best_epoch_} was kept"
        return remark, self.history_.dropna(axis=1, how="all")

    def _task(self, data: EncodedTable, mean_weight: float) -> Task:
        raise NotImplementedError

    def _count_outputs(self, info: DataInfo) -> int:
        raise NotImplementedError

    def _hidden_sizes(self, info: DataInfo) -> Sequence[int]:
        return self.hidden_layer_sizes

    def _linear_layer(self, sizes: Sequence[int]) -> int:
        return -1

    def _network(self, info: DataInfo) -> Network:
        sizes = *map(int, self._hidden_sizes(info)), self._count_outputs(info)
        return Network(info.n_columns, info.columns.numbers, sizes, self.activation, self._linear_layer(sizes))

    def _plan(self, n_rows: int, n_fitted: int, go_on: bool) -> tuple[Plan, Schedule]:
        is_usual = self.epochs is None and n_rows >= _MIN_ROWS_TO_HOLD_OUT and not go_on
        stops = is_usual if self.early_stopping is None else self.early_stopping
        if stops and n_rows < 2 * round(1 / self.validation_fraction):
            raise ValueError(f"{n_rows} rows are too few to hold some out. Pass early_stopping=False.")
        n_rows = round(n_rows * (1 - self.validation_fraction * stops))
        batch_size = int(self.batch_size or np.clip(n_rows // 16, 8, 128))
        epochs = self.epochs or (1 if go_on else max(math.ceil(_MIN_STEPS / math.ceil(n_rows / batch_size)), 10))
        optimiser, rate = _OPTIMISERS[self.optimizer]
        if go_on:  # A few rows must not undo what many have taught.
            rate *= min(n_rows / n_fitted, 1) ** 0.5
        patience = (self.patience or max(int(epochs) // 4, 5)) if stops else None
        plan = plan_run(self, epochs, len(self.history_) if go_on else 0, patience=patience)
        n_steps = epochs * math.ceil(n_rows / batch_size)
        return plan, Schedule(
            optimiser, float(self.learning_rate or rate), min(batch_size, n_rows), n_steps, float(self.momentum)
        )

    def _presence(self, data: EncodedTable, penalty: Penalty) -> np.ndarray:
        if not any(penalty) or data.info.n_columns == len(data.info.columns.numbers):
            return np.ones(data.info.n_columns + 1)
        return column_means(Passes.over(data.run, _SCORED_ROWS), 0)

    def _hold_out(self, data: EncodedTable, trainer: NetworkTrainer) -> tuple[Any, Any]:
        """The way to select the training rows, and a function from weights to their loss on the others."""
        select = functools.partial(hold_out, fraction=self.validation_fraction, seed=0)
        passes = Passes.over(data.run, _SCORED_ROWS, functools.partial(select, held=True))

        def judge(weights: np.ndarray) -> float:
            return float(np.divide(*passes.total(add_losses, weights, trainer.network, trainer.criterion)))

        return functools.partial(select, held=False), judge

    def _open_checkpoint(self, go_on: bool) -> CheckpointFile | None:
        if self.checkpoint is None:
            return None
        settings = {name: repr(value) for name, value in run_settings(self).items()} | {"model": type(self).__name__}
        return CheckpointFile(self.checkpoint, settings, self._has_ended if go_on else None)

    def _has_ended(self, arrays: Mapping[str, np.ndarray]) -> bool:
        """Whether a checkpoint is that of the run which gave this model."""
        kept, network = arrays.get("best", arrays["weights"][0]), self._trained.network
        return len(kept) == network.shape[0] and np.array_equal(network.matrices(kept)[0], self._matrices[0])

    def _keep_history(self, progress: Progress, go_on: bool) -> None:
        rows = [
            (tally.loss / max(tally.examples, 1), math.nan if held_out is None else held_out, tally.rows, seconds)
            for tally, seconds, held_out in progress.history
        ]
        first = len(self.history_) + 1 if go_on else 1
        index = pd.RangeIndex(first, first + len(rows), name="epoch")
        history = pd.DataFrame(rows, index, ["loss", "held_out_loss", "rows", "seconds"])
        self.history_ = pd.concat([self.history_, history]) if go_on else history
        self.best_epoch_, self.n_replicas_ = first + len(rows) - 1 - progress.since_best(), progress.replicas

    def _check_stored(self) -> None:
        allowed.check_parameters(self.get_params(), self._RULES)
        if [matrix.shape[1] for matrix in self._matrices[:-1]] != list(self._hidden_sizes(self.encoder_.info_)):
            raise ValueError("hidden_layer_sizes has changed since the model was fitted. Call fit to start anew.")
        if not hasattr(self, "_trained"):
            self._trained = Trained.of(self._network(self.encoder_.info_), self._matrices)
        if self._trained.network.activation != self.activation:
            raise ValueError("activation has changed since the model was fitted. Call fit to start anew.")
        if not np.isfinite(self._trained.weights).all():
            raise ValueError("the weights are not finite")
