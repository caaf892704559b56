"""The vector files of word2vec (text and binary) and GloVe (text with no header)."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..arrow import pc
from .files import reading, through_codec, writing
from .lines import read_lines

_HEADER = re.compile(r"(\d{1,18})\s+(\d{1,18})")
_TEXT_ROW = re.compile(rb"\S+ -?\d+\.\d+(?:[-+. \de]*)\r?\n")
_NUMBERS_AT_ONCE = 2**20


def write_vectors(
    path: str | os.PathLike[str], words: pa.Array, matrix: np.ndarray, binary: bool | None, header: bool
) -> None:
    binary = _is_binary(path, binary)
    words = words.cast(pa.large_string())
    if len(unfit := words.filter(pc.match_substring_regex(words, r"^$|[\x00\t-\r ]"))):
        raise ValueError(
            f"The word {unfit[0].as_py()!r} cannot be stored in word2vec format, where white space ends a word. "
            "Join such words with '_', or use to_frame() or Word2Vec.save()."
        )
    if binary and not header:
        raise ValueError("The binary format always has a header.")
    step = _NUMBERS_AT_ONCE // matrix.shape[1] + 1
    with writing(path) as raw, through_codec(raw, path, "wb") as file:
        if header:
            file.write(b"%d %d\n" % matrix.shape)
        for start in range(0, len(matrix), step):
            file.write(
                (_binary_rows if binary else _text_rows)(words[start : start + step], matrix[start : start + step])
            )


def read_vectors(path: str | os.PathLike[str], binary: bool | None, encoding: str) -> tuple[pa.Array, np.ndarray]:
    return _read_binary(path, encoding) if _is_binary(path, binary) else _read_text(path, encoding)


def _is_binary(path: str | os.PathLike[str], binary: bool | None) -> bool:
    return ".bin" in Path(path).suffixes if binary is None else binary


def _binary_rows(words: pa.Array, matrix: np.ndarray) -> bytes:
    rows = zip(words.to_pylist(), matrix.astype("<f4", copy=False), strict=True)
    return b"".join(b"%s %s\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _text_rows(words: pa.Array, matrix: np.ndarray) -> bytes:
    digits = pa.array(matrix.ravel()).cast(pa.string())  # The shortest that read back exactly.
    rows = pc.binary_join(pa.ListArray.from_arrays(np.arange(0, matrix.size + 1, matrix.shape[1]), digits), " ")
    return "".join(map("{} {}\n".format, words.to_pylist(), rows.to_pylist())).encode()


def _read_binary(path: str | os.PathLike[str], encoding: str) -> tuple[pa.Array, np.ndarray]:
    with reading(path) as file:
        header = _HEADER.fullmatch(file.readline(64).decode("latin-1").strip())
        if not header:
            raise ValueError(f"{path} does not start with the number of words and their size, as a binary file does.")
        data = file.read()
    n_words, size = map(int, header.groups())
    damaged = f"{path} does not hold the {n_words} binary vectors of size {size} that its header promises."
    if not size or max(n_words, 1) * (4 * size + 2) > len(data) or _TEXT_ROW.match(data):
        raise ValueError(f"{damaged} It is cut short, or a text file that needs binary=False.")
    words, matrix, start = [], np.empty((n_words, size), np.float32), 0
    try:
        for row in matrix:
            space = data.index(b" ", start)
            words.append(data[start:space].lstrip(b"\n").decode(encoding))
            row[:] = np.frombuffer(data, "<f4", size, space + 1)
            start = space + 1 + 4 * size
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}: word {len(words) + 1} is not {encoding}. Give the encoding; latin-1 reads any."
        ) from error
    except ValueError as error:
        raise ValueError(f"{damaged} At word {len(words) + 1}: {error}.") from error
    if data[start:].strip():
        raise ValueError(f"{damaged} There is more data; if it is a text file, pass binary=False.")
    return pa.array(words, pa.large_string()), matrix


def _read_text(path: str | os.PathLike[str], encoding: str) -> tuple[pa.Array, np.ndarray]:
    words, blocks, promised, size = [], [], None, 0
    for lines in _filled_lines(path, encoding):
        if not size:
            first = lines[0].as_py()
            if header := _HEADER.fullmatch(first):
                (promised, size), lines = map(int, header.groups()), lines[1:]
            else:
                size = len(first.encode().split()) - 1
            if size < 1:
                raise ValueError(f"{path} does not start with a header or a vector, but with {first[:80]!r}.")
        some_words, block = _parse_rows(lines, size, path)
        words.append(some_words)
        blocks.append(block)
    n_words = sum(map(len, words))
    if not size or promised not in (None, n_words):
        raise ValueError(
            f"{path} holds {n_words} vectors" + (f", but its header promises {promised}." if size else ".")
        )
    return pa.concat_arrays(words), np.concatenate(blocks)


def _filled_lines(path: str | os.PathLike[str], encoding: str) -> Iterator[pa.Array]:
    try:
        for piece in read_lines(path, encoding):
            lines = pc.ascii_trim_whitespace(piece)
            if len(lines := lines.filter(pc.not_equal(lines, ""))):
                yield lines
    except ValueError as error:
        raise ValueError(f"{error} If it is a binary vector file, pass binary=True.") from error


def _parse_rows(lines: pa.Array, size: int, path: str | os.PathLike[str]) -> tuple[pa.Array, np.ndarray]:
    # Split from the right: a few words in GloVe's files have spaces in them. None of those ends in a number.
    fields = pc.ascii_split_whitespace(lines, max_splits=size, reverse=True)
    words = pc.list_element(fields, 0)
    too_long = pc.match_substring_regex(words, r"\s[-+]?\.?\d[-+.\deE]*$")
    if len(wrong := lines.filter(pc.or_(too_long, pc.not_equal(pc.list_value_length(fields), size + 1)))):
        raise ValueError(f"{path}: expected a word and {size} numbers in the line {wrong[0].as_py()[:80]!r}.")
    try:
        numbers = pc.list_slice(fields, 1).flatten().cast(pa.float32())
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path}: {error}") from error
    return words, numbers.to_numpy().reshape(-1, size)
