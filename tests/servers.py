"""Real servers for tests and benchmarks. Each listens on loopback only and contacts nothing."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pyarrow.fs
import pytest

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def tool(name):
    """A program of the system's, or one from `.ci/install-tools`."""
    path = shutil.which(name, path=ROOT / ".tools" / "bin") or shutil.which(name)
    return path or pytest.skip(f"no {name}: run .ci/install-tools")


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition, seconds=600, pause_s=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {condition}"
        time.sleep(pause_s)
    return value


class Server:
    """A process, and all that it starts."""

    def __init__(self, command, log, **options):
        self.log = Path(log)
        with self.log.open("w") as output:
            self.process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, **options)

    def wait_for(self, condition, pause_s=0.2):
        wait_until(lambda: self.process.poll() is not None or condition(), pause_s=pause_s)
        assert self.process.poll() is None, self.log.read_text()

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def kill(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class S3:
    """SeaweedFS, with one bucket."""

    url = "s3://results"

    def __init__(self, folder):
        self._folder = Path(folder)
        self._ports = free_ports(8)
        self._key = secrets.token_hex()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports[0]}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": self._key,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        credentials = [{"accessKey": "tests", "secretKey": self._key}]
        users = self._folder / "users.json"
        users.write_text(
            json.dumps({"identities": [{"name": "tests", "credentials": credentials, "actions": ["Admin"]}]})
        )
        flags = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        command = [tool("weed"), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += [
            "-master.peers=none",
            "-master.electionTimeout=1s",
            "-master.volumeSizeLimitMB=1000",
            "-volume.max=40",
            f"-dir={self._folder}",
        ]
        command += ["-s3", f"-s3.config={users}", "-s3.port.iceberg=0"]
        command += [f"-{part}.localSocket={self._folder}/{part}.sock" for part in ("s3", "filer")]
        command += [f"{flag}={port}" for flag, port in zip(flags, self._ports, strict=True)]
        self.server = Server(command, self._folder / "log", cwd=self._folder)
        self.server.wait_for(self._make_bucket)

    def _make_bucket(self):
        with suppress(OSError):
            endpoint = self.environment["AWS_ENDPOINT_URL"]
            client = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
            client.create_dir("results")
            with client.open_output_stream("results/ready") as stream:
                stream.write(b"ready")
            return True


@contextmanager
def s3_server():
    with tempfile.TemporaryDirectory(prefix="s3-") as folder:
        s3 = S3(folder)
        tool("weed")
        with patch.dict(os.environ, s3.environment):
            try:
                s3.start()
                yield s3
            finally:
                s3.server.kill()


class RayCluster:
    """A `ray start` head with no CPUs to offer, as in k8s/, and worker nodes that each have their own folder."""

    def __init__(self, folder, environment):
        self.folder, self.environment, self.nodes = Path(folder), environment, []
        port, dashboard, self.metrics_port, agent, client, agent_grpc, runtime_env = free_ports(7)
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        command = [BIN / "ray", "start", "--head", "--block", "--num-cpus=0", "--node-ip-address=127.0.0.1"]
        command += [f"--port={port}", f"--dashboard-port={dashboard}", f"--dashboard-agent-listen-port={agent}"]
        command += [f"--metrics-export-port={self.metrics_port}", f"--ray-client-server-port={client}"]
        command += [f"--dashboard-agent-grpc-port={agent_grpc}", f"--runtime-env-agent-port={runtime_env}"]
        command += ["--min-worker-port=0", "--max-worker-port=0", f"--temp-dir={folder}", "--disable-usage-stats"]
        self.head = self._start([*command, "--object-store-memory=200000000"])

    def add_node(self):
        self.nodes.append(self._start([sys.executable, ROOT / "tests" / "ray_node.py", self.address, *free_ports(4)]))
        return self.nodes[-1]

    def kill_node(self, node):
        self.nodes.remove(node)
        node.kill()

    def replace_failed_nodes(self):
        """Another process may take a port between its choice and the node's start."""
        for node in [node for node in self.nodes if node.process.poll() is not None]:
            self.kill_node(node)
            self.add_node()

    def wait_for_nodes(self):
        def started():
            self.replace_failed_nodes()
            return all("Ray runtime started" in node.log.read_text() for node in (self.head, *self.nodes))

        self.head.wait_for(started)

    def actors(self, *nodes):
        """The processes of the simulation actors."""
        found = []
        for process in (process for node in nodes or self.nodes for process in node.family()):
            with suppress(psutil.Error):
                if " ".join(process.cmdline()).startswith("ray::SimulationActor"):
                    found.append(process)
        return found

    def submit(self, *arguments):
        """`ray job submit`, from the checkout."""
        environment = self.environment | {"RAY_API_SERVER_ADDRESS": self.dashboard}
        command = [BIN / "ray", "job", "submit", *map(str, arguments)]
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)

    def _start(self, command):
        place = Path(tempfile.mkdtemp(dir=self.folder))
        (place / "jobs").symlink_to(ROOT / "jobs")  # as in the image
        return Server(command, place / "log", env=self.environment, cwd=place)


@contextmanager
def ray_cluster(workers=2, **variables):
    """A head and `workers` one-CPU nodes. This process may join it with `ray_session(cluster.address)`."""
    from ray._private import ray_constants

    from cluster.start import quiet_environment

    ray_constants.ENABLE_RAY_CLUSTER = False
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    from dsa.settings import cache_folder

    own = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    own["DSA_CACHE"] = str(cache_folder(""))  # which would otherwise move with HOME
    with quiet_environment() as quiet, tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder:
        cluster = RayCluster(folder, os.environ | quiet | own | variables)
        try:
            cluster.wait_for_nodes()
            for _ in range(workers):
                cluster.add_node()
            cluster.wait_for_nodes()
            yield cluster
        finally:
            for node in (*cluster.nodes, cluster.head):
                node.kill()
