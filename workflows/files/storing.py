"""Saving the estimators for tables. The names of these classes and of their fields are part of the file format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ...ops.embedding.vectors import WordVectors
from ...ops.features import bags, categories, inference, matrices, numbers, recipe, sources
from ...ops.features.alphabet import Alphabet
from ...ops.features.counts import Counts
from ...ops.features.fitted import Fitted
from ...ops.features.moments import Moments
from ...ops.features.terms import Limits
from ...ops.features.windows import Neighbour
from ...ops.formats.model_file import Stored, write_model
from ...ops.formats.packing import Codec, pack, unpack
from ...ops.text.tokeniser import Tokeniser
from .. import features
from ..parameters import stored_parameters
from ..word2vec import Word2Vec

_RECORDS = [
    *(features.Numeric, features.Categorical, features.Date, features.Ngrams, features.Embedding),
    *(features.Interaction, features.Window, features.Ignore),
    *(Fitted, recipe.Recipe, Neighbour, Limits, Tokeniser),
    *(numbers.Numbers, categories.Categories, categories.Slopes, bags.Bags, inference.Unused),
    *(sources.Plain, sources.Days, sources.Product, sources.MeanVector, sources.Values, sources.DatePart),
    *(sources.Absence, sources.Pairs, sources.Items),
    *(recipe.Statistics, Moments, Counts, categories.LevelCounts, categories.SlopeSummary, bags.BagSummary),
    *(inference.Profile, matrices.Matrix, matrices.Density),
]


def _build_grams(**fields: Any) -> sources.Grams:
    """Reading takes a pass, and memory, for each length up to the longest."""
    grams = sources.Grams(**fields)
    features.Ngrams(grams.column, (grams.shortest, grams.longest), buckets=grams.buckets)  # For its checks.
    return grams


def _construct(kind: type, parameters: Mapping[str, Any]) -> Any:
    """No file has a checkpoint. With one, the file would choose where a later fit writes."""
    return kind(**{name: value for name, value in parameters.items() if name != "checkpoint"})


_CODECS = {kind.__name__: Codec.of_record(kind) for kind in _RECORDS} | {
    "Alphabet": Codec(Alphabet, lambda alphabet: {"values": alphabet.values}, Alphabet),
    "Grams": Codec.of_record(sources.Grams)._replace(build=_build_grams),
    "WordVectors": Codec(
        WordVectors, lambda vectors: {"words": vectors.alphabet, "matrix": vectors.matrix}, WordVectors
    ),
    "DataFrame": Codec(
        pd.DataFrame, lambda frame: frame.to_dict("tight"), lambda **parts: pd.DataFrame.from_dict(parts, "tight")
    ),
    "Word2Vec": Codec(Word2Vec, stored_parameters, lambda **parameters: _construct(Word2Vec, parameters)),
}


def register(record: type) -> None:
    _CODECS[record.__name__] = Codec.of_record(record)


class Storable:
    """An estimator that is its parameters and the attributes in ``_STATE``."""

    _STATE: ClassVar[tuple[str, ...]]
    _SINCE_FORMAT_2: ClassVar[tuple[str, ...]] = ()  # Fields that are None in an older file.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _CODECS.setdefault(cls.__name__, Codec(cls, cls._take_apart, cls._build))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it all to one file, for `load`. If that fails, an older file stays as it was."""
        check_is_fitted(self)  # pyright: ignore[reportArgumentType]
        self._check_stored()
        arrays: dict[str, np.ndarray] = {}
        fields = pack(self, _CODECS, arrays)
        write_model(path, Stored(fields.pop("is"), fields, arrays))

    @classmethod
    def _from_stored(cls, stored: Stored) -> Self:
        return unpack({**stored.fields, "is": stored.kind}, _CODECS, stored.arrays)

    def _take_apart(self) -> Mapping[str, Any]:
        return {
            "parameters": stored_parameters(self),
            **{name.strip("_"): getattr(self, name) for name in self._STATE},
        }

    @classmethod
    def _build(cls, parameters: Mapping[str, Any], **state: Any) -> Self:
        estimator = _construct(cls, parameters)
        state = dict.fromkeys(cls._SINCE_FORMAT_2) | state
        vars(estimator).update({name: state[name.strip("_")] for name in cls._STATE})
        estimator._check_stored()
        return estimator

    def _check_stored(self) -> None:
        """Raise unless the state holds together. Kernels will trust it."""
        raise NotImplementedError
