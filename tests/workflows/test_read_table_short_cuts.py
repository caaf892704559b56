"""Each short cut of ``read_table`` gives what the long way gives."""

import pickle
import random

import dask.config
import pytest

import chunkwise as cw
from chunkwise.ops.tables import cells, delimited, quoting, sniffing, text_pieces
from chunkwise.workflows.files import reading_plans

ODD_CELLS = (
    *("007", "0x1F", "+4930123456", "9007199254740993", "123456789012345678901", "-0", "+1", "1e3", "1.", "inf"),
    *("", "NA", "?", "nan", "Nan", "-999", " 5", "5 ", "1 200", "1.200", '"1,5"', '"7"', "x", "2024-01-02"),
)


def untidy_table(rng):
    spellings = rng.choices(["{:.0f}", "{:.0f}", "{:.2f}", "{:.3f}", "{:g}", "w{:.0f}", "NA"], k=5)
    rows = [[spelling.format(rng.uniform(-9, 99)) for spelling in spellings] for _ in range(rng.choice([2, 40, 80]))]
    for cell in rng.choices(ODD_CELLS, k=4):
        rng.choice([rows[0], rows[-1], rng.choice(rows)])[rng.randrange(5)] = cell
    return "".join(",".join(row) + "\n" for row in [list("abcde"), *rows])


def outcome(path, **options):
    """The first and the second reading, to the sign of a zero; or else the error."""
    try:
        table = cw.read_table(path, **options)
    except ValueError as error:
        return str(error)
    frames = table.compute(), table.compute()
    return [(frame.dtypes.tolist(), repr(frame.to_dict("list"))) for frame in frames]


@pytest.fixture
def splits(monkeypatch):
    """The blocks that have been split into fields."""
    blocks, split = [], delimited.Delimited._split
    monkeypatch.setattr(delimited.Delimited, "_split", lambda *args: blocks.append(args[1]) or split(*args))
    return blocks


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "a.csv").write_text("n,x,word\n" + "1,2.5,needle\n" * 100)
    return path


@pytest.mark.parametrize("seed", range(40))
def test_numbers_are_the_same_as_when_each_column_is_parsed_alone(path, monkeypatch, seed):
    path.write_text(untidy_table(rng := random.Random(seed)))
    options = rng.choice([{}, {"blocksize": 500}, {"decimal": "."}, {"decimal": ","}, {"missing": "-999"}])
    quick = outcome(path, header=True, **options)
    monkeypatch.setattr(text_pieces, "find_numbers", lambda *_, **__: {})
    monkeypatch.setattr(cells.Reading, "plain_type", None)
    monkeypatch.setattr(reading_plans, "_MOST_KEPT_BYTES", 0)
    assert quick == outcome(path, header=True, **options)


def test_an_obvious_delimiter_is_the_one_that_duckdb_finds():
    rng, obvious = random.Random(0), 0
    for _ in range(80):
        mark, fields = rng.choice(",;|\t"), rng.sample(["1", "a", "", "'x", "y'", "1,5", '"a;b"', '"l\nm"', '"x"y'], 2)
        text = "".join(mark.join(rng.choices(fields, k=3)) + "\n" for _ in range(5)).encode()
        if delimiter := sniffing._obvious_delimiter(text):
            obvious += 1
            assert delimiter == sniffing._ask_duckdb(text)[0]
    assert obvious > 10


def test_quotes_that_pair_up_are_never_stray(monkeypatch):
    rng = random.Random(0)
    texts = ["".join(rng.choices('"",\n a', k=rng.randrange(9))).encode() for _ in range(300)]
    dialects = quoting.Dialect(), quoting.Dialect(padded=True)
    quick = [dialect.find_stray_quote(text) for dialect in dialects for text in texts]
    monkeypatch.setattr(quoting.Dialect, "_quotes_pair_up", lambda *_: False)
    assert quick == [dialect.find_stray_quote(text) for dialect in dialects for text in texts]


def test_a_small_table_is_split_once_and_not_held_after_its_first_reading(path, splits):
    table = cw.read_table(path)
    table.compute()
    assert len(splits) == 1
    table.compute()
    assert len(splits) == 2


def test_nothing_is_kept_past_the_memory_budget(path, splits):
    with dask.config.set({"chunkwise.memory-budget": "4kB"}):
        cw.read_table(path).compute()
    assert len(splits) == 2


def test_kept_columns_do_not_travel_in_a_graph(path):
    table = cw.read_table(path)
    assert b"needle" not in (pickled := pickle.dumps(table))
    assert pickle.loads(pickled)["word"].compute().tolist() == ["needle"] * 100


def test_a_table_does_not_get_what_was_kept_under_other_options(path):
    plain, with_gaps = cw.read_table(path), cw.read_table(path, missing="needle")
    assert plain.compute()["word"].notna().all()
    assert with_gaps.compute()["word"].isna().all()
