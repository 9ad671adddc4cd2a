import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest

from dsa.data import claim as claims
from dsa.data.claim import claim, read_manifest
from dsa.data.storage import Folder, StorageError, default_storage
from dsa.errors import InputError


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return Folder(
        tmp_path / "out" if request.param == "local" else f"{request.getfixturevalue('s3').url}/{tmp_path.name}"
    )


def test_files_round_trip(folder):
    assert folder.names() == []
    folder.write("a b/c.gz", b"one")
    folder.write("a b/c.gz", b"two")
    folder.write_json("d.json", {"x": 1})
    copy = pickle.loads(pickle.dumps(folder))
    assert (copy / "a b").read("c.gz") == b"two"
    assert copy.read_json("d.json") == {"x": 1}
    assert copy.names() == ["a b", "d.json"]
    folder.delete("d.json")
    folder.delete("d.json")
    assert not folder.exists("d.json")
    with pytest.raises(InputError, match=r"d\.json: no such file"):
        folder.read("d.json")


def test_same_settings_resume_and_others_are_refused(folder):
    with claim(folder, "model", 2, {"seed": 1, "range": (0, 1)}, note="first"):
        folder.write("weights", b"kept")
    with claim(folder, "model", 2, {"seed": 1, "range": (0, 1)}, note="second") as manifest:
        assert manifest["note"] == "first"
    refusals = {
        "seed was 1, now 2": ("model", 2, {"seed": 2, "range": (0, 1)}),
        "holds a model, not a bank": ("bank", 1, {}),
        "of format 2, and this gridsa reads up to 1": ("model", 1, {}),
    }
    for message, arguments in refusals.items():
        with pytest.raises(InputError, match=message), claim(folder, *arguments):
            pass
    assert folder.names() == ["_manifest.json", "weights"]
    assert read_manifest(folder, "model", 2)["versions"]["andes"] == "2.0.0"


def test_a_folder_of_other_files_is_left_alone(folder):
    folder.write("thesis.txt", b"years of work")
    with pytest.raises(InputError, match=r"thesis\.txt"), claim(folder, "model", 1, {}):
        pass
    assert folder.names() == ["thesis.txt"]


def test_one_of_many_simultaneous_jobs_gets_the_folder(folder):
    refused, start = [], threading.Barrier(4)

    def job(seed):
        start.wait()
        try:
            with claim(folder, "model", 1, {"seed": seed % 2}):
                deadline = time.monotonic() + 20
                while len(refused) < 3 and time.monotonic() < deadline:
                    time.sleep(0.05)
                return seed
        except InputError:
            refused.append(seed)

    with ThreadPoolExecutor(4) as threads:
        [winner] = [seed for seed in threads.map(job, range(4)) if seed is not None]
    assert read_manifest(folder, "model", 1)["settings"] == {"seed": winner % 2}


def test_a_killed_job_does_not_keep_the_folder(folder, monkeypatch):
    monkeypatch.setattr(claims, "LEASE_S", 0.5)
    folder.write("_lease-of-a-killed-job", b"")
    with claim(folder, "model", 1, {}):
        pass
    assert folder.names() == ["_manifest.json"]


def test_a_full_disk_harms_nothing(tmp_path):
    folder = Folder(tmp_path)
    folder.write("a", b"whole")

    def run_out(file):
        file.write(b"ne")
        with pa.OSFile("/dev/full", "wb") as full:
            full.write(b"wer")

    with pytest.raises(StorageError, match=f"{tmp_path}/a: .*No space left"):
        folder.write_with("a", run_out)
    assert (folder.names(), folder.read("a")) == (["a"], b"whole")


def test_unusable_locations_are_bad_input(tmp_path, s3):
    (tmp_path / "file").touch()
    for location in ("gs://bucket/x", "s3://", tmp_path / "file"):
        with pytest.raises(InputError), claim(Folder(location), "model", 1, {}):
            pass


def test_writes_outlast_a_brief_outage(s3):
    folder = Folder(s3.url) / "outage"
    folder.write("before", b"1")
    s3.server.kill()
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(folder.write, "during", b"2" * 12_000_000)
        time.sleep(3)
        assert not writing.done()
        s3.start()
        writing.result()
    assert (folder.read("before"), len(folder.read("during"))) == (b"1", 12_000_000)


@pytest.mark.parametrize(("status", "code", "tries"), [(400, "ExpiredToken", 1), (503, "SlowDown", 3)])
def test_an_expired_token_is_not_retried_and_a_busy_store_is(monkeypatch, status, code, tries):
    requests = []

    class Store(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setattr("dsa.data.storage.S3_RETRIES", 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server, ThreadPoolExecutor(1) as thread:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            monkeypatch.setenv(name, "tests")
        thread.submit(server.serve_forever)
        try:
            with pytest.raises(InputError, match=code), claim(Folder("s3://results/x"), "model", 1, {}):
                pass
        finally:
            server.shutdown()
    assert len(requests) == tries


def test_default_storage_follows_the_environment(monkeypatch):
    monkeypatch.setenv("DSA_STORAGE", "s3://bucket/team/")
    assert str(default_storage() / "bank") == "s3://bucket/team/bank"


def test_once_makes_a_result_only_if_none_is_stored(tmp_path):
    folder = Folder(tmp_path)
    assert folder.once("steps/a.json", lambda: {"sizes": (1, 2)}) == {"sizes": [1, 2]}
    assert folder.once("steps/a.json", lambda: pytest.fail("made twice")) == {"sizes": [1, 2]}
