"""The one place where Ray starts."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import ray
from ray._private import ray_constants

from cluster.reach import require_shared
from cluster.signals import signals_restored
from dsa.data.storage import Folder
from dsa.errors import InputError

# Without these, Ray's libraries report usage, query Prometheus, or re-run uv in each worker.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
HOMES = ("HOME", "USERPROFILE")  # Windows reads only the second


@contextmanager
def ray_session(address: str | None = None, workers: int | None = None, out: Folder | None = None) -> Iterator[None]:
    """Join the cluster at `address` or `RAY_ADDRESS`, or else run a private Ray with `workers` CPUs.

    The private one listens on loopback only and contacts nothing. A session that is already open is left as it is.
    A job passes its `out`, which is refused unless every node can reach it.
    """
    with ExitStack() as session:
        if not ray.is_initialized():
            address = address or os.environ.get("RAY_ADDRESS")
            ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False  # Ray read its variable on import
            ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True  # which answers SIGTERM with a native stack dump
            session.enter_context(_environment(QUIET))
            with signals_restored():
                session.enter_context(_joined(address) if address else _embedded(workers))
            session.callback(ray.shutdown)
        if out is not None:
            require_shared(out)
        yield


@contextmanager
def quiet_environment() -> Iterator[dict[str, str]]:
    """The variables under which Ray's own processes stay on this machine."""
    with tempfile.TemporaryDirectory(prefix="gridsa-ray-") as home:
        # No setting stops Ray asking cloud metadata addresses who hosts it. Finding this file does.
        Path(home, "ray_bootstrap_config.yaml").write_bytes(b"{}")
        yield QUIET | _loopback_only() | dict.fromkeys(HOMES, home)


def _loopback_only() -> dict[str, str]:
    """Each system has its own name for the interface."""
    names = (name for name, held in psutil.net_if_addrs().items() if any(a.address == "127.0.0.1" for a in held))
    return {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "GLOO_SOCKET_IFNAME": next(names)}


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(f"address {address}: give the head's HOST:PORT, or send the job with `ray job submit`")
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    yield


@contextmanager
def _embedded(workers: int | None) -> Iterator[None]:
    ray_constants.ENABLE_RAY_CLUSTER = False  # Ray read its variable on import
    # Ray keeps the first token that a process uses, and workers cannot see a token file in the private HOME.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    for_workers = {"env_vars": dict.fromkeys(HOMES, str(Path.home()))}
    with quiet_environment() as quiet, _environment(_loopback_only()):
        with _environment(quiet):
            ray.init(
                "local",
                num_cpus=workers,
                include_dashboard=False,
                log_to_driver=False,  # with no dashboard, Ray Train warns every second. Errors come as exceptions
                logging_level=logging.ERROR,
                runtime_env=for_workers,
                # Workers started ahead would have the private HOME, and never be used.
                _system_config={"enable_worker_prestart": False, "prestart_worker_first_driver": False},
            )
        yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
