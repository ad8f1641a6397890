import pytest


@pytest.fixture(scope="session")
def cluster():
    """A client of two Dask workers in processes of their own."""
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    # By default an idle cluster watches itself, with a tenth of a core.
    quiet = {
        "worker.profile.enabled": False,
        "admin.tick.interval": "2s",
        "admin.system-monitor.interval": "1h",
    }
    with (
        pytest.importorskip("dask").config.set({f"distributed.{key}": value for key, value in quiet.items()}),
        distributed.LocalCluster(**options) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client
