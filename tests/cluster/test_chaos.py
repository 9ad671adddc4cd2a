from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from jobs.cli import main
from tests.cluster.chaos import ARGUMENTS, VICTIMS, disturbed_run, same_shards, shard_names
from tests.data.recipes import small_recipe


def test_killing_an_actor_a_node_and_the_driver_changes_nothing(cluster, s3, tmp_path):
    assert main(["simulate", *ARGUMENTS, "--out", str(tmp_path)]) == 0
    calm, out = Folder(tmp_path), Folder(s3.url) / "chaos"
    kills = disturbed_run(cluster, out, len(shard_names(calm)), seed=1, victims=VICTIMS)
    assert set(kills) == set(VICTIMS)
    assert same_shards(out, calm)


def test_ten_writers_lose_and_double_no_row(s3):
    class TenWriters:
        cpu_s = 0.0

        def run(self, recipe, case_ids, then):
            def write(part):
                return list(LocalPool().run(recipe, part, then))

            with ThreadPoolExecutor(10) as threads:
                yield from chain.from_iterable(threads.map(write, np.split(case_ids, 10)))

    folder = Folder(s3.url) / "ten-writers"
    write_dataset(TenWriters(), folder, small_recipe(), 1000)
    assert Dataset(folder).rows().case_id.tolist() == list(range(1000))
