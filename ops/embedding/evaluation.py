"""The two usual tests of word vectors: analogies, and agreement with similarity ratings."""

import math
import os
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..formats.lines import read_lines
from .neighbours import inverse_norms, nearest, unit


def score_analogies(
    words: list[Any], matrix: np.ndarray, path: str | os.PathLike[str], ignore_case: bool
) -> pd.DataFrame:
    rows = _first_rows(words, ignore_case)
    sections, questions, section = [], [], "questions"
    for number, line in _content(path):
        if line.startswith(":"):
            section = line[1:].strip()
        elif len(fields := line.split()) == 4:
            sections.append(section)
            questions.append([rows.get(_key(word, ignore_case), -1) for word in fields])
        else:
            raise ValueError(f"{path}, line {number}: expected four words or ': section', found {line[:80]!r}.")
    questions = np.array(questions, int).reshape(-1, 4)
    known = (questions >= 0).all(axis=1)
    # Another spelling of a question's word is no answer, and another spelling of the answer is right.
    spelling = np.array([rows[_key(word, ignore_case)] for word in words], int)
    topn = 1 + 3 * (np.bincount(spelling, minlength=1).max() - 1)
    given, wanted = questions[known, :3], questions[known, 3]
    guesses = spelling[nearest(matrix, inverse_norms(matrix), given, np.array([-1, 1, 1], np.float32), topn)[0]]
    correct = np.zeros(len(questions), bool)
    if known.any():
        first_new = (guesses[:, :, None] != given[:, None, :]).all(axis=2).argmax(axis=1)
        correct[known] = guesses[np.arange(len(guesses)), first_new] == wanted
    table = pd.DataFrame({"correct": correct, "answered": known, "skipped": ~known}, pd.Index(sections, name="section"))
    table = pd.DataFrame(table.groupby("section", sort=False).sum())
    table.loc["total"] = table.sum()
    return table.assign(accuracy=table["correct"] / table["answered"])


def score_word_pairs(
    words: list[Any], matrix: np.ndarray, path: str | os.PathLike[str], ignore_case: bool
) -> pd.Series:
    rows = _first_rows(words, ignore_case)
    pairs = [
        (rows.get(_key(a, ignore_case)), rows.get(_key(b, ignore_case)), rating) for a, b, rating in _ratings(path)
    ]
    known = [(rating, unit(matrix[a]) @ unit(matrix[b])) for a, b, rating in pairs if a is not None and b is not None]
    if len(known) < 2:
        raise ValueError(f"{path}: the vocabulary covers only {len(known)} of its {len(pairs)} pairs.")
    table = pd.DataFrame(known)
    correlations = {method: table.corr(method).iloc[0, 1] for method in ("spearman", "pearson")}
    return pd.Series({**correlations, "answered": len(known), "skipped": len(pairs) - len(known)})


def _ratings(path: str | os.PathLike[str]) -> Iterator[tuple[str, str, float]]:
    """Three fields, separated by tabs or else by semicolons, commas or spaces. The first line may be a header."""
    for place, (number, line) in enumerate(_content(path)):
        separator = next((mark for mark in "\t;," if line.count(mark) >= 2), None)
        fields = [field.strip().strip('"') for field in line.rstrip(";,").split(separator)]
        if not any(fields):
            continue
        try:
            first, second, rating = fields
            if not math.isfinite(value := float(rating.replace(",", "."))):
                raise ValueError(rating)
        except ValueError:
            if place or len(fields) != 3:
                raise ValueError(
                    f"{path}, line {number}: expected two words and a rating, found {line[:80]!r}."
                ) from None
        else:
            yield first, second, value


def _content(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    lines = (line.strip() for piece in read_lines(path) for line in piece.to_pylist())
    return ((number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#"))


def _first_rows(words: list[Any], ignore_case: bool) -> dict[str, int]:
    return {_key(words[row], ignore_case): row for row in reversed(range(len(words)))}


def _key(word: Any, ignore_case: bool) -> str:
    return unicodedata.normalize("NFC", str(word).lower() if ignore_case else str(word))
