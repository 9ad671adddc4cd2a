import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from jobs.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are loaded, so a test would depend on those before it.
providers._get_local_constants = providers.Constants


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A test skips for want of a tool or of ../shared. In CI that is a failure, or it could go unrun for good."""
    report = yield
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing. {report.longrepr[-1]}"
    return report


pytest_make_collect_report = pytest_runtest_makereport  # for a module that skips itself


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, each folder's tests stay in one process, since they share costly fixtures."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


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
def released(tmp_path):
    """Datasets, a bank, models, results and scores of release 0.1.0, in the folder where `dsa` runs."""
    shutil.unpack_archive(Path(__file__).parent / "released" / "0.1.0.tar.xz", tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def dsa(tmp_path, monkeypatch, capsys):
    """Runs a command, and gives its JSON. With `refused`, it must exit with 2, and gives the message."""
    monkeypatch.chdir(tmp_path)

    def run(line, refused=False):
        status, printed = main([*line.split(), "--json"]), capsys.readouterr()
        assert status == 2 * refused, printed.err
        return printed.err if refused else json.loads(printed.out)

    return run
