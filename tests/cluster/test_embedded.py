"""Embedded Ray, in a process whose environment does nothing to quieten it."""

import json
import os
import re
import subprocess
import sys

from tests.servers import tool

JOB = """
import json, os, psutil, ray
import numpy as np
from cluster.pool import SimulationPool
from cluster.start import ray_session
from dsa.data.simulate import Recipe
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study

def homes(_):
    return [os.environ["HOME"], os.environ["USERPROFILE"]]

with ray_session(workers=1), SimulationPool() as pool:
    [home] = pool.run(Recipe(Study([read_bundled("ieee9")]), 0), np.arange(2), homes)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
print(json.dumps([home, os.environ["HOME"], sorted(listening)]))
"""
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_embedded_ray_stays_on_loopback(tmp_path):
    from dsa.settings import cache_folder

    home, log = tmp_path / "home", tmp_path / "calls"
    home.mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "DSA_CACHE": str(cache_folder(""))}
    # Every address that any of its processes names to the kernel.
    strace = [tool("strace"), "--seccomp-bpf", "-f", "-qq", "-s", "0", "-o", log, "-e", "trace=connect,sendto,sendmmsg"]
    done = subprocess.run([*strace, sys.executable, "-c", JOB], env=environment, stdout=subprocess.PIPE, check=True)
    worker_homes, driver_home, listening = json.loads(done.stdout.splitlines()[-1])
    contacted = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', log.read_text()))
    assert contacted
    assert contacted <= LOOPBACK
    assert "htons(53)" not in log.read_text()
    assert listening
    assert set(listening) <= LOOPBACK
    assert [*worker_homes, driver_home] == [str(home)] * 3
    assert not (home / "ray_bootstrap_config.yaml").exists()
