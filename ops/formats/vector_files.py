"""The vector files of word2vec (text and binary) and GloVe (text with no header)."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from ..arrow import pc
from .files import reading, through_codec, writing
from .lines import codec_name, read_lines

MAX_WORDS = 2**31 - 1  # Ids are int32.
MAX_SIZE = 2**16
MAX_WORD_BYTES = 2**20  # In a binary file.

_HEADER = re.compile(r"(\d{1,30})\s+(\d{1,30})")
_TEXT_ROW = re.compile(rb"\S+ -?\d+\.\d+(?:[-+. \de]*)\r?\n")
_NUMBERS_AT_ONCE = 2**20
_BYTES_AT_ONCE = 2**23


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
    if binary and pc.greater(pc.binary_length(words), MAX_WORD_BYTES).true_count:
        raise ValueError(f"A word of more than {MAX_WORD_BYTES:,} bytes cannot be stored in a binary file.")
    _check_limits(path, *matrix.shape)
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


def _check_limits(path: str | os.PathLike[str], n_words: int, size: int) -> None:
    if n_words > MAX_WORDS or size > MAX_SIZE:
        raise ValueError(
            f"{path}: a vector file holds at most {MAX_WORDS:,} vectors of size {MAX_SIZE:,}, "
            f"not {n_words:,} of size {size:,}."
        )


def _binary_rows(words: pa.Array, matrix: np.ndarray) -> bytes:
    rows = zip(words.to_pylist(), matrix.astype("<f4", copy=False), strict=True)
    return b"".join(b"%s %s\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _text_rows(words: pa.Array, matrix: np.ndarray) -> bytes:
    digits = pa.array(matrix.ravel()).cast(pa.string())  # The shortest that read back exactly.
    rows = pc.binary_join(pa.ListArray.from_arrays(np.arange(0, matrix.size + 1, matrix.shape[1]), digits), " ")
    return "".join(map("{} {}\n".format, words.to_pylist(), rows.to_pylist())).encode()


def _read_binary(path: str | os.PathLike[str], encoding: str) -> tuple[pa.Array, np.ndarray]:
    codec, words, numbers = codec_name(encoding), [], bytearray()  # They grow with the data, whatever the header says.
    with reading(path) as file:
        header = _HEADER.fullmatch(file.readline(64).decode("latin-1").strip())
        if not header:
            raise ValueError(f"{path} does not start with the number of words and their size, as a binary file does.")
        n_words, size = map(int, header.groups())
        _check_limits(path, n_words, size)
        try:
            for word, vector in _split_binary(file, n_words, size):
                words.append(word.decode(codec))
                numbers += vector
        except UnicodeError as error:
            raise ValueError(
                f"{path}: word {len(words) + 1} is not {encoding}. Give the encoding; latin-1 reads any."
            ) from error
        except ValueError as error:
            raise ValueError(
                f"{path} does not hold the {n_words} binary vectors of size {size} that its header promises. {error}"
            ) from error
    return pa.array(words, pa.large_string()), np.frombuffer(numbers, "<f4").reshape(n_words, size)


def _split_binary(file: IO[bytes], n_words: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each word and its vector, read in pieces: a compressed file may unpack to any length."""
    data, start, reach = file.read(_BYTES_AT_ONCE), 0, MAX_WORD_BYTES + 2
    if not size or _TEXT_ROW.match(data):
        raise ValueError("If it is a text file, pass binary=False.")
    for number in range(1, n_words + 1):
        if len(data) - start < reach + 4 * size and (more := file.read(_BYTES_AT_ONCE)):
            data, start = data[start:] + more, 0
        space = data.find(b" ", start, start + reach)
        if space < 0 or (stop := space + 1 + 4 * size) > len(data):
            raise ValueError(f"It is cut short or damaged at word {number}, or a text file that needs binary=False.")
        yield data[start:space].lstrip(b"\n"), data[space + 1 : stop]
        start = stop
    if (data[start:] + file.read(_BYTES_AT_ONCE)).strip() or file.read(1):
        raise ValueError("There is more data; if it is a text file, pass binary=False.")


def _read_text(path: str | os.PathLike[str], encoding: str) -> tuple[pa.Array, np.ndarray]:
    words, blocks, promised, n_words, size = [], [], None, 0, 0
    for lines in _filled_lines(path, encoding):
        if not size:
            first = lines[0].as_py()
            if header := _HEADER.fullmatch(first):
                (promised, size), lines = map(int, header.groups()), lines[1:]
            else:
                size = len(first.encode().split()) - 1
            if size < 1:
                raise ValueError(f"{path} does not start with a header or a vector, but with {first[:80]!r}.")
            _check_limits(path, promised or 1, size)
        some_words, block = _parse_rows(lines, size, path)
        n_words += len(block)
        if promised is not None and n_words > promised:
            raise ValueError(f"{path} holds more vectors than the {promised} that its header promises.")
        words.append(some_words)
        blocks.append(block)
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
