import itertools

import numpy as np
import psutil
import pytest

import fastpost as fp
from fastpost.sampling import blocks
from tests.examples.sequence import EXAMPLES

distributed = pytest.importorskip("distributed")


def test_a_dask_cluster_gives_the_same_draws_though_a_worker_is_killed(tmp_path, monkeypatch):
    alone = fp.sample(EXAMPLES[0], 400, chains=2)
    monkeypatch.setattr(blocks, "PIECE_VALUES", 5000)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        victim = psutil.Process(next(iter(cluster.workers.values())).pid)
        executor, count = client.get_executor(), itertools.count()
        submit = executor.submit

        def submit_and_kill_once(task):
            if next(count) == 20:
                victim.kill()
            return submit(task)

        monkeypatch.setattr(executor, "submit", submit_and_kill_once)
        spread = fp.sample(EXAMPLES[0], 400, chains=2, executor=executor, out=tmp_path / "run.h5")
    np.testing.assert_array_equal(spread["f"], alone["f"])
    assert next(count) > 30
