import contextlib
from pathlib import Path

import dask
import hypothesis
import pytest
import topics
from distributed import Client, LocalCluster

import chunkwise as cw

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@contextlib.contextmanager
def loopback_client(n_workers=2):
    with (
        # Or the cluster would give up on a worker that happens to be restarting 15 s after an earlier death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit="4GB",
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def shared_client():
    with loopback_client() as client:
        yield client


@pytest.fixture
def client(shared_client):
    """Two worker processes, as the active Client. A nanny replaces any worker that a test kills."""
    shared_client.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler=shared_client):
        yield shared_client


@pytest.fixture
def own_client():
    """A new cluster, for a test that resizes it."""
    with loopback_client() as client, dask.config.set(scheduler=client):
        yield client


@pytest.fixture(params=["threads", "cluster"])
def any_scheduler(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


@pytest.fixture
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the development data")
    return folder


@pytest.fixture(scope="session")
def fitted():
    return cw.Word2Vec(20, sample=0, objective="hierarchical", n_jobs=1, random_state=0).fit(topics.texts())
