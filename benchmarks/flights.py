"""The flights task: is a flight more than 15 minutes late?"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMERIC = ["month", "day", "sched_dep_time", "sched_arr_time", "distance", "hour"]
CATEGORICAL = ["carrier", "origin", "dest", "tailnum"]


def split(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training and the test rows, with the target ``late``."""
    table = pd.read_parquet(data / "flights.parquet").dropna(subset="arr_delay")
    table = table[NUMERIC + CATEGORICAL].assign(late=(table["arr_delay"] > 15).astype(int))
    is_test = np.arange(len(table)) % 5 == 0
    return table[~is_test].reset_index(drop=True), table[is_test].reset_index(drop=True)


def repeated(table: pd.DataFrame, times: int) -> pd.DataFrame:
    return pd.concat([table] * times, ignore_index=True)


def column_transformer(categorical: Sequence[str] = CATEGORICAL) -> ColumnTransformer:
    one_hot = OneHotEncoder(handle_unknown="ignore")
    return ColumnTransformer([("numbers", StandardScaler(), NUMERIC), ("levels", one_hot, list(categorical))])
