from pathlib import Path

import dask
import hypothesis
import matplotlib
import pytest
import topics
from clusters import loopback_client

import chunkwise as cw

matplotlib.use("agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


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
