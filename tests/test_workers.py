import errno
import os
import stat
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from dask_cluster import SLEEPING

from archfront.files import publish
from archfront.model.design import Designer
from archfront.networks.layers import Shape
from archfront.workers.jobs import Died, JobFailed, Probe, Staged, Time, Train, Watch
from archfront.workers.machine import Machine, Worker
from archfront.workers.memory import available_memory
from archfront.workers.pauses import PausingClock
from archfront.workers.threads import Threads


def timing(side, batch_size):
    config = {"repeats": 1, "width": 32, "batch_size": batch_size}
    return Time(Designer("resnet", {}, Shape(side, side, 3), 10, batch_size).design(config))


@pytest.mark.alone
def test_a_job_that_outgrows_its_memory_or_hangs_costs_only_itself(tmp_path):
    with closing(Machine(tmp_path, "cpu", 1, cores=1, memory=2**30)) as machine:
        machine.settle(print)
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
        machine.settle(print)
        begun = threading.Event()
        future = Worker(machine, 0).submit(Train(design, Staged(10, 10), 0, 60), Watch(3.5), lambda _: begun.set())
        assert begun.wait(60)
        with machine.paused():
            time.sleep(4)
        assert future.result().seconds < 3


def test_threads_give_way_to_other_programs_and_come_back(monkeypatch):
    system, counts, threads = SimpleNamespace(now=0, idle=0, own=0), [], Threads()
    monkeypatch.setattr(time, "perf_counter", lambda: system.now)
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [system, SimpleNamespace(idle=system.now)])
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0], raising=False)  # the other core is no use
    monkeypatch.setattr(psutil.Process, "cpu_times", lambda _: (system.own / 2, 0))  # the worker and its supervisor
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])

    def after(own, idle):
        system.now, system.own, system.idle = system.now + 1, system.own + own, system.idle + idle
        threads.adapt()
        return counts[-1]

    threads.begin(4, os.getppid())
    assert [after(3.8, 0), after(1, 3), after(3.2, 0), after(3, 0), after(0.4, 0)] == [4, 4, 3, 3, 1]
    threads.begin(4, os.getppid())
    assert [counts[-1], after(1, 15)] == [1, 4]


@contextmanager
def sleeper(folder, monkeypatch, count=1, remark=print, **options):
    monkeypatch.syspath_prepend(SLEEPING)
    with closing(Machine(folder, "auto", count, cores=2, **options)) as machine:
        machine.settle(remark)
        yield machine


def evaluated(machine, source):
    return Worker(machine, 0).submit(SimpleNamespace(source=source)).result()


@pytest.mark.parametrize(
    ("found", "used"), [("wrong", ["cpu", "cpu"]), ("crashing", ["cpu", "cpu"]), ("wrong right", ["right"])]
)
def test_an_accelerator_that_fails_its_check_gives_way(tmp_path, monkeypatch, found, used):
    monkeypatch.setenv("DEVICES", found)
    with sleeper(tmp_path, monkeypatch, None, (remarks := []).append) as machine:
        assert [seat.device for seat in machine.seats.values()] == used
    (remark,) = remarks
    assert f"{found.split()[0]} failed its check" in remark
    assert remark.endswith(f"uses {used[0]}.")


def test_a_library_that_looks_at_standard_input_does_not_meet_the_pipe(tmp_path, monkeypatch):
    """On Windows it would wait for the read that is pending there."""
    with sleeper(tmp_path, monkeypatch) as machine:
        assert not stat.S_ISFIFO(evaluated(machine, "os.fstat(0).st_mode"))


@pytest.mark.skipif(sys.platform != "linux", reason="it puts Windows's behaviour in the place of Linux's")
def test_memory_is_guarded_behind_a_launcher_and_without_a_figure_for_mapped_files(tmp_path, monkeypatch):
    (launcher := tmp_path / "python").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    whole = psutil.Process.memory_info
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: SimpleNamespace(rss=whole(process).rss))
    np.save(tmp_path / "images.npy", np.ones(2**28, np.uint8))
    with sleeper(tmp_path, monkeypatch, memory=2**28) as machine:
        assert evaluated(machine, "[held := np.load('images.npy', 'r'), held.min(), time.sleep(0.3)][1]") == 1
        with pytest.raises(JobFailed, match="out of memory"):
            evaluated(machine, "len([np.ones(2**29, np.uint8), time.sleep(20)])")


def test_a_dead_pipe_is_a_death_whatever_its_error(tmp_path, monkeypatch):
    with sleeper(tmp_path, monkeypatch) as machine:
        worker = psutil.Process(evaluated(machine, "os.getpid()"))

        def dump(content, pipe):
            worker.kill()
            raise OSError(errno.EINVAL, "Invalid argument")

        with monkeypatch.context() as patch, pytest.raises(Died):
            patch.setattr("archfront.workers.process.pickle.dump", dump)
            evaluated(machine, "1")
        assert evaluated(machine, "1") == 1


def test_of_two_workers_that_make_one_file_the_second_leaves_it_to_the_first(tmp_path, monkeypatch):
    def replace(self, target):
        raise PermissionError("it is mapped")

    (path := tmp_path / "made").write_text("first")
    (partial := tmp_path / "partial").write_text("second")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError):
        publish(partial, tmp_path / "other")
    publish(partial, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["first"]


def test_a_training_s_clock_is_finer_than_windows_s_ticks(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 1.0)
    clock = PausingClock(tmp_path)
    before = clock()
    time.sleep(0.001)
    assert clock() > before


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
