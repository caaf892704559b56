import bz2
import gzip
import lzma
import zipfile

import dask
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chunkwise as cw


def lines(*args, **kwargs):
    return cw.read_text(*args, **kwargs).compute().tolist()


@given(
    st.text("aé€ \n\r", max_size=40), st.integers(1, 20), st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"])
)
def test_lines_equal_pythons_for_any_block_size(tmp_path_factory, text, blocksize, encoding):
    (path := tmp_path_factory.mktemp("text") / "a.txt").write_bytes(text.encode(encoding))
    assert lines(path, blocksize=blocksize, encoding=encoding.removesuffix("-sig")) == text.splitlines()


def test_globs_and_compression(any_scheduler, tmp_path):
    for name, opener in {"a.txt": open, "b.gz": gzip.open, "c.bz2": bz2.open, "d.xz": lzma.open}.items():
        with opener(tmp_path / name, "wt") as file:
            file.write(f"{name}\nend")
    with zipfile.ZipFile(tmp_path / "e[1].zip", "w") as archive:
        archive.writestr("inner", "zipped")
    (tmp_path / "f.txt").symlink_to(tmp_path / "a.txt")
    expected = ["a.txt", "end", "b.gz", "end", "c.bz2", "end", "d.xz", "end", "zipped", "a.txt", "end"]
    assert lines(tmp_path / "*") == lines(tmp_path / "*", blocksize=3) == expected
    assert lines([tmp_path / "e[1].zip", tmp_path / "a.txt"]) == ["zipped", "a.txt", "end"]


def test_a_big_file_is_cut_for_all_cores_and_small_ones_are_grouped(tmp_path):
    (tmp_path / "big").write_text("some words\n" * 300_000)
    for i in range(50):
        (tmp_path / f"small{i}").write_text("some words\n")
    with dask.config.set(num_workers=4):
        assert cw.read_text(tmp_path / "big").npartitions == 4
        assert cw.read_text(tmp_path / "small*").npartitions == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "café".encode("cp1252"), "not utf-8 text.*encoding"),
        ("a.txt", "cafe".encode("utf-16-le"), "not utf-8 text.*encoding"),
        ("a.gz", gzip.compress(b"words " * 99)[:-9], "not a whole gzip file"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} is {message}"):
        lines(tmp_path / name)


def test_missing_files_and_folders_are_refused_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        cw.read_text(tmp_path / "*.txt")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        cw.read_text(tmp_path)
