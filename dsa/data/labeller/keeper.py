"""Runs one call from a process of its own, so that the call ends and frees its licence however its worker dies.

That process is this file, as a script. Its order is a line of JSON on stdin, which the worker then holds open.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import BaseFileLock, FileLock, Timeout

POLL_S = 0.05
# Ray kills the children of a worker that it ends, so the keeper is a grandchild, whose parent leaves at once.
DETACH = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=0, stdout=1, start_new_session=True)"


class Order(NamedTuple):
    command: list[str]
    log: str
    timeout_s: float  # from when it has a licence
    running: str  # a lock, held until nothing more can be written to the call's folder
    licences: list[str]  # locks, of which it needs one


class Ending(NamedTuple):
    cause: str  # how it went wrong; empty if it did not
    started: bool = True


def run_call(order: Order) -> Ending:
    """Wait for a licence, and then for the call."""
    keeper = [sys.executable, "-S", "-c", DETACH, sys.executable, "-P", __file__]
    with subprocess.Popen(keeper, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        print(json.dumps(order), file=process.stdin, flush=True)
        said = [json.loads(line) for line in process.stdout]  # the command's process id, and then its ending
    if said and isinstance(said[-1], list):
        return Ending(*said[-1])
    for pid in said:
        _end_tree(pid)
    return Ending("lost the process that watched it")


def _keep(order: Order, abandoned: threading.Event) -> Ending:
    with FileLock(order.running):
        while not abandoned.is_set():
            if licence := _free(order.licences):
                try:
                    return _watch(order, abandoned)
                finally:
                    licence.release()
            abandoned.wait(POLL_S)
    return Ending("was abandoned")


def _free(locks: list[str]) -> BaseFileLock | None:
    for lock in map(FileLock, locks):
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return lock
    return None


def _watch(order: Order, abandoned: threading.Event) -> Ending:
    with Path(order.log).open("ab") as log:
        try:
            process = subprocess.Popen(
                order.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        except OSError as error:
            return Ending(f"cannot be started: {error.strerror}", started=False)
    deadline_s = time.monotonic() + order.timeout_s
    try:
        _say(process.pid)
        while time.monotonic() < deadline_s and not abandoned.is_set():
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(POLL_S)
                return Ending(f"was killed by signal {-code}" if code < 0 else f"exited with {code}" if code else "")
        return Ending(f"took longer than {order.timeout_s:g} s")
    finally:
        _end_tree(process.pid)
        process.wait()


def _end_tree(pid: int) -> None:
    """Its descendants, and those of its process group that have lost their parent."""
    tree = []
    with suppress(psutil.Error):
        tree = [root := psutil.Process(pid), *root.children(recursive=True)]
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    for process in tree:
        with suppress(psutil.Error):
            process.kill()


def _say(value: object) -> None:
    with suppress(OSError):  # the worker may be gone
        os.write(sys.stdout.fileno(), f"{json.dumps(value)}\n".encode())


def _main() -> None:
    def wait_for_worker() -> None:
        os.read(sys.stdin.fileno(), 1)
        abandoned.set()

    order, abandoned = Order(*json.loads(sys.stdin.readline())), threading.Event()
    threading.Thread(target=wait_for_worker, daemon=True).start()
    _say(_keep(order, abandoned))


if __name__ == "__main__":
    _main()
