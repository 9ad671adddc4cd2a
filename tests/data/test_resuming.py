"""A folder that is used again loses nothing and mixes nothing."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool
from dsa.data.storage import MANIFEST, Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.events import BusFault, Contingency
from dsa.grids.grid import LoadModel
from tests.data.recipes import small_recipe

SHARD = "part-0000000020-20.parquet"


@pytest.fixture(scope="module")
def pool():
    return LocalPool()


@pytest.fixture
def folder(pool, tmp_path):
    write_dataset(pool, Folder(tmp_path / "cases"), small_recipe(), 50)
    return Folder(tmp_path / "cases")


@pytest.mark.parametrize("code", [{"code": "older"}, {}])
def test_another_versions_dataset_opens_and_is_not_added_to(pool, folder, code):
    manifest = {key: value for key, value in folder.read_json(MANIFEST).items() if key not in ("code", "inputs")}
    folder.write_json(MANIFEST, manifest | code)
    assert write_dataset(pool, folder, small_recipe(), 50).statuses.total() == len(Dataset(folder).rows()) == 50
    with pytest.raises(InputError, match="by another version of gridsa, with other settings: seed was 0, now 1"):
        write_dataset(pool, folder, small_recipe(seed=1), 50)
    folder.delete(SHARD)
    before = folder.names()
    with pytest.raises(InputError, match="begun by another version of gridsa"):
        write_dataset(pool, folder, small_recipe(), 50)
    assert folder.names() == before


@pytest.mark.parametrize(
    "copy", ["part-0000000020-20 (copy).parquet", "part-0000000020-20_1.parquet", f"{SHARD}_1", f"Copy of {SHARD}"]
)
def test_a_copy_of_a_shard_is_not_counted(pool, folder, copy):
    folder.write(copy, folder.read(SHARD))
    assert len(Dataset(folder)) == len(Dataset(folder).rows()) == 50
    written = write_dataset(pool, folder, small_recipe(), 50)
    assert (written.statuses.total(), written.set_aside) == (50, [copy])
    assert len(pd.read_parquet(folder.path)) == 50
    assert folder.read(f"_strays/{copy}") == folder.read(SHARD)


@pytest.mark.parametrize(
    ("first", "name", "cause"),
    [
        (15, "part-0000000015-10.parquet", "case 15 is in part-0000000000-20.parquet and part-0000000015-10.parquet"),
        (50, "part-0000000050-10.parquet", "part-0000000050-10.parquet goes beyond its 50 cases"),
        (0, "part-0000000040-10.parquet", "part-0000000040-10.parquet holds other cases"),
    ],
)
def test_a_shard_of_another_run_is_named(pool, folder, tmp_path, first, name, cause):
    write_dataset(pool, Folder(tmp_path / "other"), small_recipe(), np.arange(first, first + 10))
    shutil.copy(next((tmp_path / "other").glob("part-*")), f"{folder}/{name}")
    with pytest.raises(InputError, match=cause):
        Dataset(folder).rows()
    with pytest.raises(InputError, match=cause):
        write_dataset(pool, folder, small_recipe(), 50)


@pytest.mark.parametrize("cases", [50, np.arange(50)])
def test_an_unfinished_dataset_does_not_open(pool, tmp_path, cases):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset(pool, Folder(tmp_path), small_recipe(), cases, interrupt)
    with pytest.raises(pa.ArrowInvalid, match="UNFINISHED"):
        pd.read_parquet(tmp_path)
    with pytest.raises(InputError, match="resumes it"):
        Dataset(tmp_path)
    assert write_dataset(pool, Folder(tmp_path), small_recipe(), cases).simulated == 30
    assert len(pd.read_parquet(tmp_path)) == 50


def test_a_refusal_names_the_input_that_changed(pool, tmp_path):
    recipe = small_recipe()
    grid = replace(recipe.study.grids[0], sources={"north.raw": "a", "north.dyr": "b"})
    study = replace(recipe.study, grids=[grid], contingencies=[Contingency("a", (BusFault(3, 0.1, 0.1),))])
    write_dataset(pool, Folder(tmp_path), replace(recipe, study=study), 1)
    changes = {
        "north.dyr": {"grids": [replace(grid, devices=grid.devices[::-1], sources=grid.sources | {"north.dyr": "c"})]},
        "the load model": {"grids": [replace(grid, load_model=LoadModel(current=0.3))]},
        "the contingency list": {"contingencies": [Contingency("a", (BusFault(4, 0.1, 0.1),))]},
        "the list of PMUs": {"pmus": np.array([4, 5])},
    }
    for name, change in changes.items():
        with pytest.raises(InputError) as refusal:
            write_dataset(pool, Folder(tmp_path), replace(recipe, study=replace(study, **change)), 1)
        assert f"other settings: {name} changed. Choose" in str(refusal.value)


def test_an_edited_result_is_kept(tmp_path):
    folder = Folder(tmp_path)
    assert [folder.write_unless_edited("screen.csv", content) for content in (b"a", b"b")] == ["screen.csv"] * 2
    folder.write("screen.csv", b"b, and my notes")
    assert [folder.write_unless_edited("screen.csv", content) for content in (b"b", b"c")] == ["screen-2.csv"] * 2
    assert (folder.read("screen.csv"), folder.read("screen-2.csv")) == (b"b, and my notes", b"c")
    folder.write("report.html", b"of unknown origin")
    assert folder.write_unless_edited("report.html", b"new") == "report-2.html"
