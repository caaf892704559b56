import threading

import dask
import pytest
from faults import kill_worker, wait_until

from chunkwise.topology.actors import WorkerLost
from chunkwise.topology.schedulers import open_scheduler
from chunkwise.topology.tasks import task


def counter_class():
    class Counter:  # Local, so that it travels by value.
        n = 0

        def add(self, n):
            self.n += n
            return self.n

        def unsendable(self):
            return threading.Lock()

    return Counter


def test_tasks_and_the_driver_share_one_state(any_scheduler):
    with open_scheduler() as scheduler:
        counter = scheduler.actor(counter_class())
        scheduler.compute([task(counter.call, "add", n) for n in range(5)])
        assert counter.call("add", 0) == 10
        with pytest.raises(TypeError):
            counter.call("add", "one")


def test_a_wrapped_handle_raises_when_its_worker_is_dead(client):
    with open_scheduler() as scheduler:
        counter = scheduler.actor(counter_class())
        kill_worker(client, counter.address)
        assert not scheduler.is_alive(counter)
        with pytest.raises(WorkerLost):
            counter.call("add", 1)
        with pytest.raises(WorkerLost):
            scheduler.compute([task(lambda wrapped: wrapped["counter"].call("add", 1), {"counter": counter})])


def test_a_call_that_never_answers_times_out(client):
    with open_scheduler() as scheduler:
        counter = scheduler.actor(counter_class())
        with dask.config.set({"chunkwise.actor-timeout": "0.5s"}), pytest.raises(OSError, match="unsendable"):
            counter.call("unsendable")


def test_actors_are_released_with_the_scheduler(client):
    with open_scheduler() as scheduler:
        scheduler.actor(counter_class()).call("add", 1)
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()))
