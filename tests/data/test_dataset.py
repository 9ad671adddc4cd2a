import gc
import pickle
import tracemalloc
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Recipe, Simulator
from dsa.data.storage import Folder, StorageError
from dsa.data.write import trace_file, write_dataset
from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study
from dsa.sim.engine import SimulationSettings, open_engine
from dsa.sim.results import Results
from tests.data.recipes import small_recipe


@pytest.fixture(scope="module")
def pool():
    return LocalPool()


@pytest.fixture
def written(pool, tmp_path):
    write_dataset(pool, Folder(tmp_path), small_recipe(), 50)
    return tmp_path


def test_pandas_reads_what_the_engine_gave(written):
    recipe = small_recipe()
    study, frame = recipe.study, pd.read_parquet(written)
    results = open_engine(study.grids[0]).run(study.cases(0, range(50)).cases, recipe.settings, study.measured[0])
    assert frame.case_id.tolist() == list(range(50))
    assert {field.name for field in fields(Results)} - set(frame) == {"traces"}
    assert frame.status.tolist() == list(results.status)
    np.testing.assert_array_equal(frame.max_angle_deg, results.max_angle_deg)
    assert frame.window[0].dtype == np.float32
    np.testing.assert_array_equal(np.stack(frame.window), results.window.reshape(50, -1))
    np.testing.assert_array_equal(np.concatenate([shard.window for shard in Dataset(written)]), results.window)
    pd.testing.assert_frame_equal(Dataset(written).rows(), frame.drop(columns="window"))


@given(st.lists(st.integers(0, 99), min_size=1, max_size=12, unique=True))
def test_a_case_does_not_depend_on_its_batch(pool, case_ids):
    [whole] = pool.run(small_recipe(kind=Recipe), np.arange(100), lambda shard: shard)
    [part] = pool.run(small_recipe(), np.array(case_ids), lambda shard: shard)
    pd.testing.assert_frame_equal(part.rows, whole.rows.iloc[case_ids].reset_index(drop=True), check_exact=True)
    np.testing.assert_array_equal(part.window, whole.window[case_ids])


def test_resuming_simulates_only_what_is_missing(pool, written):
    before = {path.name: path.read_bytes() for path in written.iterdir()}
    (written / "part-0000000020-20.parquet").unlink()
    with pytest.raises(InputError, match="holds 30 of its 50 cases"):
        Dataset(written)
    seen = []
    result = write_dataset(pool, Folder(written), small_recipe(), 50, lambda *progress: seen.append(progress))
    assert (result.simulated, result.statuses.total(), seen) == (20, 50, [(30, 50), (50, 50)])
    assert {path.name: path.read_bytes() for path in written.iterdir()} == before


def test_chosen_cases_are_added_once(pool, tmp_path):
    for case_ids in ([7, 900, 3], [900, 4, 4]):
        write_dataset(pool, Folder(tmp_path), small_recipe(), np.array(case_ids))
    assert Dataset(tmp_path).rows(["status"]).case_id.tolist() == [3, 4, 7, 900]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-100], lambda data: b"", lambda data: data[:9000] + b"?!" + data[9002:]]
)
def test_a_damaged_shard_is_named(written, damage):
    shard = written / "part-0000000020-20.parquet"
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(InputError, match=r"part-0000000020-20\.parquet is damaged"):
        list(Dataset(written))


def test_a_fault_of_the_storage_is_not_called_damage(written, monkeypatch):
    def fail(*_):
        raise StorageError("timed out")

    dataset = Dataset(written)
    monkeypatch.setattr(Folder, "read_with", fail)
    with pytest.raises(StorageError, match="timed out"):
        dataset.rows()


def test_resuming_names_a_damaged_shard_and_keeps_it(pool, written):
    (written / "part-0000000020-20.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"20\.parquet is damaged"):
        write_dataset(pool, Folder(written), small_recipe(), 50)
    assert len(list(written.iterdir())) == 4


def test_cases_that_never_ran_have_the_same_columns():
    simulator, recipe = Simulator(), small_recipe()
    whole, mixed = simulator.run(recipe, [0, 1]), simulator.run(recipe, [0, 1], {1: "it crashed"})
    assert mixed.rows[["status", "reason"]].iloc[1].tolist() == ["failed", "it crashed"]
    assert np.isnan(mixed.window[1]).all()
    np.testing.assert_array_equal(mixed.window[0], whole.window[0])
    assert simulator.run(recipe, [1], {1: "it crashed"}).rows.dtypes.equals(whole.rows.dtypes)


def test_each_season_is_simulated_on_its_own_grid(pool):
    from dsa.grids.synthetic.typical import with_varied_dynamics

    grids = [with_varied_dynamics(read_bundled("ieee9"), seed) for seed in range(2)]
    study, settings = Study(grids), SimulationSettings(duration_s=2.5)
    [shard] = pool.run(Recipe(study, 0, settings), np.array([0, 32, 64]), lambda shard: shard)
    alone = open_engine(grids[1]).run(study.cases(0, [32]).cases, settings, study.measured[1])
    np.testing.assert_array_equal(shard.window[1], alone.window[0])


def test_memory_does_not_grow_with_the_dataset(pool, tmp_path):
    # Arrays only: the interpreter's own tables grow by megabytes, at moments that depend on all that ran before.
    arrays, held = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)], []

    def measure(*_):
        traces = tracemalloc.take_snapshot().filter_traces(arrays).traces
        held.append(sum(trace.size for trace in traces) + pa.total_allocated_bytes())

    recipe = small_recipe()
    write_dataset(pool, Folder(tmp_path / "compiling"), recipe, 20)
    gc.collect()
    tracemalloc.start()
    try:
        write_dataset(pool, Folder(tmp_path / "cases"), recipe, 400, measure)
        for _ in Dataset(tmp_path / "cases"):
            measure()
    finally:
        tracemalloc.stop()
    assert 20 * recipe.case_bytes < max(held) - held[0] < 200 * recipe.case_bytes


def test_datasets_work_on_s3(pool, written, s3):
    folder = Folder(s3.url) / "dataset"
    write_dataset(pool, folder, small_recipe(), 50)
    assert write_dataset(pool, folder, small_recipe(), 50).simulated == 0
    remote = pd.read_parquet(folder.path, filesystem=folder.filesystem)
    pd.testing.assert_frame_equal(remote, pd.read_parquet(written))
    folder.write("part-0000000040-10.parquet", b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        Dataset(folder).rows()


@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["..", "../x", "a/b", "a%2Fb", "é" * 300, "é" * 301]), unique=True)
)
def test_trace_files_are_distinct_and_stay_in_their_folder(names):
    files = [trace_file(name) for name in names]
    assert len(set(files)) == len(names)
    assert all(Path(file).name == file and len(file.encode()) < 256 and file[0] != "." for file in files)


def test_a_recipe_reaches_workers_with_the_array_types_that_kernels_were_compiled_for():
    buffers = []
    sent = pickle.dumps(small_recipe(), protocol=5, buffer_callback=buffers.append)  # as Ray sends it
    received = pickle.loads(sent, buffers=[bytes(buffer) for buffer in buffers])
    assert received.study.grids[0].buses.load.flags.writeable
