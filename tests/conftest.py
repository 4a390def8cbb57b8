import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from pictures import stripes, write_folders
from threadpoolctl import threadpool_limits

import archfront

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Each of xdist's workers keeps to one core, and so do the searches that it starts."""
    if hasattr(config, "workerinput") and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[int(config.workerinput["workerid"].removeprefix("gw")) % len(cores)]])
        os.environ["OMP_NUM_THREADS"] = "1"
        threadpool_limits(1)  # numpy is loaded already


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("ARCHFRONT_TEST_DATA")):
        pytest.skip("ARCHFRONT_TEST_DATA is not set")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder per class, of pictures that are not square. One class is named like a formula."""
    images, labels = stripes(150, (24, 36, 3), classes=["=1+1", "007", "Größe"])
    return write_folders(tmp_path_factory.mktemp("photos"), images, labels)


@pytest.fixture(scope="session")
def run(photos, tmp_path_factory):
    """A finished search from scratch. Tests must leave it as it is."""
    out = tmp_path_factory.mktemp("run")
    return archfront.search(photos, trials=18, pretrained=False, out=out, device="cpu", progress=False)
