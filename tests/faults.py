"""Ways to make real worker processes die."""

import os
import signal
import time


def kill_worker(client, address):
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    wait_until(lambda: address not in client.nthreads())


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
