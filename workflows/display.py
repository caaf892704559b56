"""How fitted estimators show in a notebook."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from ..ops.formats.html import card


class Displayed(BaseEstimator):
    """Once fitted, an estimator shows what it has learned in place of scikit-learn's diagram."""

    def _overview(self) -> tuple[str, pd.DataFrame]:
        """A remark and a table."""
        raise NotImplementedError

    def _repr_html_(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            check_is_fitted(self)
        except NotFittedError:
            return estimator_html_repr(self)
        return card(type(self).__name__, *self._overview())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
