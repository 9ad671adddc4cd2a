import asyncio
import json

import pandas as pd
import pytest

from dsa.data.dataset import Dataset
from dsa.data.storage import Folder
from dsa.online import snapshots
from dsa.online.board import Board
from dsa.workflows.train import train
from jobs.assess import Simulating
from jobs.cli import main

GRID = "ieee39-renewables"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A pre-fault model with too few points to say "stable", and some of those points."""
    folder = tmp_path_factory.mktemp("prefault")
    assert main(["simulate", GRID, "--operating-points=96", "--preset=paper", f"--out={folder}/points"]) == 0
    train(Dataset(folder / "points"), Folder(folder / "model"))
    points = pd.read_parquet(folder / "points").drop(columns="window", errors="ignore")
    return folder / "model", points[points.secure][:3]


def test_assess_simulates_the_points_that_it_is_unsure_of(made, tmp_path, capsys):
    model, points = made
    points.to_parquet(tmp_path / "points.parquet")

    def assessed(*options):
        capsys.readouterr()
        assert main(["assess", str(model), str(tmp_path / "points.parquet"), "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)["verdicts"]

    unsure = [point["verdict"] == "uncertain" for point in assessed()]
    settled = assessed("--grid", GRID)
    assert any(unsure) and [point["simulated"] for point in settled] == unsure
    assert all(point["verdict"] == "stable" for point in settled if point["simulated"])


def test_each_snapshot_is_assessed_once_and_silence_is_death(made, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "POLL_S", 0.05)
    reports = []
    board = Board(Folder(made[0]), reports.append)
    watch = snapshots.SnapshotWatch(board, tmp_path, Simulating().judge(), stale_s=3)

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)

    async def run():
        task = asyncio.create_task(watch.run())
        await until(lambda: "no case" in board.cause)
        made[1][:1].to_parquet(tmp_path / "first.parquet")
        await until(lambda: board.recent)
        (tmp_path / "broken.raw").write_text("not a case")
        (tmp_path / ".partial.raw").write_text("not a case")
        await until(lambda: len(board.recent) == 2 and not board.live)
        task.cancel()

    asyncio.run(run())
    broken, first = board.recent
    assert (first["file"], broken["verdict"]) == ("first.parquet", "uncertain") and "broken.raw" in broken["reason"]
    assert "live" in [report.get("state") for report in reports]
    json.dumps(board.status(), allow_nan=False)


def test_a_model_of_the_other_task_is_refused(made, model_folder, tmp_path, capsys):
    assert main(["watch", str(made[0]), "--pdc", "127.0.0.1:1"]) == 2
    assert main(["watch", str(model_folder), "--snapshots", str(tmp_path)]) == 2
    assert "reads snapshots" in (messages := capsys.readouterr().err) and "from a PDC" in messages
