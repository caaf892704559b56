import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from tables import adult, cut, dense, encoded, partitionings, shop

import chunkwise as cw

EVERY_KIND = [
    cw.Numeric("price", missing="level"),
    cw.Categorical("city", max_levels=3),
    cw.Categorical("size", encoding="codes"),
    cw.Ngrams("review", (1, 2), min_count=2),
    cw.Ngrams("review", (2, 3), analyzer="char", buckets=16),
    cw.Interaction("city", "price"),
    cw.Interaction("city", "size"),
    cw.Window("city", -2, 1, within="order"),
    cw.Window("price", -3, -1),
    ...,
]


def assert_same_for(edges):
    table = shop()
    whole = cw.FeatureEncoder(EVERY_KIND).fit(table, "label", "weight")
    parts = cw.FeatureEncoder(EVERY_KIND).fit(cut(table, edges), "label", "weight")
    pd.testing.assert_frame_equal(parts.describe(), whole.describe(), rtol=1e-12)
    pd.testing.assert_frame_equal(encoded(parts, cut(table, edges)), encoded(whole, table), rtol=1e-10)


@settings(max_examples=15)
@given(partitionings(60))
def test_nothing_depends_on_the_partitioning(edges):
    assert_same_for(edges)


@settings(max_examples=4)
@given(edges=partitionings(60))
def test_nothing_depends_on_the_partitioning_on_workers(shared_client, edges):
    with dask.config.set(scheduler=shared_client):
        assert_same_for([0, *edges, 31, 31])


@pytest.mark.parametrize("name", ["flights", "adult"])
def test_statistics_equal_pandas(shared_data, name):
    table = adult(shared_data) if name == "adult" else pd.read_parquet(shared_data / "flights.parquet")
    found = cw.FeatureEncoder().fit(dd.from_pandas(table, npartitions=5)).describe()
    assert found.index.tolist() == table.columns.tolist()
    assert found["missing"].tolist() == table.isna().sum().tolist()
    expected = table.select_dtypes("number").describe().T[["count", "mean", "std", "min", "max"]]
    np.testing.assert_allclose(found.loc[expected.index, expected.columns].astype(float), expected, rtol=1e-12)
    strings = table.select_dtypes("str")
    assert found.loc[strings.columns, "levels"].tolist() == strings.nunique().tolist()
    assert found.loc[strings.columns, "top"].tolist() == strings.mode().iloc[0].tolist()


def test_weights_are_frequencies():
    table = shop().assign(weight=np.arange(60) % 4)
    repeated = table.loc[table.index.repeat(table["weight"])].drop(columns="weight")
    features = ["price", "when", "tags", cw.Categorical("city", max_levels=2), cw.Ngrams("review", min_count=30)]
    weighted = cw.FeatureEncoder(features).fit(table, sample_weight="weight")
    pd.testing.assert_frame_equal(encoded(weighted, table), encoded(cw.FeatureEncoder(features).fit(repeated), table))


def test_variance_keeps_its_digits_far_from_zero():
    noise = np.random.default_rng(0).integers(0, 100, 1000) / 8
    found = cw.FeatureEncoder().fit(cut(pd.DataFrame({"x": 1e12 + noise}), range(0, 1000, 70))).describe()
    assert found.loc["x", "std"] == pytest.approx(noise.std(ddof=1), rel=1e-5)


def test_the_target_and_list_lengths_are_described():
    table = shop()
    found = cw.FeatureEncoder(["tags"]).fit(table, "price").describe()
    assert found.loc["price", ["role", "missing"]].tolist() == ["target", table["price"].isna().sum()]
    assert found.loc["price", "mean"] == pytest.approx(table["price"].mean())
    lengths = table.dropna(subset=["price", "tags"])["tags"].map(len)
    assert found.loc["tags", ["mean", "max"]].tolist() == pytest.approx([lengths.mean(), lengths.max()])


def test_partial_fit_adds_data_and_keeps_ids():
    first = pd.DataFrame({"x": [1.0, 2.0, 3.0], "c": ["m", "m", "z"], "y": ["b", "b", "c"]})
    second = pd.DataFrame({"x": [7.0, 9.0], "c": ["a", "z"], "y": ["a", "b"]})
    encoder = cw.FeatureEncoder(["x", cw.Categorical("c", encoding="codes")]).partial_fit(first, "y")
    both = pd.concat([first, second])
    found = encoded(encoder.partial_fit(second, "y"), both)
    assert found["c"].tolist() == [0, 0, 1, 2, 1]
    assert encoder.info_.classes.tolist() == ["b", "c", "a"]
    np.testing.assert_allclose(found["x"], (both["x"] - both["x"].mean()) / both["x"].std())


def test_a_level_that_reaches_min_count_over_two_fits_joins():
    encoder = cw.FeatureEncoder(min_count=2).fit(pd.DataFrame({"c": ["a", "b", "b"]}))
    assert encoder.partial_fit(pd.DataFrame({"c": ["a"]})).get_feature_names_out().tolist() == ["c=b", "c=a"]


def test_ties_are_broken_by_value():
    encoder = cw.FeatureEncoder(max_levels=2).fit(pd.DataFrame({"c": list("dcbad")}))
    assert encoder.get_feature_names_out().tolist() == ["c=a", "c=d"]


@pytest.mark.parametrize("edges", [[], [1, 2, 3, 200]])
def test_roles_are_inferred_from_the_whole_column(edges):
    table = shop(400).assign(
        user=[f"u{i}" for i in range(400)],
        ID=np.arange(400),
        shop_id=np.arange(400) % 7,
        step=np.arange(400),
        degree=["some college but no degree", "no school at all"] * 200,
    )
    table.loc[:2, "review"] = "ok"
    encoder = cw.FeatureEncoder().fit(cut(table, edges), "label")
    assert encoder.describe()["role"].to_dict() == {
        **dict.fromkeys(["price", "size", "order", "weight", "step"], "numeric"),
        **dict.fromkeys(["city", "shop_id", "degree"], "categorical"),
        **dict.fromkeys(["user", "ID"], "identifier"),
        **{"sale": "boolean", "when": "date", "review": "text", "tags": "list", "label": "target"},
    }
    found = encoded(encoder, table.drop(columns=["user", "ID"])).filter(like="review=")
    pd.testing.assert_frame_equal(found, encoded(cw.FeatureEncoder([cw.Ngrams("review")]).fit(table), table))


def test_many_levels_that_look_like_identifiers_in_each_chunk_are_still_levels():
    codes = pd.Series(np.tile(np.arange(70_000), 3)).map("level{}".format)
    encoder = cw.FeatureEncoder().fit(cut(codes.to_frame("c"), [70_000, 140_000]))
    assert encoder.describe().loc["c", ["role", "levels"]].tolist() == ["categorical", 70_000]


def test_fitting_reads_each_partition_once_and_transform_reads_none():
    table, reads = shop(400).drop(columns="tags"), []

    def read(start):
        reads.append(start)
        return table[start : start + 100]

    lazy = dd.from_map(read, range(0, 400, 100), meta=table[:0])
    matrix = cw.FeatureEncoder().fit(lazy, "label").transform(lazy)
    assert sorted(reads) == [0, 100, 200, 300]
    assert len(dense(matrix)) == 400


@pytest.mark.parametrize("weight", [1e-9, 0.05, 0.1])
def test_equal_fractional_weights_change_nothing(weight):
    table = pd.DataFrame({"x": np.arange(20), "c": list("abbb") * 5})
    encoder = cw.FeatureEncoder(max_levels=1).fit(cut(table, [3, 9]), sample_weight=np.full(20, weight))
    assert encoder.describe().loc["x", "std"] == pytest.approx(table["x"].std())
    assert encoder.get_feature_names_out().tolist() == ["x", "c=b"]
