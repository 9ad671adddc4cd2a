import os
import re
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import pytest
import ray

from cluster import pool as pools
from cluster.pool import SimulationPool
from cluster.start import ray_session
from dsa.data.simulate import LocalPool, Simulator
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from tests.cluster.chaos import same_shards
from tests.data.recipes import SmallShards, small_recipe
from tests.servers import wait_until


@pytest.fixture(scope="module")
def pool(cluster):
    with ray_session(cluster.address), SimulationPool() as pool:
        yield pool


def test_actors_write_the_same_bytes_as_one_process(pool, s3, tmp_path):
    remote, local = Folder(s3.url) / "actors", Folder(tmp_path)
    written = write_dataset(pool, remote, small_recipe(), 130)
    assert written.statuses == write_dataset(LocalPool(), local, small_recipe(), 130).statuses
    assert same_shards(remote, local)
    assert written.cpu_s > 0


def test_bad_input_in_an_actor_stays_bad_input(pool):
    def refuse(_):
        raise InputError("bus 99 is unknown")

    with pytest.raises(InputError, match=r"^bus 99 is unknown$"):
        list(pool.run(small_recipe(), np.arange(1), refuse))


def test_a_node_with_other_code_is_refused(pool, monkeypatch):
    pool.release()
    monkeypatch.setattr(pools, "code_digest", lambda: "newer")
    with pytest.raises(InputError, match="another version of gridsa"):
        list(pool.run(small_recipe(), np.arange(1), bool))
    pool.release()


def once(marker, action, shard):
    if 20 in shard.rows.case_id.to_numpy() and not marker.exists():
        marker.touch()
        action()
    return shard.rows.case_id.tolist()


def test_an_actor_that_exits_in_mid_batch_loses_nothing(pool, tmp_path):
    before = pool.retries
    batches = pool.run(small_recipe(), np.arange(100), partial(once, tmp_path / "exited", partial(os._exit, 1)))
    assert sorted(case_id for batch in batches for case_id in batch) == list(range(100))
    assert pool.retries == before + 1


def test_a_hung_actor_is_replaced(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "PATIENCE_S", 10)
    batches = pool.run(small_recipe(), np.arange(60), partial(once, tmp_path / "hung", partial(time.sleep, 3600)))
    assert sorted(case_id for batch in batches for case_id in batch) == list(range(60))
    assert (tmp_path / "hung").exists()


class Crashing(Simulator):
    """Case 2 ends the process, as a fault in native code would."""

    def run(self, recipe, case_ids, fatal):
        if 2 in case_ids and 2 not in fatal:
            os._exit(1)
        return super().run(recipe, case_ids, fatal)


def test_a_case_that_keeps_killing_its_worker_is_failed_and_counted(pool, cluster, tmp_path):
    pool.release()
    with SimulationPool(1, Crashing) as crashing:
        write_dataset(crashing, Folder(tmp_path), small_recipe(), 3)
    frame = pd.read_parquet(tmp_path)
    assert (frame.status == "failed").tolist() == [False, False, True]
    assert "worker died" in frame.reason[2]

    def metrics():
        token = {"Authorization": f"Bearer {cluster.environment['RAY_AUTH_TOKEN']}"}
        with urlopen(Request(f"http://127.0.0.1:{cluster.metrics_port}/metrics", headers=token)) as page:
            found = re.findall(r"^ray_dsa_(\w+)_total\{.*\} (\S+)$", page.read().decode(), re.MULTILINE)
        return {name: float(value) for name, value in found}

    wait_until(lambda: metrics().get("failures") == 1, pause_s=1)
    assert metrics()["retries"] >= 5
    assert metrics()["cases"] >= 3


def test_a_path_that_the_nodes_do_not_share_is_refused(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    private = Folder("/proc/self/cwd/out")  # each node runs in a folder of its own
    with pytest.raises(InputError, match="not shared with the node"), ray_session(out=private):
        pass
    with pytest.raises(InputError, match="not shared with the node"):  # as for a node that joins later
        write_dataset(pool, private, small_recipe(), 1)
    with ray_session(out=Folder(tmp_path / "shared")):
        assert not list(Path(tmp_path / "shared").iterdir())


class Costly(SmallShards):
    case_cost_s = 1.0


def test_the_pool_asks_for_nodes_uses_them_and_gives_them_back(pool, cluster):
    def demand():
        usage = ray._private.state.state._connect_and_get_accessor().get_all_resource_usage()
        batch = ray.core.generated.gcs_pb2.ResourceUsageBatchData.FromString(usage)
        return sum(
            d.num_ready_requests_queued + d.num_infeasible_requests_queued
            for d in batch.resource_load_by_shape.resource_demands
        )

    def node(_):
        time.sleep(0.3)
        return ray.get_runtime_context().get_node_id()

    used = set()
    with closing(pool.run(small_recipe(kind=Costly), np.arange(20_000), node)) as batches:
        wait_until(lambda: next(batches) and demand())
        extra = cluster.add_node()
        wait_until(lambda: used.add(next(batches)) or len(used) == 3)
        cluster.kill_node(extra)
        # Until Ray notices the loss, the pool rightly keeps an actor starting for that node.
        wait_until(lambda: next(batches) and ray.cluster_resources()["CPU"] == 2)
    wait_until(lambda: not demand())
    pool.release()
    wait_until(lambda: ray.available_resources().get("CPU") == 2 and not cluster.actors())
