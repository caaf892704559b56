import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import topics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import adult, cut, dense, encoded, shop

import chunkwise as cw

SKLEARN_WORDS = TfidfVectorizer().token_pattern


def encode(table, *features, **options):
    return encoded(cw.FeatureEncoder(list(features) or None, **options).fit(table), table)


@parametrize_with_checks([cw.FeatureEncoder()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["flights", "adult"])
def test_matrix_equals_scikit_learns(shared_data, name):
    table = adult(shared_data) if name == "adult" else pd.read_parquet(shared_data / "flights.parquet")
    numbers, strings = (table.select_dtypes(kind).columns.tolist() for kind in ("number", "str"))
    scaled = StandardScaler().fit_transform(table[numbers]) * np.sqrt(1 - 1 / table[numbers].count().to_numpy())
    expected = scipy.sparse.hstack([np.nan_to_num(scaled), OneHotEncoder().fit_transform(table[strings])])
    lazy = dd.from_pandas(table, npartitions=3)
    found = cw.FeatureEncoder(numbers + strings, sparse=True).fit_transform(lazy).compute()
    assert abs(found - expected).max() < 1e-10
    assert found.has_sorted_indices


def test_tfidf_equals_scikit_learns_on_reuters(shared_data):
    news = pd.read_parquet(shared_data / "reuters.parquet")
    train, test = news[news["split"] == "train"], news[news["split"] == "test"]
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2).fit(train["text"])
    feature = cw.Ngrams("text", (1, 2), sublinear=True, min_count=2, token_pattern=SKLEARN_WORDS)
    encoder = cw.FeatureEncoder([feature]).fit(dd.from_pandas(train, npartitions=3))
    assert encoder.get_feature_names_out().tolist() == [f"text={term}" for term in peer.get_feature_names_out()]
    assert abs(encoder.transform(test) - peer.transform(test["text"])).max() < 1e-12


TEXTS = pd.DataFrame({"t": ["Straße über  die Brücke", "", "die die die Katze", "日本語 の text", "a"]})


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"ngram_range": (1, 3)}, TfidfVectorizer(ngram_range=(1, 3))),
        ({"ngram_range": (2, 2), "weighting": "count"}, CountVectorizer(ngram_range=(2, 2))),
        ({"weighting": "binary", "lowercase": False}, CountVectorizer(binary=True, lowercase=False)),
        ({"analyzer": "char", "ngram_range": (2, 4)}, TfidfVectorizer(analyzer="char", ngram_range=(2, 4))),
    ],
)
def test_ngrams_equal_scikit_learns(options, peer):
    found = encode(TEXTS, cw.Ngrams("t", token_pattern=SKLEARN_WORDS, **options))
    np.testing.assert_allclose(found, peer.fit_transform(TEXTS["t"]).toarray())


def test_hashing_equals_scikit_learns():
    found = encode(TEXTS, cw.Ngrams("t", (1, 2), weighting="count", buckets=7, token_pattern=SKLEARN_WORDS))
    peer = HashingVectorizer(n_features=7, ngram_range=(1, 2), alternate_sign=False, norm=None)
    expected = pd.DataFrame(peer.transform(TEXTS["t"]).toarray()).add_prefix("t=#")
    pd.testing.assert_frame_equal(found, expected.loc[:, expected.any()])


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ("none", [2, 4, 9, 5]),
        ("demean", [-3, -1, 4, 0]),
        ("descale", np.array([2, 4, 9, 5]) / 13**0.5),
        ("standardize", np.array([-3, -1, 4, 0]) / 13**0.5),
        ("normalize", np.array([-3, -1, 4, 0]) / 7),
    ],
)
def test_the_five_scalings(scaling, expected):
    table = pd.DataFrame({"x": [2, 4, 9, None], "same": 0.1})
    found = encode(table, cw.Numeric("x", scaling=scaling), cw.Numeric("same", scaling=scaling))
    np.testing.assert_allclose(found["x"], expected)
    assert set(found["same"]) == {0.1 if scaling in ("none", "descale") else 0}


@pytest.mark.parametrize("values", [[2**24 + 1, 3], [0.5] * 100 + [0.1], [1e-300, 1e150], [255, 0]])
def test_numbers_keep_every_digit(values):
    assert encode(pd.DataFrame({"x": values}), cw.Numeric("x", scaling="none"))["x"].tolist() == values


@pytest.mark.parametrize(
    ("options", "names", "rows"),
    [
        ({}, ["c=a", "c=b", "c=<missing>"], [[1, 0, 0], [0, 0, 1], [0, 0, 1]]),
        ({"encoding": "drop_first"}, ["c=b", "c=<missing>"], [[0, 0], [0, 1], [0, 1]]),
        ({"missing": "impute"}, ["c=a", "c=b"], [[1, 0], [0, 1], [0, 0]]),
        ({"missing": "ignore"}, ["c=a", "c=b"], [[1, 0], [0, 0], [0, 0]]),
        ({"missing": "skip"}, ["c=a", "c=b"], [[1, 0], [0, 0], [0, 0]]),
        ({"encoding": "codes"}, ["c"], [[0], [-1], [-1]]),
        ({"levels": ["new", "a"], "missing": "ignore"}, ["c=new", "c=a"], [[0, 1], [0, 0], [1, 0]]),
    ],
)
def test_missing_and_unseen_levels(options, names, rows):
    encoder = cw.FeatureEncoder([cw.Categorical("c", **options)]).fit(pd.DataFrame({"c": ["b", "a", "b", None]}))
    found = encoded(encoder, pd.DataFrame({"c": ["a", None, "new"]}))
    assert (found.columns.tolist(), found.to_numpy().tolist()) == (names, rows)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([10, 9, np.nan]),
        pd.Series([10, 9, None], dtype="Int64"),
        pd.Series([10, 9.0, None], dtype=object),
        pd.Series(["10", "9", pd.NA], dtype="string"),
        pd.Series([10, 9, None], dtype="int32[pyarrow]"),
        pd.Series(pd.Categorical([10, 9, None], [8, 9, 10])),
    ],
)
def test_a_level_is_the_same_in_every_dtype(column):
    encoder = cw.FeatureEncoder([cw.Categorical("c")]).fit(pd.DataFrame({"c": [9, 10, None]}))
    assert encoder.get_feature_names_out().tolist() == ["c=9", "c=10", "c=<missing>"]
    for table in (column.to_frame("c"), dd.from_pandas(column.astype("str").to_frame("c")[2:])):
        assert dense(encoder.transform(table))[-1].tolist() == [0, 0, 1]
    assert dense(encoder.transform(column.to_frame("c")))[:2].tolist() == [[0, 1, 0], [1, 0, 0]]


def test_skipped_rows_leave_the_statistics_but_are_transformed():
    table = pd.DataFrame({"a": [1, None, 3], "b": [10, 1000, 30]})
    features = [cw.Numeric("a", missing="skip", scaling="none"), cw.Numeric("b", scaling="demean")]
    assert cw.FeatureEncoder(features).fit_transform(table).tolist() == [[1, -10], [2, 980], [3, 10]]


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.string()))])
def test_lists_are_many_hot(dtype):
    rows = [["b", "a", "b"], [], ["c"]]
    found = encode(pd.DataFrame({"l": pd.Series([*rows, None], dtype=dtype)}))
    assert found.columns.tolist() == ["l=a", "l=b", "l=c", "l=<missing>"]
    np.testing.assert_array_equal(found, MultiLabelBinarizer(classes=list("abc?")).fit_transform([*rows, "?"]))


def test_booleans_and_dates():
    when = pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-05", None])
    found = encode(pd.DataFrame({"b": pd.array([True, False, True, None]), "d": when}))
    assert found.columns.tolist() == ["b", "d", "d.weekday=0", "d.weekday=2", "d.weekday=4"]
    np.testing.assert_allclose(found, [[1, -1, 1, 0, 0], [0, 0, 0, 1, 0], [1, 1, 0, 0, 1], [2 / 3, 0, 0, 0, 0]])


def test_interactions():
    table = pd.DataFrame({"c": ["a", "b", "a"], "k": [1, 1, 2], "x": [2.0, 4.0, 6.0], "z": [1, 1, 0]})
    features = cw.Interaction("c", "k"), cw.Interaction("x", "c"), cw.Interaction("x", "z"), cw.Categorical("k")
    assert encode(table, *features).drop(columns=["k=1", "k=2"]).to_dict("list") == {
        "c=a:k=1": [1, 0, 0],
        "c=a:k=2": [0, 0, 1],
        "c=b:k=1": [0, 1, 0],
        "c=a:x": [1, 0, 3],
        "c=b:x": [0, 2, 0],
        "x:z": [0, 1, -1],
    }


def test_dropping_first_levels_leaves_interactions_of_full_rank():
    table = shop(400).dropna()
    features = "city", "label", "price", cw.Interaction("city", "label"), cw.Interaction("city", "price")
    full, reduced = (encode(table, *features, drop_first=drop).assign(one=1) for drop in (False, True))
    assert np.linalg.matrix_rank(full) == np.linalg.matrix_rank(reduced) == reduced.shape[1]


@pytest.mark.parametrize("edges", [[], [0, 1, 1, 2, 3, 30, 59]])
def test_windows_equal_shifts_within_groups(edges):
    table = shop()
    encoder = cw.FeatureEncoder([cw.Window("city", -2, 2, within="order")]).fit(cut(table, edges))
    shifts = {f"city[{offset}]": table.groupby("order")["city"].shift(-offset) for offset in range(-2, 3)}
    expected = pd.get_dummies(pd.DataFrame(shifts).fillna("<missing>"), prefix_sep="=", dtype=float)
    pd.testing.assert_frame_equal(encoded(encoder, cut(table, edges)), expected, check_like=True)


def test_windows_see_affixes_and_shapes():
    views = [cw.Window("w", 0, 0, view=view, length=2) for view in ("prefix", "suffix", "shape")]
    found = encode(pd.DataFrame({"w": ["Covid-19", "ÉTÉ", "a"]}), *views)
    assert [found.columns[row > 0].tolist() for row in found.to_numpy()] == [
        ["w[0].prefix2=Co", "w[0].suffix2=19", "w[0].shape=Aa-0"],
        ["w[0].prefix2=ÉT", "w[0].suffix2=TÉ", "w[0].shape=A"],
        ["w[0].prefix2=a", "w[0].suffix2=a", "w[0].shape=a"],
    ]


def test_embeddings_are_given_or_trained(fitted):
    table = pd.DataFrame({"t": [*topics.texts(), None]})
    given = cw.FeatureEncoder([cw.Embedding("t", fitted.vectors_)])
    assert clone(given).features[0].vectors is fitted.vectors_
    np.testing.assert_array_equal(given.fit_transform(table), fitted.transform(table["t"]))
    trained = cw.FeatureEncoder([cw.Embedding("t", model := clone(fitted))]).fit_transform(table)
    np.testing.assert_array_equal(trained, fitted.transform(table["t"]))
    assert not hasattr(model, "history_")


def test_columns_are_matched_by_name_and_arrays_by_position():
    table = shop()[["price", "city", "size"]]
    encoder = cw.FeatureEncoder().fit(table)
    expected = encoder.transform(table)
    np.testing.assert_array_equal(encoder.transform(table[["size", "city", "price"]].assign(more=1)), expected)
    np.testing.assert_array_equal(encoder.transform(table.to_numpy()), expected)
    with pytest.raises(ValueError, match="no column 'city'"):
        encoder.transform(table[["price", "size"]])


@pytest.mark.parametrize("sparse", [False, True])
def test_dask_input_gives_typed_blocks_even_when_empty(sparse):
    table = shop()[["price", "city"]]
    encoder = cw.FeatureEncoder(sparse=sparse, dtype="float32").fit(table)
    lazy = encoder.transform(cut(table, [0, 20]))
    assert isinstance(lazy, da.Array)
    for block in (lazy._meta, lazy.blocks[0].compute(), encoder.transform(table[:0])):
        assert (block.shape[0], block.dtype, scipy.sparse.issparse(block)) == (0, np.float32, sparse)


def test_it_works_inside_scikit_learns_transformers():
    table = shop()
    transformer = make_column_transformer((cw.FeatureEncoder(), ["price", "city"])).set_output(transform="pandas")
    assert transformer.fit_transform(table).columns[:2].tolist() == [
        "featureencoder__price",
        "featureencoder__city=Lima",
    ]


@pytest.mark.parametrize(
    "as_target",
    [
        lambda table, lazy: "arr",
        lambda table, lazy: lazy["arr"],
        lambda table, lazy: (lazy["arr"] + 0).repartition(npartitions=3),
        lambda table, lazy: table["arr"],
    ],
)
def test_a_target_stays_aligned_with_parquet_partitions_that_dask_fuses(tmp_path, as_target):
    table = pd.DataFrame({f"x{j}": np.arange(320.0) * j for j in range(20)}).assign(arr=np.arange(320.0))
    dd.from_pandas(table, npartitions=16).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    with cw.EncodedTable(lazy, as_target(table, lazy), features=[cw.Numeric("x1", scaling="none"), ...]) as data:
        assert "arr" not in data.info.names
        assert [(data.row(i).dense[0], data.row(i).response) for i in (1, 150, 319)] == [(1, 1), (150, 150), (319, 319)]


@pytest.mark.parametrize("wrap", [lambda table: table, lambda table: cut(table, [10])])
def test_misaligned_targets_raise(wrap):
    table = shop()[["price", "size"]]
    with pytest.raises(ValueError, match="59 rows where the table has 60"):
        cw.FeatureEncoder().fit(wrap(table), np.zeros(59))
    with pytest.raises(ValueError, match="another index"):
        cw.FeatureEncoder().fit(wrap(table), table["size"][::-1])


@pytest.mark.parametrize(
    ("features", "table", "message"),
    [
        (None, {"ok": [1, 2], "x": [1, np.inf]}, "'x' holds infinity"),
        (None, {"x": [1e200, -1e200]}, "'x' are too large"),
        ([cw.Numeric("x")], {"x": ["1", "many"]}, "'x' must hold numbers"),
        ([cw.Date("x")], {"x": ["03/04/2024"]}, "'x' must hold dates"),
        (None, {"x": [{"a": 1}]}, "Ignore"),
        ([cw.Ngrams("x")], {"x": ["['a', 'b']"] * 9}, "convert-string"),
        (None, {"x": ["['a', 'b']"] * 9}, "convert-string"),
        ([cw.Numeric("x", missing="skip")], {"x": [np.nan]}, "nothing to fit"),
        ("x", {"x": [1]}, "features must be"),
    ],
)
def test_bad_input_is_named(features, table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cw.FeatureEncoder(features).fit(pd.DataFrame(table))


def test_bad_weights_a_leaking_target_and_bad_options_raise():
    with pytest.raises(ValueError, match="sample_weight must be 0 or more"):
        cw.FeatureEncoder().fit(shop(), sample_weight=-np.ones(60))
    with pytest.raises(ValueError, match="target 'label' cannot be a feature"):
        cw.FeatureEncoder(["price", "label"]).fit(shop(), "label")
    with pytest.raises(ValueError, match="scaling must be"):
        cw.Numeric("x", scaling="unit")


def every_feature():
    vectors = cw.WordVectors(["red", "blue"], [[1, 2], [3, 5]])
    return [
        *(cw.Numeric("price", missing="level"), cw.Categorical("size", levels=[3, 1]), cw.Date("when"), "city"),
        *(
            cw.Ngrams("review", (1, 2)),
            cw.Ngrams("review", analyzer="char", buckets=8),
            cw.Embedding("review", vectors),
        ),
        *(cw.Interaction("city", "size"), cw.Interaction("city", "price"), cw.Interaction("price", "sale")),
        *(cw.Window("city", -1, 1, within="order", view="shape"), cw.Ignore("weight"), ...),
    ]


def test_a_saved_encoder_transforms_and_grows_the_same(tmp_path):
    table = shop().assign(user=[f"u{i}" for i in range(60)])
    encoder = cw.FeatureEncoder(every_feature()).fit(table, "label")
    encoder.save(tmp_path / "e.cw")
    for copy in (
        cw.load(tmp_path / "e.cw"),
        cw.load(tmp_path / "e.cw", mmap=True),
        pickle.loads(pickle.dumps(encoder)),
    ):
        assert repr(copy) == repr(encoder)
        pd.testing.assert_frame_equal(copy.describe(), encoder.describe())
        pd.testing.assert_frame_equal(encoded(copy, table), encoded(encoder, table))
    more = shop(seed=1)
    pd.testing.assert_frame_equal(
        encoded(copy.partial_fit(more, "label"), more), encoded(encoder.partial_fit(more, "label"), more)
    )


@pytest.mark.parametrize(
    ("fitted_on", "given", "expected"),
    [
        (["true", "false", "unknown"], [True, False], ["true", "false"]),
        (["007", "1.0", "2b"], [7, 1], ["007", "1.0"]),
        (["Orléans"], ["Orle\u0301ans"], ["Orléans"]),
        ([True, False], [0, 1], ["False", "True"]),
        ([10, 9], ["10.0", "9"], ["10", "9"]),
        (pd.to_datetime(["2024-01-02"]).date, pd.to_datetime(["2024-01-02"]), ["2024-01-02"]),
    ],
)
def test_levels_are_matched_by_value_when_a_columns_type_changes(fitted_on, given, expected):
    encoder = cw.FeatureEncoder([cw.Categorical("c")]).fit(pd.DataFrame({"c": fitted_on}))
    found = encoded(encoder, pd.DataFrame({"c": given}))
    assert [found.columns[row > 0].item() for row in found.to_numpy()] == [f"c={level}" for level in expected]


def test_numbers_that_cannot_tell_levels_apart_raise():
    encoder = cw.FeatureEncoder([cw.Categorical("c")]).fit(pd.DataFrame({"c": ["1.1", "1.10"]}))
    with pytest.raises(ValueError, match="Read it as text"):
        encoder.transform(pd.DataFrame({"c": [1.1]}))


def test_numbers_and_dates_as_text_are_not_identifiers():
    table = pd.DataFrame({"x": np.arange(50) / 4, "d": pd.date_range("2024-01-01", periods=50)})
    pd.testing.assert_frame_equal(encode(table.astype("str")), encode(table))
    for features, target in [(None, None), (["d"], "x")]:
        with pytest.raises(ValueError, match="nearly all of it looks like numbers"):
            cw.FeatureEncoder(features).fit(table.assign(x=[*map(str, table["x"][1:]), "12 kg"]), target)


def test_the_time_zone_is_that_of_the_fit():
    table = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=30, freq="h", tz="America/New_York")})
    encoder = cw.FeatureEncoder().fit(table)
    pd.testing.assert_frame_equal(
        encoded(encoder, table.assign(t=table["t"].dt.tz_convert("UTC"))), encoded(encoder, table)
    )
    with pytest.raises(ValueError, match="time zone"):
        encoder.transform(table.assign(t=table["t"].dt.tz_localize(None)))


def test_an_ordered_category_keeps_its_order():
    table = pd.DataFrame({"c": pd.Categorical(["mid", "low", "high"], ["low", "mid", "high"], ordered=True)})
    assert encode(table, cw.Categorical("c", encoding="codes"))["c"].tolist() == [1, 0, 2]


def test_a_shuffled_frame_gives_true_neighbours_and_refuses_positions():
    table = pd.DataFrame({"k": np.arange(400) % 5, "x": np.arange(400.0)})
    lazy = dd.from_pandas(table, npartitions=8).shuffle("k")
    found = dense(cw.FeatureEncoder([cw.Window("x", -1, 0)]).fit(table).transform(lazy))
    np.testing.assert_allclose(np.diff(found[1:, 0]) / np.diff(found[:-1, 1]), 1, rtol=0.01)
    with pytest.raises(ValueError, match="persist"):
        cw.FeatureEncoder().fit(lazy, np.zeros(400))


def test_a_window_may_see_earlier_targets_but_not_its_own():
    assert len(cw.FeatureEncoder([cw.Window("size", -2, -1)]).fit(shop(), "size").get_feature_names_out()) == 2
    with pytest.raises(ValueError, match="cannot be a feature"):
        cw.FeatureEncoder([cw.Window("size", -1, 0)]).fit(shop(), "size")
