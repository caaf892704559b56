"""Whether a model will fit, worked out before any training."""

import math

from dask.utils import format_bytes

from ..ops.memory import padded
from ..topology.plan import Plan
from ..topology.replicas import count_copies
from ..topology.threads import Threads
from ..topology.workers import Worker

USABLE = 0.7  # Of a worker's memory: at 0.8 it pauses.


def find_shortage(shape: tuple[int, int, int], plan: Plan, n_shards: int | None, workers: list[Worker]) -> str | None:
    """A message for the user if word2vec's weights of this shape cannot be trained on these workers."""
    _, n_words, vector_size = shape
    if not (lack := _find_lack(shape, plan, n_shards, workers)):
        return None
    smaller = "vector_size or max_vocab_size" + (", or n_jobs" if plan.count_replicas(workers) > len(workers) else "")
    return (
        f"{n_words:,} words of vector_size={vector_size} need {lack}. Split the model over more workers with shards=, "
        f"or lower {smaller}."
    )


def find_network_shortage(shape: tuple[int, int, int], plan: Plan, workers: list[Worker]) -> str | None:
    lack = _find_lack(shape, plan, None, workers)
    return lack and f"{shape[1]:,} rows of {shape[2]:,} weights need {lack}. Set max_levels, min_count or buckets."


def _find_lack(shape: tuple[int, int, int], plan: Plan, n_shards: int | None, workers: list[Worker]) -> str | None:
    n_matrices, n_rows, width = shape
    size = 4 * n_matrices * n_rows * padded(math.ceil(width / (n_shards or 1)))
    is_local, n_replicas = workers[0].address is None, plan.count_replicas(workers)
    copies = math.ceil(n_shards / len(workers)) if n_shards else count_copies(plan, n_replicas, workers, is_local)
    needs = [("this process", copies * size, workers) if is_local else ("a worker", copies * size / USABLE, workers)]
    if not n_shards:
        needs.append(("this process", 2 * size, Threads().workers()))
    for place, needed, hosts in needs:
        if needed > (available := min(host.memory for host in hosts)):
            return f"{format_bytes(int(needed))} of memory in {place}, which has {format_bytes(available)}"
    return None
