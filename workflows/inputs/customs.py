"""What a fit remembers of how its table was read, and what ``read_table`` takes from its ``like``."""

from collections.abc import Collection, Mapping
from typing import Any

import dask.dataframe as dd
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ...ops.features.recipe import Recipe
from ...ops.features.sources import DatePart, Days, Plain, Product
from ...ops.tables.customs import Customs
from .forms import name_of
from .table import Table

_PARSING = (Plain, Product, Days, DatePart)  # These take strings for numbers or dates.


def learn_customs(table: Table, recipe: Recipe) -> dict[str, Any] | None:
    """Those of the columns that a fit used, in the plain form that an encoder stores."""
    if not table.has_names:
        return None
    extras = {name: key for key, extra in table.extras.items() if (name := name_of(extra))}
    terms = filter(None, [*recipe.terms, recipe.target])
    parsed = {name for term in terms if isinstance(getattr(term, "source", None), _PARSING) for name in term.columns}
    return _of_table(table, extras | {name: name for name in recipe.columns}, parsed).as_stored()


def customs_of(like: Any) -> Customs:
    """Those of a fitted model or encoder, or of a dataframe."""
    if isinstance(like, Customs):
        return like
    if isinstance(like, pd.DataFrame | dd.DataFrame):
        table = Table.of(like)
        return _of_table(table, {name: name for name in table.inputs})
    if not hasattr(like, "_STATE"):
        raise TypeError(f"like must be a model for tables, an encoder or a dataframe, not a {type(like).__name__}.")
    check_is_fitted(like)
    encoder = getattr(like, "encoder_", like)
    if encoder._customs:
        return Customs(**encoder._customs)
    # An older file tells only which columns matter.
    return Customs(dict.fromkeys(filter(None, [*needed_columns(like), encoder._target_name])))


def needed_columns(model: Any) -> list[str]:
    """Those that a model or an encoder reads for a prediction."""
    offset = getattr(model, "_offset", None)
    return [*getattr(model, "encoder_", model).info_.recipe.columns, *([offset] if offset else [])]


def _of_table(table: Table, keys: Mapping[str, str], parsed: Collection[str] = ()) -> Customs:
    """What `read_table` noted on the frame, as far as the columns have kept their kind since."""
    noted = Customs.from_attrs((table.frame._meta if table.is_lazy else table.frame).attrs)

    def custom(name: str, key: str) -> str | None:
        kind, earlier = table.kind(key), noted.columns.get(name, "")
        if kind == "string" or (kind == "category" and (earlier == "text" or name not in noted.columns)):
            return "text" if key not in parsed or earlier == "text" else ""
        return "" if earlier == "text" else earlier

    return noted._replace(columns={name: custom(name, key) for name, key in keys.items()})
