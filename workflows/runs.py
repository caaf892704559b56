"""The parameters that all models on the round driver share."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..topology.plan import Plan
from . import parameters as allowed

RUN_RULES = {
    "max_time": allowed.POSITIVE.or_none(),
    "replicas": allowed.whole(1, 1024).or_none(),
    "deterministic": allowed.BOOLEAN,
    "checkpoint": allowed.PATH.or_none(),
    "n_jobs": allowed.N_JOBS,
    "random_state": allowed.RANDOM_STATE,
}


def plan_run(model: Any, epochs: float, epochs_done: int, **others: Any) -> Plan:
    return Plan(
        epochs=epochs,
        seed=int(check_random_state(model.random_state).randint(2**32, dtype=np.int64)) + (epochs_done << 32),
        threads=None if model.n_jobs in (None, -1) else int(model.n_jobs),
        max_time=model.max_time,
        deterministic=bool(model.deterministic),
        **{"replicas": model.replicas and int(model.replicas), **others},
    )


def run_settings(model: Any) -> dict[str, Any]:
    """The parameters that a run must share with the checkpoint that it goes on from."""
    stored = allowed.stored_parameters(model)
    return {name: value for name, value in stored.items() if name not in ("n_jobs", "max_time")}
