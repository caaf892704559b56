"""Vector files that are damaged, or saved in other ways than ours."""

import gzip
import random
import resource
import zipfile

import numpy as np
import pytest

import chunkwise as cw
from chunkwise.ops.formats import vector_files

WORDS, MATRIX = ["the", "café", "7", "-"], np.random.default_rng(0).normal(size=(4, 3)).astype("<f4")
NAMES = [f"v.{kind}{codec}" for kind in ("txt", "bin") for codec in ("", ".gz", ".bz2", ".xz", ".zip")]


def text(header="4 3\n", between=" ", end="\n"):
    return header + "".join(between.join([word, *map(str, row)]) + end for word, row in zip(WORDS, MATRIX, strict=True))


def binary(header=b"4 3\n", end=b"\n", encoding="utf-8"):
    rows = zip(WORDS, MATRIX, strict=True)
    return header + b"".join(word.encode(encoding) + b" " + row.tobytes() + end for word, row in rows)


def read(path, content, **options):
    """The vectors, or None if the file is refused by name."""
    path.write_bytes(content)
    try:
        return cw.WordVectors.load_word2vec(path, **options)
    except ValueError as error:
        assert str(path) in str(error), content  # noqa: PT017


def is_whole(vectors):
    return vectors.words == WORDS and np.array_equal(vectors.matrix, MATRIX)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("c-tool.txt", text(end=" \n").encode(), "utf-8"),
        ("notepad.txt", text("4 3\r\n", end="\r\n").encode("utf-8-sig"), "utf-8"),
        ("excel.txt", text("4\t3\t\t\r\n", "\t", "\r\n").encode("utf-16"), "utf-16"),
        ("old-mac.txt", text("4 3\r", end="\r").encode("mac-roman"), "mac-roman"),
        ("spaced.vec", text("\n 4  3 \n", "  ", "\n\n").encode(), "utf-8"),
        ("joined.txt.gz", gzip.compress(b"4 3\n", mtime=0) + gzip.compress(text("").encode(), mtime=0), "utf-8"),
        ("gensim.bin", binary(end=b""), "utf-8"),
        ("latin.bin", binary(b"4 3\r\n", encoding="latin-1"), "latin-1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_are_read_as_people_save_them(tmp_path, name, content, encoding):
    assert is_whole(read(tmp_path / name, content, encoding=encoding))


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_or_changed_file_is_refused_or_well_formed(tmp_path, name):
    """A codec's checksum finds any change. A plain file has none, so a digit or a letter may change unseen."""
    cw.WordVectors(WORDS, MATRIX).save_word2vec(path := tmp_path / name)
    content, draws, is_plain = path.read_bytes(), random.Random(0), name.count(".") == 1
    for i in draws.sample(range(len(content)), 50):
        if vectors := read(path, content[:i]):
            last_line = content.rindex(b" " if name == "v.txt" else b"\n")
            assert is_whole(vectors) or (is_plain and i > last_line) or (name == "v.txt" and i < 5), i
        if vectors := read(path, content[:i] + bytes([content[i] ^ 1 << draws.randrange(8)]) + content[i + 1 :]):
            assert is_whole(vectors) or (is_plain and np.count_nonzero(vectors.matrix != MATRIX) <= 1), i


@pytest.mark.parametrize("header", ["3 3", "5 3", "4 2", "4 4", "3 4", "0 3", "4 0", "-4 3", "4", "4 3 1", "4,3"])
def test_a_wrong_header_is_refused(tmp_path, header):
    assert read(tmp_path / "v.txt", text(f"{header}\n").encode()) is None
    assert read(tmp_path / "v.bin", binary(f"{header}\n".encode())) is None


def test_an_archive_that_needs_a_password_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "v.zip", "w") as archive:
        archive.writestr("v.txt", text())
        archive.infolist()[0].flag_bits |= 1
    assert read(path, path.read_bytes()) is None


def test_binary_rows_may_span_the_pieces_that_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "MAX_WORD_BYTES", 5)
    for n_bytes in range(19, 45):
        monkeypatch.setattr(vector_files, "_BYTES_AT_ONCE", n_bytes)
        assert is_whole(read(tmp_path / "v.bin", binary()))


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_what_is_written_at_the_limits_is_read_back(tmp_path, name):
    for words, size in [([], 3), (["a", "b" * 2**20], 2**16)]:
        cw.WordVectors(words, np.ones((len(words), size))).save_word2vec(tmp_path / name)
        assert cw.WordVectors.load_word2vec(tmp_path / name).words == words
    with pytest.raises(ValueError, match="at most"):
        cw.WordVectors(["a"], np.ones((1, 2**16 + 1))).save_word2vec(tmp_path / name)


@pytest.mark.parametrize("name", NAMES)
def test_a_save_that_runs_out_of_space_leaves_the_old_file(tmp_path, name):
    (path := tmp_path / name).write_bytes(b"old")
    vectors = cw.WordVectors(range(100), np.random.default_rng(0).normal(size=(100, 50)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            vectors.save_word2vec(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [(name, b"old")]
