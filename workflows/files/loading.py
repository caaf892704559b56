"""Opening a model file of any kind."""

import os
from typing import Any

from ...ops.formats.model_file import blaming, read_model
from ..autoencoder import Autoencoder
from ..encoder import FeatureEncoder
from ..glm import GLMClassifier, GLMRegressor
from ..mlp import MLPClassifier, MLPRegressor
from ..word2vec import Word2Vec

_KINDS = {
    kind.__name__: kind
    for kind in [Word2Vec, FeatureEncoder, GLMClassifier, GLMRegressor, MLPClassifier, MLPRegressor, Autoencoder]
}


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> Any:
    """Open a model that ``save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
    mmap : bool
        Leave the arrays in the file and map them, so that a model may be larger than memory.

    Raises
    ------
    ValueError
        If the file is damaged, or needs a newer chunkwise.
    """
    stored = read_model(path, mmap)
    if stored.kind not in _KINDS:
        raise ValueError(f"{path} holds a {stored.kind}, which is not a model that this chunkwise can open.")
    with blaming(path):
        return _KINDS[stored.kind]._from_stored(stored)
