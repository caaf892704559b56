import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import topics
from gensim.models import KeyedVectors
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from xgboost import dask as dask_xgboost

import chunkwise as cw

TEXTS = pd.Series(topics.texts())
TABLE = pd.DataFrame({"text": TEXTS, "n": TEXTS.index % 5, "topic": TEXTS.str[1].astype(int)})


@pytest.mark.parametrize(
    ("first", "grid"),
    [
        (make_column_transformer((cw.Word2Vec(sample=0), "text")), {"first__word2vec__vector_size": [1, 16]}),
        (cw.FeatureEncoder(), {"first__max_levels": [1, None]}),
        (cw.FeatureEncoder(), {"first__features": [["n"], [cw.Embedding("text", cw.Word2Vec(16, sample=0))]]}),
    ],
)
def test_a_pipeline_in_a_grid_search(first, grid):
    search = GridSearchCV(Pipeline([("first", first), ("model", LogisticRegression(max_iter=1000))]), grid, cv=2)
    search.fit(TABLE[["text", "n"]], TABLE["topic"].to_numpy())
    assert (search.best_index_, search.best_score_ > 0.95) == (1, True)


def test_a_model_in_a_grid_search():
    search = GridSearchCV(cw.GLMClassifier(["n", "text"], l1_ratio=1), {"alpha": [10, 0.01]}, cv=2)
    assert search.fit(TABLE, TABLE["topic"].to_numpy()).best_params_ == {"alpha": 0.01}


@pytest.mark.parametrize("sparse", [False, True])
def test_encoded_output_trains_xgboost(client, tmp_path, sparse):
    dd.from_pandas(TABLE, npartitions=8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path).persist()
    X, y = cw.FeatureEncoder(sparse=sparse).fit_transform(table, "topic"), (table["topic"] > 3).to_dask_array()
    model = dask_xgboost.DaskXGBClassifier(n_estimators=20, n_jobs=1)
    with client.as_current():
        assert np.mean(model.fit(X, y).predict(X).compute() == y.compute()) > 0.95


def test_vectors_go_into_gensim(fitted):
    theirs = KeyedVectors(fitted.vectors_.vector_size)
    theirs.add_vectors(fitted.vectors_.words, fitted.vectors_.matrix)
    assert dict(theirs.most_similar("t3w0")) == pytest.approx(fitted.vectors_.most_similar("t3w0").to_dict(), abs=1e-5)
