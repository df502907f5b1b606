import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster

from headstart import HeadstartError, MultiTaskFQI
from headstart.approximators.kernel_ridge import KernelRidge
from headstart.cluster import run_jobs, scheduler
from headstart.envs.chain_walk import ChainWalk
from headstart.envs.collect import collect
from headstart.transfer.fleets.separately import EachTask

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_port": 0,
    "threads_per_worker": 1,
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, processes=True, **LOOPBACK) as cluster:
        yield cluster


def test_a_fleet_fit_on_a_cluster_equals_the_local_one(cluster):
    tasks = {str(i): collect(ChainWalk(20, [i + 1]), 80, seed=i) for i in range(4)}
    model = MultiTaskFQI(0.8, method=EachTask("pool"), regressor=KernelRidge(), random_state=0)
    states, task = np.arange(1, 21), np.arange(20) % 4
    local = model.fit(tasks).q_values(states, task)
    with scheduler(cluster.scheduler_address):
        remote = model.fit(tasks).q_values(states, task)
    assert (remote == local).all()
    assert cluster.scheduler.n_tasks >= len(tasks)


def test_work_and_data_reach_each_worker_once_and_outlive_a_stopped_worker(cluster, tmp_path):
    def arrive(number):
        with (tmp_path / "arrivals").open("a") as file:
            file.write(f"{os.getpid()}\n")
        return number

    class Counted:
        def __reduce__(self):
            return arrive, (7,)

    def work(more, entries):
        (tmp_path / f"busy-{os.getpid()}").touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return more + sum(entries.values()), os.getpid()

    def run():
        data = {"seven": Counted(), **{str(i): i for i in range(12)}}
        with scheduler(cluster.scheduler_address):
            jobs = [["seven", str(i)] for i in range(12)]
            return run_jobs(partial(work, Counted()), jobs, data, -1, "Adding")

    with ThreadPoolExecutor(1) as background:
        running = background.submit(run)
        try:
            deadline = time.monotonic() + 60
            while len(list(tmp_path.glob("busy-*"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            nanny = cluster.workers[0]
            stopped = nanny.pid
            assert (tmp_path / f"busy-{stopped}").exists()
            cluster.sync(nanny.close, timeout=0.5)
        finally:
            (tmp_path / "go").touch()
        sums, workers = zip(*running.result(60), strict=True)

    assert sums == tuple(range(14, 26))
    assert not {stopped, os.getpid()} & set(workers)
    arrivals = map(int, (tmp_path / "arrivals").read_text().split())
    assert sorted(pid for pid in arrivals if pid != os.getpid()) == sorted(
        [*{stopped, *workers}] * 2
    )
    with Client(cluster) as client:
        held = client.run(lambda: len(__import__("headstart.cluster").cluster._held))
    assert set(held.values()) == {0}


def test_a_cluster_without_workers_is_explained():
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(HeadstartError, match="has no workers"),
        scheduler(empty.scheduler_address, timeout=1),
    ):
        pass


def test_a_scheduler_that_does_not_answer_is_explained():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(HeadstartError, match="Cannot reach"), scheduler(address, timeout=0.3):
            pass
