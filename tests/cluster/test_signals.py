"""Commands in processes of their own, stopped as users and schedulers stop them."""

import json
import signal
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from dsa.data.dataset import UNFINISHED
from dsa.workflows.tune import CHECKS
from jobs.cli import main
from tests.servers import Server

# A shell makes its background jobs, and so perhaps these tests, ignore Ctrl-C.
SCRIPT = """
import signal, sys
from jobs.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""
DSA = [sys.executable, "-c", SCRIPT]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    assert main(["simulate", "ieee9", "--cases", "200", "--cases-per-point", "4", "--out", str(folder)]) == 0
    return folder


@contextmanager
def running(line, tmp_path):
    job = Server([*DSA, *line.split(), "--workers", 1, "--out", tmp_path / "out"], tmp_path / "log")
    try:
        yield job
    finally:
        job.kill()


def stop(job, number, processes=None):
    for process in processes or [job.process]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    status, printed = job.process.wait(300), job.log.read_text()
    assert status == 1, printed
    assert printed.count("dsa: interrupted. The same command resumes.\n") == 1, printed
    assert "Traceback" not in printed and "SIGTERM" not in printed, printed


def has_worker(job, title):
    with suppress(psutil.NoSuchProcess):
        return any(title in " ".join(process.cmdline()) for process in job.family())


def test_sigterm_ends_a_simulation_on_ray_cleanly(tmp_path):
    with running("simulate ieee9 --cases 10000000", tmp_path) as job:
        job.wait_for((tmp_path / "out" / UNFINISHED).exists)
        stop(job, signal.SIGTERM)


def test_sigterm_that_also_ends_ray_ends_the_command(tmp_path):
    with running("simulate ieee9 --cases 10000000", tmp_path) as job:
        job.wait_for(lambda: has_worker(job, "ray::SimulationActor"))
        stop(job, signal.SIGTERM, job.family())


def test_ctrl_c_in_training_is_no_success(cases, tmp_path):
    with running(f"train {cases} --min-steps 1000000", tmp_path) as job:
        job.wait_for(lambda: has_worker(job, "ray::RayTrain"))
        stop(job, signal.SIGINT)


def test_an_interrupted_sweep_is_not_final_and_resumes(cases, tmp_path):
    line = f"tune {cases} --trials 3 --epochs 1 --min-steps 300 --json"
    with running(line, tmp_path) as job:
        job.wait_for((tmp_path / "out/_tune/tuner.pkl").exists, pause_s=0.01)  # before any trial
        stop(job, signal.SIGTERM)
    assert not (tmp_path / "out/trials.json").exists()
    with running(line, tmp_path) as job:
        job.wait_for(lambda: has_worker(job, "ray::ImplicitFunc.train"), pause_s=0.01)
        stop(job, signal.SIGINT)
    assert not (tmp_path / "out/trials.json").exists()
    with running(line, tmp_path) as job:
        assert job.process.wait(600) == 0, job.log.read_text()
    trials = json.loads((tmp_path / "out/trials.json").read_text())
    assert len(trials) == 3
    assert max(trial["checks"] for trial in trials) == CHECKS
