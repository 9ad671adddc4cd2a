"""`dsa simulate` on a cluster whose actors, nodes and driver are killed at seeded moments."""

import random
import sys
from collections import Counter
from contextlib import suppress
from functools import partial

import psutil

from dsa.data.storage import Folder
from tests.servers import ROOT, Server, wait_until

ARGUMENTS = ["ieee9", "--cases", "24000", "--duration", "2.5", "--window", "0.05"]
VICTIMS = ("actor", "node", "driver")


def shard_names(folder):
    return [name for name in folder.names() if name.startswith("part-")]


def same_shards(one, other):
    """Byte for byte."""
    names = shard_names(one)
    return bool(names) and names == shard_names(other) and all(one.read(name) == other.read(name) for name in names)


def disturbed_run(cluster, out: Folder, shards, seed, victims=None):
    """Run until done, and count the kills that fell while work remained. `shards` is how many the job writes."""
    rng, kills = random.Random(seed), Counter()
    victims = victims or rng.choices(VICTIMS, k=3)
    command = [sys.executable, ROOT / "jobs" / "simulate.py", *ARGUMENTS, "--out", out, "--address", cluster.address]

    def start():
        return Server(command, cluster.folder / "driver.log", env=cluster.environment)

    def ended_or_at(driver, moment):
        cluster.replace_failed_nodes()
        return driver.process.poll() is not None or (len(shard_names(out)) >= moment and cluster.actors())

    driver = start()
    try:
        for victim, moment in zip(victims, sorted(rng.sample(range(1, shards - 3), len(victims))), strict=True):
            wait_until(partial(ended_or_at, driver, moment), pause_s=0.1)
            if len(shard_names(out)) == shards or driver.process.poll() is not None:
                break
            if victim == "driver":
                driver.kill()
                driver = start()
            elif victim == "node":
                cluster.kill_node(rng.choice([node for node in cluster.nodes if cluster.actors(node)] or cluster.nodes))
                cluster.add_node()
            else:
                with suppress(psutil.NoSuchProcess, IndexError):
                    rng.choice(cluster.actors()).kill()
            kills[victim] += 1
        cluster.wait_for_nodes()
        assert driver.process.wait(600) == 0, driver.log.read_text()
    finally:
        driver.kill()
    return kills
