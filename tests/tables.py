"""Small tables, and ways to partition them."""

import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import scipy.sparse
from hypothesis import strategies as st

WORDS = np.array(["red", "green", "blue", "fast", "slow", "big", "small", "old", "new", "odd"])


def shop(n=60, seed=0):
    """A column of every kind, with gaps."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "price": random.normal(50, 10, n),
            "size": random.integers(1, 6, n),
            "city": random.choice(["Oslo", "Rome", "Lima", "NA"], n),
            "sale": random.random(n) < 0.3,
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, n), "D"),
            "review": [" ".join(random.choice(WORDS, random.integers(3, 9))) for _ in range(n)],
            "tags": [list(random.choice(WORDS[:4], random.integers(0, 3))) for _ in range(n)],
            "order": np.sort(random.integers(0, n // 4 + 1, n)),
            "weight": random.integers(1, 4, n).astype(float),
            "label": random.choice(["no", "yes"], n),
        }
    )
    for column in ("price", "city", "when", "review", "tags"):
        table[column] = table[column].mask(random.random(n) < 0.1)
    return table


def cut(table, edges):
    """A Dask frame with partitions between these rows. Some may be empty."""
    spans = itertools.pairwise([0, *sorted(edges), len(table)])
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(table.iloc.__getitem__, [slice(*span) for span in spans], meta=table[:0])


def partitionings(n):
    return st.lists(st.integers(0, n), max_size=6)


def dense(matrix):
    matrix = matrix.compute() if hasattr(matrix, "compute") else matrix
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def encoded(encoder, table):
    return pd.DataFrame(dense(encoder.transform(table)), columns=encoder.get_feature_names_out())


def adult(folder, name="adult.data"):
    names = (
        "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
        "capital-gain capital-loss hours-per-week native-country income"
    )
    table = pd.read_csv(folder / name, names=names.split(), skipinitialspace=True, comment="|")
    return table.assign(income=table["income"].str.rstrip("."))
