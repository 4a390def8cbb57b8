import time

import dask_cluster
import distributed
import pytest
from commands import eventually, refusal, running

import archfront
from archfront.runs.run import Run


@pytest.mark.alone
def test_a_search_on_a_cluster_outlives_a_worker(tmp_path):
    node, out = tmp_path / "node", tmp_path / "run"
    with (
        dask_cluster.scheduler(tmp_path) as address,
        running(
            "search", "digits", "--trials", 8, "--epochs", 8, "--limit", "macs<=1M", "--cluster", address, "--out", out
        ) as search,
    ):
        assert "Waiting for a Dask worker" in search.stderr.readline()
        waited = eventually(lambda: Run(out).facts.seconds)
        time.sleep(2)
        assert Run(out).facts.seconds == pytest.approx(waited, abs=0.1)

        with dask_cluster.worker(address, node) as doomed, dask_cluster.worker(address, node) as survivor:
            eventually(lambda: len(list(node.rglob("images.npy"))) == 2)
            assert len({path.stat().st_ino for path in node.rglob("images.npy")}) == 1  # sent once
            (orphan,) = doomed.children()
            orphan.suspend()  # so that its trial cannot finish first
            eventually(lambda: sum(each.state == "running" and bool(each.device) for each in Run(out).trials) == 2)
            doomed.kill()
            errors = search.communicate(timeout=200)[1]
            assert (search.returncode, "Traceback" in errors) == (0, False), errors
            assert "runs again: its worker left" in errors
            assert [trial.state for trial in Run(out).trials] == ["complete"] * 8
            assert Run(out).model["test_accuracy"] > 0.9
            assert all(trial.device.endswith(":cpu") for trial in Run(out).trials)
            eventually(lambda: not survivor.children())
            assert not orphan.is_running() or orphan.status() == "zombie"

            with distributed.Client(address, set_as_default=False) as client:
                with pytest.raises(archfront.InputError, match="no device 'tpu'"):
                    archfront.resume(out, trials=1, cluster=client, device="tpu", progress=False)
                assert client.submit(abs, -1).result() == 1  # a client that is passed in stays open
            eventually(lambda: len(list(node.rglob("images.npy"))) == 1)  # the killed one's, until Dask clears it


def test_an_empty_address_starts_no_cluster(tmp_path):
    assert "--cluster is empty" in refusal("search", "digits", "--cluster", "", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
