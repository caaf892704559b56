"""Choosing a solver for a generalised linear model, and running it along a path of penalties."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..ops.features.values import OFFSET
from ..ops.linear.families import Tweedie
from ..ops.linear.hessian import Structure
from ..ops.linear.objective import Loss, Objective, Penalty, Solution
from ..ops.linear.products import block_rows
from ..ops.linear.solvers import Solver
from ..ops.neural.criteria import Supervised
from ..ops.neural.network import Network
from ..ops.neural.optimisers import ADAGRAD
from ..ops.neural.trainer import NetworkTrainer, Schedule
from ..ops.passes import Passes
from ..ops.regrouping import hold_out
from ..topology.chunks import Chunks
from ..topology.plan import Plan
from ..topology.tasks import identity
from .encoded import EncodedTable
from .network_training import as_they_are, train_network

SOLVERS = ("auto", "newton", "lbfgs", "sgd")
HELD_OUT = 0.2

_LBFGS_COEFFICIENTS = 2**22  # With more classes it takes more iterations, and so gives way sooner.
_PATH_PATIENCE = 4
_PATH_TOL = 1e-6  # Those fits only choose the penalty. The last step, which is not checked, leaves far less than this.


@dataclass
class Problem:
    """Some of a table's rows, and the way to fit them."""

    data: EncodedTable
    loss: Loss
    weight: float  # Of the whole table, with the classes' weights.
    solver: Solver
    seed: int
    select: Callable[[Chunks], Chunks] = identity

    @functools.cached_property
    def objective(self) -> Objective:
        info, n_outputs = self.data.info, self.loss.family.n_outputs
        numbers, wide = info.columns.numbers, max(info.level_ranges, key=len, default=[]) if n_outputs == 1 else []
        structure = Structure.of(info.n_columns, numbers, wide, info.entries_per_row - len(numbers))
        passes = Passes.over(self.data.run, block_rows(len(numbers), n_outputs), self.select)
        return Objective(passes, self.loss, structure)

    def consider_sgd(self, is_penalised: bool) -> None:
        """Take it if the choice is open and there are very many coefficients. Raise if it is asked for in vain."""
        info, family = self.data.info, self.loss.family
        n_coefficients = (info.n_columns - len(info.columns.numbers)) * family.n_outputs
        is_very_wide = n_coefficients > _LBFGS_COEFFICIENTS / min(family.n_outputs, 16)
        is_wanted = is_very_wide and is_penalised and not isinstance(family, Tweedie)
        is_open = self.solver.name == "auto" and self.solver.choose(self.objective, is_penalised) == "lbfgs"
        if is_open and is_wanted and self._has_even_columns():
            self.solver = replace(self.solver, name="sgd")
        if self.solver.name == "sgd" and not self._has_even_columns():
            raise ValueError("The columns differ too much in scale for solver='sgd'. Scale them, or use 'lbfgs'.")

    def _has_even_columns(self) -> bool:
        """One rate serves all columns, so none may be far larger than the intercept's."""
        return self.objective.squares.max() < 100

    def fit_intercept(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        """The null model as a full set of coefficients, and its mean loss."""
        objective, intercepts = self.objective.intercept_only(), start[None]
        if OFFSET in self.data.extras:
            solver = Solver("newton", self.solver.n_rows, self.solver.tol)
            intercepts = solver.minimise(objective, Penalty(l2=1), intercepts - objective.mean_offset()).coefficients
        null = np.vstack([np.zeros((self.data.info.n_columns, len(start))), intercepts])
        if not self.solver.starts_with_hessian(self.objective):
            return null, objective.at(intercepts).loss
        self.objective.last = self.objective.at(null, hessian=True)  # It is also Newton's first pass.
        return null, self.objective.last.loss

    def solve(self, penalty: Penalty, start: np.ndarray) -> Solution:
        if self.solver.name == "sgd":
            return self._descend(penalty, start)
        return self.solver.minimise(self.objective, penalty, start)

    def _descend(self, penalty: Penalty, start: np.ndarray) -> Solution:
        """A linear model is a network without hidden layers."""
        info, n_rows = self.data.info, self.solver.n_rows
        batch_size = int(np.clip(n_rows // 200, 8, 256))
        epochs = self.solver.max_iter or int(np.clip(3_000 * batch_size / n_rows, 5, 100))
        length = math.sqrt(self.objective.squares.sum())  # Of a usual row.
        step, slope = self._scales(start)
        # Without this floor Adagrad's first step is long however slight the error, and rare words overfit.
        epsilon = slope * length / batch_size
        trainer = NetworkTrainer(
            Network(info.n_columns, info.columns.numbers, (start.shape[1],)),
            Supervised(self.loss.family, self.weight / n_rows, self.loss.class_weights),
            Schedule(ADAGRAD, 10 * step / length, batch_size, epochs * n_rows / batch_size, epsilon=epsilon),
            penalty,
            self.objective.presence,
            functools.partial(as_they_are, [start]),
            usual_loss=max(step * slope, 1),
        )
        weights, *_ = train_network(self.data, trainer, Plan(epochs, self.seed), "glm", self.select)
        (coefficients,) = trainer.network.matrices(weights[0])
        return Solution(coefficients.astype(np.float64), "sgd", epochs, converged=None)

    def _scales(self, start: np.ndarray) -> tuple[float, float]:
        """The usual size of a change in the predictor, and of a row's weighted slope."""
        if isinstance(self.loss.family, Tweedie):
            loss, (curvature,) = self.objective.null_curvature(start)
            return math.sqrt(loss / curvature) / 10, math.sqrt(loss * curvature) or 1.0
        if (factors := self.loss.class_weights) is None:
            return 1.0, 1.0
        counts = self.data.statistics.target.counts.aligned(self.data.info.labels)
        return 1.0, math.sqrt(counts @ factors**2 * counts.sum()) / (counts @ factors)

    def search(
        self, alphas: Sequence[float] | None, l1_ratio: float, null: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Walk down the penalties without some rows, and score each on those. Return the path and its best fit."""
        if self.solver.n_rows < 2 / HELD_OUT:
            raise ValueError(f"A search for alpha needs {2 / HELD_OUT:.0f} rows or more, to hold some out.")
        self.objective.last = None  # Or the last fit would start from there.
        solver = replace(self.solver, tol=max(self.solver.tol or 0, _PATH_TOL))
        select = functools.partial(hold_out, fraction=HELD_OUT, seed=self.seed)
        training, held = (replace(self, solver=solver, select=functools.partial(select, held=h)) for h in (False, True))
        coefficients, best, rows = null, null, []
        for alpha in training._lay_path(l1_ratio, null) if alphas is None else sorted(alphas, reverse=True):
            coefficients = training.solve(penalise(alpha, l1_ratio), coefficients).coefficients
            rows.append((alpha, 2 * held.objective.loss_at(coefficients), np.count_nonzero(coefficients[:-1])))
            since_best = len(rows) - 1 - int(np.argmin([deviance for _, deviance, _ in rows]))
            best = best if since_best else coefficients
            if alphas is None and since_best == _PATH_PATIENCE and rows[-1][2]:
                break
        return pd.DataFrame(rows, columns=["alpha", "held_out_deviance", "n_nonzero"]).set_index("alpha"), best

    def _lay_path(self, l1_ratio: float, null: np.ndarray) -> np.ndarray:
        """From where next to nothing is fitted, down to next to no penalty."""
        curvature = self.objective.null_curvature(null)[1].mean()
        top, bottom = 100 * curvature * self.objective.squares.max(), 1e-3 * curvature / self.weight
        if l1_ratio:  # As in glmnet, from where the first coefficient is let go.
            top = max(np.abs(self.objective.at(null).gradient[:-1]).max(initial=0), 1e-300) / max(l1_ratio, 1e-3)
            bottom = top * max(l1_ratio, 1e-3) * 1e-5
        return top * 0.1 ** np.arange(
            0, math.log10(top / bottom), 0.2 if l1_ratio and self.solver.name != "sgd" else 0.5
        )


def penalise(alpha: float, l1_ratio: float) -> Penalty:
    return Penalty(alpha * l1_ratio, alpha * (1 - l1_ratio))
