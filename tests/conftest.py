import json
from pathlib import Path

import pytest
from hypothesis import settings

from jobs.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Published cases and traces. They are other people's work, so they live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder


@pytest.fixture(scope="session")
def s3():
    """A real S3 server, named in the environment. Write under `s3.url`."""
    from tests.servers import s3_server

    with s3_server() as server:
        yield server


@pytest.fixture
def dsa(tmp_path, monkeypatch, capsys):
    """Runs a command, and gives its JSON. With `refused`, it must exit with 2, and gives the message."""
    monkeypatch.chdir(tmp_path)

    def run(line, refused=False):
        status, printed = main([*line.split(), "--json"]), capsys.readouterr()
        assert status == 2 * refused, printed.err
        return printed.err if refused else json.loads(printed.out)

    return run
