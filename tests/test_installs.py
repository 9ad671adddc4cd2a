"""A wheel, and an install from a git URL, are whole and run the main job away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.servers import ROOT, tool

PACKAGES = ("cluster", "dsa", "jobs")
SMALL = "--budget 20 --candidates 20 --test-cases 32 --calibration-cases 32 --shortlist 1 --folds 2 --workers 1"

pytestmark = pytest.mark.installs


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package_files(folder):
    return {str(path.relative_to(folder)) for name in PACKAGES for path in (folder / name).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, committed or not."""
    folder, git = tmp_path_factory.mktemp("repository"), tool("git")
    for name in run(git, "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run(git, "init", cwd=folder)
    run(git, "add", ".", cwd=folder)
    run(git, "-c", "user.name=tests", "-c", "user.email=tests@example.com", "commit", "-m", "Copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Its scripts and its packages. It borrows the dependencies by a path, which leaves an editable gridsa out."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"), "utf-8")
    return Path(paths["scripts"]), Path(paths["purelib"])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs(source, repository, environment, released, monkeypatch):
    scripts, packages = environment
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(packages.parent / "numba"))  # so that only the first compiles
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", released / "dist", repository, cwd=released)
    [wanted] = released.glob("dist/*.whl") if source == "wheel" else [f"git+{repository.as_uri()}"]
    for name in PACKAGES:
        shutil.rmtree(packages / name, ignore_errors=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    run(
        scripts / "python", "-m", "pip", "install", *offline, "--ignore-installed", "--no-compile", wanted, cwd=released
    )
    assert package_files(packages) == package_files(repository)  # templates and bundled grids too

    printed = run(
        scripts / "dsa", *f"transfer ieee9 --mix standard --bank bank {SMALL} --out new --json".split(), cwd=released
    )
    assert json.loads(printed)["labels"] == 20
    assert "Stability model of ieee9" in (released / "new/report.html").read_text("utf-8")
