"""Generalised linear models."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..ops.design import Design
from ..ops.features.data_info import DataInfo
from ..ops.features.values import OFFSET
from ..ops.formats.html import MAX_ROWS
from ..ops.linear.families import Family, Tweedie, for_classes
from ..ops.linear.objective import Loss
from ..ops.linear.products import predictor
from ..ops.linear.solvers import Solver
from . import parameters as allowed
from .encoded import EncodedTable
from .files.storing import register
from .glm_report import Report, explain_missing_errors, find_trouble, in_own_units, make_report, summarise
from .glm_solving import SOLVERS, Problem, penalise
from .models import CLASS_WEIGHT, Classifier, Regressor, TableModel, check_target_range, columns_meta, estimator
from .planning import FEATURES

_POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2, "tweedie": None}
_RULES = {
    "features": FEATURES,
    "alpha": allowed.Rule(
        "a number from 0 up, 'search', or a list of numbers above 0",
        lambda value: (
            len(value) > 0 and all(map(allowed.POSITIVE.accepts, value))
            if is_list_like(value)
            else value == "search" or allowed.NON_NEGATIVE.accepts(value)
        ),
    ).or_none(),
    "l1_ratio": allowed.FRACTION,
    "solver": allowed.one_of(*SOLVERS),
    "tol": allowed.POSITIVE.or_none(),
    "max_iter": allowed.whole(1).or_none(),
    "random_state": allowed.RANDOM_STATE,
}

register(Report)


@estimator
class _GLM(TableModel):
    features: Sequence[Any] | None = field(default=None, kw_only=False)
    alpha: float | str | Sequence[float] | None = None
    l1_ratio: float = 0.0
    solver: str = "auto"
    tol: float | None = None
    max_iter: int | None = None
    random_state: int | np.random.RandomState | None = 0

    _STATE = ("encoder_", "_offset", "_coefficients", "_report", "alpha_", "solver_", "n_iter_", "converged_", "path_")
    _RULES: ClassVar[Mapping[str, allowed.Rule]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to a Dask or pandas frame, an array or a sparse matrix.

        ``y``, ``sample_weight`` and ``offset`` are a column's name, or a series or array with the same rows.
        """
        allowed.check_parameters(self.get_params(), self._RULES)
        table = self._read(X, y, sample_weight, offset)
        is_search = isinstance(self.alpha, str) or is_list_like(self.alpha)
        is_penalised = is_search or self.alpha != 0
        with self._encode(table, drop_first=not is_penalised) as data:
            loss, weight, mean = self._set_up(data)
            solver = Solver(self.solver, data.statistics.n_rows, self.tol, self.max_iter)
            seed = int(check_random_state(self.random_state).randint(2**31))
            problem = Problem(data, loss, weight, solver, seed)
            problem.consider_sgd(is_penalised)
            start, null_loss = problem.fit_intercept(loss.family.start(mean))
            alpha: Any = 1 / weight if self.alpha is None else self.alpha
            path = None
            if is_search:
                path, start = problem.search(None if isinstance(alpha, str) else alpha, self.l1_ratio, start)
                alpha = path["held_out_deviance"].idxmin()
            solution = problem.solve(penalise(float(alpha), self.l1_ratio), start)
            self._report = make_report(problem, solution, null_loss)
        self._coefficients = solution.coefficients
        if is_penalised and loss.family.n_outputs > 1:
            self._coefficients[-1] -= self._coefficients[-1].mean()
        # A series such as log(table.exposure) keeps the name of a column that it is not.
        self.encoder_, self._offset = data.encoder, table.extras.get(OFFSET)
        self._offset = self._offset if isinstance(self._offset, str | None) else ""
        self.alpha_, self.path_, self.solver_, self.n_iter_ = alpha, path, solution.solver, solution.n_iterations
        trouble = find_trouble(solution, data.info)
        self.converged_ = False if trouble else solution.converged
        if trouble := trouble or (not is_penalised and explain_missing_errors(self._report, self.solver)):
            warnings.warn(trouble, ConvergenceWarning, stacklevel=2)
        return self

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each term, with its ``coef`` in the column's own units.

        Without a penalty there are also ``std_error``, ``z``, ``p_value``, the ``lower`` and ``upper`` end of the
        confidence interval, and whether the term is ``aliased``. Three or more classes each have their own rows.
        """
        check_is_fitted(self)
        allowed.check_parameters({"level": level}, {"level": allowed.FRACTION})
        return summarise(self._coefficients, self._report, self.encoder_.info_, level)

    @property
    def coef_(self) -> np.ndarray:
        slopes = in_own_units(self._coefficients, self.encoder_.info_)[:-1].T
        return slopes if isinstance(self, Classifier) else slopes[0]

    @property
    def intercept_(self) -> Any:
        intercepts = in_own_units(self._coefficients, self.encoder_.info_)[-1]
        return intercepts if isinstance(self, Classifier) else float(intercepts[0])

    @property
    def aliased_(self) -> list[str]:
        return self.encoder_.info_.names[self._report.aliased].tolist()

    deviance_ = property(lambda self: self._report.deviance)
    null_deviance_ = property(lambda self: self._report.null_deviance)
    aic_ = property(lambda self: self._report.aic)
    dispersion_ = property(lambda self: self._report.dispersion)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        remark = f"{self.encoder_._size()}; alpha {self.alpha_:.3g}; deviance {self.deviance_:,.1f}"
        if len(summary := self.summary()) <= MAX_ROWS:
            return remark, summary
        return f"{remark}; the largest coefficients first", summary.iloc[np.argsort(-summary["coef"].abs().to_numpy())]

    def _set_up(self, data: EncodedTable) -> tuple[Loss, float, np.ndarray]:
        """The loss, the weight of all rows, and the target's mean or the classes' shares."""
        raise NotImplementedError

    def _family(self, info: DataInfo) -> Family:
        raise NotImplementedError

    def _predictor(self) -> Callable[[Design], np.ndarray]:
        return functools.partial(_predict, self._family(self.encoder_.info_), self._coefficients)

    def _check_stored(self) -> None:
        allowed.check_parameters(self.get_params(), self._RULES)
        shape = self.encoder_.info_.n_columns + 1, self._family(self.encoder_.info_).n_outputs
        if self._coefficients.shape != shape or self._coefficients.dtype != np.float64:
            raise ValueError("the coefficients do not match the columns")


@estimator
class GLMClassifier(Classifier, _GLM):
    """Logistic regression, for two classes or more, from raw columns.

    It minimises the weighted mean of half the deviance plus
    ``alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)``, where w are the coefficients of the encoded columns.

    Parameters
    ----------
    features : list, optional
        As for `FeatureEncoder`.
    alpha : float, "search" or list of float, optional
        By default one over the sum of the weights, which is scikit-learn's ``C=1``. With 0, each category's first level
        is dropped, and `summary` has standard errors. A search picks the best on a fifth of the rows, then fits all.
    l1_ratio : float
    link : {"logit", "probit", "cloglog"}
        Three or more classes need the first.
    class_weight : "balanced" or dict, optional
    solver : {"auto", "newton", "lbfgs", "sgd"}
    tol : float, optional
        The share of the objective that may be left to gain: by default 1e-10, or 1e-5 where ``"auto"`` takes L-BFGS
        for a penalised fit.
    max_iter : int, optional
        By default 100 Newton steps or 2,000 of L-BFGS, for each working set of a lasso. For SGD it counts epochs.
    random_state : int or RandomState, optional
        For a search's held-out rows, and SGD's order.

    Attributes
    ----------
    classes_ : array
    coef_, intercept_ : arrays
        In the columns' own units, shaped as in scikit-learn. ``encoder_.get_feature_names_out()`` names the columns.
    encoder_ : FeatureEncoder
    deviance_, null_deviance_, aic_, dispersion_ : float
    aliased_ : list of str
        Without a penalty: the columns that are combinations of others. Their coefficients are held at zero.
    alpha_ : float
    path_ : pandas.DataFrame or None
        Of a search: by ``alpha``, the mean ``held_out_deviance`` and ``n_nonzero``.
    solver_, n_iter_
    converged_ : bool or None
        None after SGD, which comes near the optimum but has no test for it.

    Examples
    --------
    >>> table = pd.DataFrame({"hours": [1, 2, 3, 4, 5, 6], "passed": ["no", "no", "yes", "no", "yes", "yes"]})
    >>> model = GLMClassifier(alpha=0).fit(table, "passed")
    >>> model.summary()[["coef", "std_error"]].round(2).to_dict("index")["hours"]
    {'coef': 1.21, 'std_error': 0.91}
    >>> model.predict(pd.DataFrame({"hours": [7]})).tolist()
    ['yes']
    """

    link: str = "logit"
    class_weight: str | Mapping[Any, float] | None = None

    _RULES: ClassVar = _RULES | {"link": allowed.one_of("logit", "probit", "cloglog"), "class_weight": CLASS_WEIGHT}

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The linear predictor: one for two classes, or else one for each."""
        table = self._table(X, offset=offset)
        meta = pd.Series(dtype=np.float64) if len(self.classes_) == 2 else columns_meta(self.classes_)
        return self._apply(table, functools.partial(_decide, self._coefficients), meta)

    def _set_up(self, data: EncodedTable) -> tuple[Loss, float, np.ndarray]:
        totals, factors = self._weigh_classes(data)
        if len(totals) > 2 and (self.link != "logit" or OFFSET in data.extras):
            raise ValueError(f"With {len(totals)} classes the link must be 'logit', and an offset would cancel out.")
        return Loss(self._family(data.info), factors), totals.sum(), totals / totals.sum()

    def _family(self, info: DataInfo) -> Family:
        return for_classes(len(info.labels or ()), self.link)


@estimator
class GLMRegressor(Regressor, _GLM):
    """Linear, Poisson, gamma or Tweedie regression from raw columns.

    The objective, the attributes and the parameters that are not listed here are those of `GLMClassifier`.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma", "tweedie"}
    power : float
        For Tweedie's family: the variance is the mean to this power, which is 1 or more.
    link : {"identity", "log", "inverse", "sqrt"}, optional
        By default the identity for the Gaussian family, and the log for the others.

    Examples
    --------
    >>> table = pd.DataFrame({"zone": ["a", "a", "b", "b"], "claims": [1, 3, 7, 5]})
    >>> GLMRegressor(family="poisson", alpha=0).fit(table, "claims").predict(table).round(6).tolist()
    [2.0, 2.0, 6.0, 6.0]
    """

    family: str = "gaussian"
    power: float = 1.5
    link: str | None = None

    _RULES: ClassVar = _RULES | {
        "family": allowed.one_of(*_POWERS),
        "power": allowed.Rule("a number from 1 up", lambda value: allowed.POSITIVE.accepts(value) and value >= 1),
        "link": allowed.one_of("identity", "log", "inverse", "sqrt").or_none(),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def _set_up(self, data: EncodedTable) -> tuple[Loss, float, np.ndarray]:
        family, moments = self._scored_family(), data.statistics.target
        check_target_range(moments, family, f"family={self.family!r} with the {family.link} link")
        return Loss(family), float(moments.weight[0]), moments.mean

    def _family(self, info: DataInfo) -> Family:
        return self._scored_family()

    def _scored_family(self) -> Tweedie:
        power = _POWERS[self.family]
        return Tweedie(
            float(self.power) if power is None else power, self.link or ("identity" if power == 0 else "log")
        )


def _predict(family: Family, coefficients: np.ndarray, design: Design) -> np.ndarray:
    return family.predict(predictor(design, coefficients))


def _decide(coefficients: np.ndarray, design: Design) -> np.ndarray:
    eta = predictor(design, coefficients)
    return eta[:, 0] if eta.shape[1] == 1 else eta
