"""Ways to make real worker processes die."""

import contextlib
import os
import signal
import sys
import threading
import time

import cloudpickle
from distributed import WorkerPlugin


def kill_worker(client, address):
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    wait_until(lambda: address not in client.nthreads())


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class KillOnce(WorkerPlugin):
    """The first worker to start the n-th task of a name, of those that hold an Actor of some class, dies in it."""

    name = "kill-once"

    def __init__(self, marker, task_name, n=1, holding=None, delay=0.0):
        self.marker, self.task_name, self.n, self.holding, self.delay = marker, task_name, n, holding, delay

    def setup(self, worker):
        self.worker = worker

    def transition(self, key, start, finish, **_):
        actors = {type(actor).__name__ for actor in self.worker.state.actors.values()}
        if finish == "executing" and str(key).startswith(self.task_name) and self.holding in {None, *actors}:
            self.n -= 1
            if not self.n:
                with contextlib.suppress(FileExistsError):
                    self.marker.touch(exist_ok=False)
                    threading.Timer(self.delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
                    time.sleep(0 if self.delay else 1)


@contextlib.contextmanager
def killing(client, marker, *args, **kwargs):
    client.register_plugin(KillOnce(marker, *args, **kwargs))
    try:
        yield
    finally:
        client.wait_for_workers(2, timeout=60)
        client.unregister_worker_plugin(KillOnce.name)
    assert marker.exists(), "no worker was killed"


cloudpickle.register_pickle_by_value(sys.modules[__name__])
