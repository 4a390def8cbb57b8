"""The pool on real Dask clusters on loopback. The workers' processes sleep in place of training."""

from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import dask_cluster
import distributed
import pytest
from commands import eventually

from archfront import InputError, SearchError
from archfront.model.design import Designer
from archfront.networks.layers import Shape
from archfront.workers import remote, tasks
from archfront.workers.connection import connected
from archfront.workers.jobs import Describe, Lost, Staged, Train, Watch
from archfront.workers.pool import Resources, opened_pool

FILES = "images.npy", "targets.npy", "groups.npy", "digests.npy"
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(dask_cluster.SLEEPING)
    monkeypatch.setattr(tasks, "CHUNK_BYTES", 1000)
    for name in FILES:
        (tmp_path / name).write_bytes(name.encode() * 250)
    return tmp_path


@contextmanager
def pool_on(cluster, folder, workers=None):
    with opened_pool(Resources("cpu", workers, cluster), folder, print) as pool:
        pool.settle(lambda worker: 1, {})
        yield pool


def sleep(pool, seconds, starts=None, within=100):
    design = Designer("resnet", {}, Shape(8, 8, 3), 2, 10).design({"repeats": 1, "width": 4, "seconds": seconds})
    note = (starts if starts is not None else []).append
    return pool.submit(Train(design, Staged(10, 10), 0, within), pool.admitted(), lambda speed: Watch(), note)


def test_an_adaptive_cluster_grows_for_the_trials_and_shrinks_after_them(folder):
    with distributed.LocalCluster(n_workers=0, local_directory=folder / "node", **LOOPBACK) as cluster:
        cluster.adapt(maximum=2, interval="100ms", wait_count=10, target_duration="500ms")
        with distributed.Client(cluster, set_as_default=False) as client, pool_on(client, folder) as pool:
            eventually(lambda: len(cluster.workers) == 1)
            places, running = set(), set()
            for _ in range(200):
                running |= {sleep(pool, 0.4) for _ in range(len(pool.admitted()) + 1 - len(running))}
                done, running = wait(running, return_when="FIRST_COMPLETED")
                if len(places := places | {Path(future.result().note) for future in done}) == 2:
                    break
            assert len(places) == 2
            assert all((place / name).read_bytes() == name.encode() * 250 for place in places for name in FILES)
            # The nanny has set another.
            asked = SimpleNamespace(source="os.environ['MALLOC_TRIM_THRESHOLD_']")
            assert pool.alone(asked, Watch()) == str(2**30)
            eventually(lambda: len(cluster.workers) == 1)
        eventually(lambda: not cluster.workers)


@pytest.fixture
def client(folder):
    """Of one Dask worker with one thread, in this process."""
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", local_directory=folder, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_trials_are_tasks_and_as_many_run_at_once_as_there_are_seats(client, folder):
    with pool_on(client, folder, workers=2) as pool:
        assert len(pool.admitted()) == 2
        first, second, third = (sleep(pool, 1.5, starts := []), sleep(pool, 1.5, starts), sleep(pool, 0.1, starts))
        late = sleep(pool, 0.1, within=1)
        eventually(lambda: len(starts) == 2)
        assert {worker.number for worker in starts} == {0, 1}
        assert not (first.done() or second.done() or third.done())
        assert sum(key.startswith("archfront-trial") for keys in client.processing().values() for key in keys) == 4
        place = Path(third.result().note)
        with pytest.raises(Lost, match="waited too long"):
            late.result()
    eventually(lambda: not place.exists())


def test_a_worker_that_falls_silent_is_not_waited_for(client, folder, monkeypatch):
    with pool_on(client, folder) as pool:
        (worker,) = pool.admitted()
        monkeypatch.setattr(tasks, "SILENT_SECONDS", 1)
        with pytest.raises(Lost, match="does not answer"):
            sleep(pool, 60).result()
        assert worker not in pool.admitted()


def test_a_worker_gets_a_backbone_from_the_coordinator(client, folder):
    (folder / "backbone.safetensors").write_bytes(weights := bytes(range(256)) * 10)
    with pool_on(client, folder) as pool:
        assert pool.alone(Describe(None, "backbone.safetensors"), Watch()) == weights


def test_every_seat_gets_a_trial_where_the_threads_say_nothing_of_the_seats(folder):
    def machine(devices):
        return dask_cluster.worker(address, folder / "node", 16, DEVICES=devices, PYTHONPATH=dask_cluster.SLEEPING)

    with dask_cluster.scheduler(folder) as address, machine("a b c"), machine("a"), pool_on(address, folder) as pool:
        eventually(lambda: len(pool.admitted()) == 4)
        starts = []
        futures = [sleep(pool, 60, starts) for _ in range(4)]
        eventually(lambda: len(set(starts)) == 4 or any(future.done() for future in futures))
        assert not any(future.done() for future in futures)


def test_a_worker_with_other_code_or_none_is_left_out_and_lives_on(folder, monkeypatch):
    with (
        distributed.LocalCluster(n_workers=1, local_directory=folder, **LOOPBACK) as cluster,
        cluster.get_client() as client,
    ):
        monkeypatch.setattr(remote, "code_digest", lambda: "changed")
        with pytest.raises(InputError, match="its archfront differs"), pool_on(client, folder):
            pass
        (address,) = client.run(exec, "import sys; sys.modules['archfront.workers.remote'] = None")
        with pytest.raises(SearchError, match="same archfront on every machine"), pool_on(client, folder):
            pass
        assert [*client.nthreads()] == [address]


@pytest.mark.parametrize(
    ("address", "is_safe"),
    [
        *[(each, True) for each in ("tls://node.invalid:1", "127.0.0.1:1", "tcp://[::1]:1", "tcp://LocalHost:1")],
        *[(each, False) for each in ("tcp://192.0.2.1:1", "node.invalid:1", "ws://127.0.0.1.invalid:1", "0.0.0.0:1")],
    ],
)
def test_a_scheduler_off_loopback_needs_tls_or_leave_by_name(address, is_safe, monkeypatch):
    class Client:
        """It connects to nothing."""

        def __init__(self, address, **options):
            self.scheduler = SimpleNamespace(address=address)

    monkeypatch.setattr(distributed, "Client", Client)
    for where in (address, Client(address)):
        with connected(where, allow_unencrypted=not is_safe) as client:
            assert client.scheduler.address == address
        if not is_safe:
            with pytest.raises(InputError, match=r"no TLS.*--allow-unencrypted"), connected(where, False):
                pass
