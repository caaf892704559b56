"""Real worker processes, on loopback only."""

import contextlib

import dask
from distributed import Client, LocalCluster


@contextlib.contextmanager
def loopback_client(n_workers=2, protocol="tcp://", security=None):
    with (
        # Or the cluster would give up on a worker that happens to be restarting 15 s after an earlier death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit="4GB",
            host="127.0.0.1",
            protocol=protocol,
            security=security,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False, security=security) as client,
    ):
        yield client
