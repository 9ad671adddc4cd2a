"""What differs on Windows, imitated here. `make lint` also checks the types for that platform."""

import asyncio
import io
import json
import ntpath
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from cluster.start import quiet_environment
from dsa.cache import cached_file
from dsa.data.storage import Folder, StorageError
from dsa.data.write import trace_file
from dsa.online.c37118.client import Pdc, follow
from dsa.online.c37118.frames import Kind
from dsa.online.c37118.replay import Server, Stream
from jobs.cli import COMMANDS, main
from jobs.common.progress import progress_bar
from tests.servers import ROOT, tool

DSA = [sys.executable, "-c", "import sys, jobs.cli; sys.exit(jobs.cli.main())"]


def in_cp1252(*arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT)}
    return subprocess.run([*DSA, *map(str, arguments)], env=environment, capture_output=True, encoding="cp1252")


def test_a_tcp_stream_is_read_without_asking_for_its_sender(monkeypatch):
    async def run():
        monkeypatch.setattr(asyncio.get_running_loop(), "sock_recvfrom", None)
        heard = asyncio.Queue()
        receiver = SimpleNamespace(wants_configuration=True, receive=heard.put_nowait, disconnected=pytest.fail)
        async with Server(Stream([1], 60).configuration(), list, 1).listening("127.0.0.1", 0, udp=False) as port:
            tasks = map(asyncio.create_task, (follow(Pdc("127.0.0.1", port), receiver), heard.get()))
            (first,), _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
            return first.result()

    assert asyncio.run(run()).kind == Kind.CONFIGURATION_2


@pytest.mark.parametrize("command", COMMANDS)
def test_help_prints_in_cp1252(command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main([command, "--help"]) == 0
    stdout.flush()
    assert b"--json" in stdout.buffer.getvalue()


def test_results_and_errors_print_in_cp1252(tmp_path):
    (tmp_path / "list.csv").write_text("name,fault_bus,duration_s\nŁódź,7,0.05\n", "utf-8")
    done = in_cp1252("screen", "ieee9", "--contingencies", tmp_path / "list.csv", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert r"\u0141ód\u017a" in done.stdout
    assert "Łódź" in (tmp_path / "out/screen.csv").read_text("utf-8")
    refused = in_cp1252("check", tmp_path / "Łódź.raw")
    assert refused.returncode == 2
    assert r"\u0141ód\u017a.raw" in refused.stderr


def test_the_lines_of_watch_keep_their_names_in_cp1252(released, tmp_path):
    (tmp_path / "cases").mkdir()
    header, first, *_ = (released / "points.csv").read_text("utf-8").splitlines()
    (tmp_path / "cases/Łódź.csv").write_text(f"{header}\n{first}\n", "utf-8")
    options = ["--snapshots", tmp_path / "cases", "--events=1", "--listen=127.0.0.1:0"]
    done = in_cp1252("watch", released / "prefault-model", *options)
    assert done.returncode == 0, done.stderr
    [verdict] = [line for line in map(json.loads, done.stdout.splitlines()) if line["type"] == "verdict"]
    assert "Łódź" in str(verdict)


def test_ray_finds_the_file_that_keeps_it_quiet_by_the_rules_of_windows(monkeypatch):
    with quiet_environment() as quiet:
        for name, value in quiet.items():
            monkeypatch.setenv(name, value)
        assert Path(ntpath.expanduser("~/ray_bootstrap_config.yaml")).is_file()


def test_the_loopback_interface_is_found_by_its_address(monkeypatch):
    held = {"Ethernet": "192.0.2.1", "Loopback Pseudo-Interface 1": "127.0.0.1"}
    interfaces = {name: [SimpleNamespace(family=socket.AF_INET, address=address)] for name, address in held.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    with quiet_environment() as quiet:
        assert quiet["GLOO_SOCKET_IFNAME"] == "Loopback Pseudo-Interface 1"


def test_make_finds_the_scripts_folder():
    command = [tool("make"), "--dry-run", "--always-make", "OS=Windows_NT", "run", "test", "lint", "lock"]
    planned = subprocess.check_output(command, cwd=ROOT, text=True)
    assert ".venv/Scripts/dsa" in planned
    assert ".venv/bin" not in planned


def test_a_read_only_cache_needs_no_user_id(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DSA_CACHE", str(tmp_path / "file"))
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.delattr(os, "getuid")
        assert cached_file("kernels", "a", lambda: b"made") == b"made"


@pytest.fixture
def held_open(monkeypatch):
    """Append to it: each entry makes one rename fail, as it does while another program has the file open."""
    refusals, replace = [], Path.replace

    def unless_held(source, target):
        if refusals:
            raise PermissionError(13, refusals.pop())
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unless_held)
    monkeypatch.setattr("dsa.data.storage.RENAME_PAUSES_S", (0, 0))
    return refusals


def test_a_write_outlasts_a_brief_reader_and_reports_a_lasting_one(tmp_path, held_open):
    folder = Folder(tmp_path)
    held_open += ["Access is denied"] * 2
    folder.write("model.json", b"first")
    held_open += ["Access is denied"] * 3
    with pytest.raises(StorageError, match=r"model\.json: Access is denied"):
        folder.write("model.json", b"second")
    assert (folder.names(), folder.read("model.json")) == (["model.json"], b"first")


def test_a_result_that_has_not_changed_is_not_replaced(tmp_path):
    Folder(tmp_path).write_unless_edited("screen.csv", b"same")
    with (tmp_path / "screen.csv").open("rb") as shown:
        assert Folder(tmp_path).write_unless_edited("screen.csv", b"same") == "screen.csv"
        assert os.path.samestat(os.fstat(shown.fileno()), (tmp_path / "screen.csv").stat())


def test_traces_have_names_that_windows_allows():
    names = {"AUX": "%41UX", "com1.a": "%63om1.a", "auxiliary": "auxiliary", '1:2*?"\\': "1%3A2%2A%3F%22%5C"}
    assert {name: trace_file(name).removesuffix(".csv") for name in names} == names


def test_wildcards_that_the_shell_left_are_expanded(dsa, released):
    assert dsa(f"import-records {released}/[bl][ro]*.csv --labels {released}/labels.csv --out new")["cases"] == 2
    assert "*.cfg" in dsa("import-records *.cfg", refused=True)


def test_progress_survives_a_coarse_clock(monkeypatch, capsys):
    monkeypatch.setattr(time, "monotonic", lambda: 1.0)
    with progress_bar("Simulating") as on_progress:
        on_progress(0, 2)
        on_progress(2, 2)
    assert "2/2 cases" in capsys.readouterr().err
