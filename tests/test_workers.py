import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from archfront.model.design import Designer
from archfront.networks.layers import Shape
from archfront.workers.jobs import Died, JobFailed, Probe, Staged, Time, Train, Watch
from archfront.workers.machine import Machine, Worker
from archfront.workers.memory import available_memory


def timing(side, batch_size):
    config = {"repeats": 1, "width": 32, "batch_size": batch_size}
    return Time(Designer("resnet", {}, Shape(side, side, 3), 10, batch_size).design(config))


@pytest.mark.alone
def test_a_job_that_outgrows_its_memory_or_hangs_costs_only_itself(tmp_path):
    with closing(Machine(tmp_path, "cpu", 1, cores=1, memory=2**30)) as machine:
        machine.settle()
        worker = Worker(machine, 0)
        with pytest.raises(JobFailed, match="out of memory"):
            worker.submit(timing(96, 256)).result()
        with pytest.raises(Died, match="it hung"):
            worker.submit(timing(32, 128), Watch(silence=0.01)).result()
        assert worker.submit(Probe()).result().name
    assert not [child for child in psutil.Process().children() if "workers.main" in " ".join(child.cmdline())]


@pytest.mark.alone
def test_a_pause_counts_neither_in_a_training_s_time_nor_as_a_hang(tmp_path):
    np.save(tmp_path / "images.npy", np.zeros((20, 8, 8, 3), np.uint8))
    np.save(tmp_path / "targets.npy", np.arange(20) % 2)
    design = Designer("resnet", {}, Shape(8, 8, 3), 2, 10).design({"repeats": 1, "width": 4, "seconds": 1})
    with closing(Machine(tmp_path, "cpu", 1, cores=1)) as machine:
        machine.settle()
        begun = threading.Event()
        future = Worker(machine, 0).submit(Train(design, Staged(10, 10), 0, 60), Watch(3.5), lambda _: begun.set())
        assert begun.wait(60)
        with machine.paused():
            time.sleep(4)
        assert future.result().seconds < 3


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        (  # a scheduler's job, with the limit a level above the process
            "0::/job/step",
            {
                "job/memory.max": "5000",
                "job/memory.stat": "anon 900\nfile 3000\nshmem 100",
                "job/step/memory.max": "max",
                "job/step/memory.stat": "anon 1",
            },
        ),
        (  # a container that sees its own group as the root
            "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a",
            {"memory/memory.limit_in_bytes": "5000", "memory/memory.stat": "total_rss 1000\ntotal_cache 3000"},
        ),
    ],
)
def test_the_memory_of_a_container_or_job_is_its_limit_less_what_cannot_be_reclaimed(tmp_path, listing, files):
    for name, text in (
        {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": listing}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert available_memory(tmp_path) == 4000
