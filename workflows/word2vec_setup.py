"""From word2vec's parameters to a trainer and a plan."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..ops.embedding.sharding import ShardedTrainer, Shards
from ..ops.embedding.state import Learned
from ..ops.embedding.trainer import Word2VecTrainer
from ..ops.embedding.vocabulary import Vocabulary
from ..topology.plan import Plan
from ..topology.replicas import Replicas, Setup
from ..topology.rounds import Team
from . import parameters as allowed
from .files.checkpoints import CheckpointFile
from .runs import RUN_RULES, plan_run, run_settings

if TYPE_CHECKING:
    from .word2vec import Word2Vec

RULES = {
    "vector_size": allowed.whole(1, 2**16),
    "window": allowed.whole(1, 10_000),
    "min_count": allowed.whole(0),
    "sample": allowed.FRACTION,
    "epochs": allowed.whole(1),
    "architecture": allowed.one_of("skipgram", "cbow"),
    "objective": allowed.one_of("negative", "hierarchical"),
    "negative": allowed.whole(0, 1000),
    "learning_rate": allowed.POSITIVE.or_none(),
    "max_vocab_size": allowed.whole(2).or_none(),
    "lowercase": allowed.BOOLEAN,
    "token_pattern": allowed.TOKEN_PATTERN,
    "layout": allowed.one_of("auto", "texts", "tokens"),
    "merge": allowed.one_of("curvature", "average"),
    "shards": allowed.whole(1, 1024).or_none(),
    **RUN_RULES,
}
_DEFAULT_RATES = {
    ("skipgram", "negative"): 0.05,
    ("skipgram", "hierarchical"): 0.03,
    ("cbow", "negative"): 0.05,
    ("cbow", "hierarchical"): 0.035,
}
# The merge damps each replica's steps, and a default rate that grows with their number makes up for it.
_RATE_GROWTH = {("negative", "curvature"): 0.08}


def check(model: Word2Vec, learned: Learned | None) -> None:
    """Raise unless the parameters are allowed, go together, and suit what has been learned."""
    allowed.check_parameters(model.get_params(), RULES)
    hierarchical = model.objective == "hierarchical"
    if not hierarchical and not model.negative:
        raise ValueError("negative=0 would learn nothing. Use 1 or more, or objective='hierarchical'.")
    if model.shards and (hierarchical or (model.replicas or 1) > 1 or model.shards > model.vector_size):
        raise ValueError("shards needs objective='negative', a single replica, and no more shards than vector_size.")
    if learned is None:
        return
    if learned.vectors.vector_size != model.vector_size or (learned.vocabulary.tree is not None) != hierarchical:
        raise ValueError("vector_size or objective has changed since the model was fitted. Call fit to start anew.")


def open_checkpoint(model: Word2Vec, before: Learned | None) -> CheckpointFile | None:
    if model.checkpoint is None:
        return None
    has_ended = before and (lambda arrays: np.array_equal(arrays["weights"][0], before.vectors.matrix))
    return CheckpointFile(model.checkpoint, run_settings(model), has_ended)


def make_trainer(
    model: Word2Vec, vocabulary: Vocabulary, new_counts: np.ndarray
) -> tuple[Word2VecTrainer, Callable[[Setup], Team]]:
    trainer = (ShardedTrainer if model.shards else Word2VecTrainer)(
        counts=vocabulary.counts,
        new_counts=new_counts,
        tree=vocabulary.tree,
        vector_size=int(model.vector_size),
        cbow=model.architecture == "cbow",
        window=int(model.window),
        negative=int(model.negative) if vocabulary.tree is None else 0,
        sample=float(model.sample),
        learning_rate=float(model.learning_rate or _DEFAULT_RATES[model.architecture, model.objective]),
        rate_growth=_RATE_GROWTH.get((model.objective, model.merge), 0.0) if model.learning_rate is None else 0.0,
    )
    if isinstance(trainer, ShardedTrainer):
        return trainer, functools.partial(Shards, trainer, int(model.shards or 1))
    return trainer, functools.partial(Replicas, trainer)


def make_plan(model: Word2Vec, epochs_done: int) -> Plan:
    sharded = {"replicas": 1} if model.shards else {}
    return plan_run(model, int(model.epochs), epochs_done, average=model.merge == "average", **sharded)
