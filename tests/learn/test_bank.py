import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from dsa.data.simulate import Simulator
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.study import Study
from dsa.grids.synthetic.variants import source_variants
from dsa.learn.model import load_model
from dsa.learn.postfault.methods import DefaultMethod
from dsa.workflows.bank import PAPER_CASES, POOLED, Bank, build_bank
from dsa.workflows.compute import Compute
from tests.learn.conftest import SMALL


def test_added_plants_leave_the_rest_of_the_power_flow_as_it_was():
    grid = read_bundled("ieee39")
    first, second = source_variants(grid, 2, 0)
    assert len(first.generators.bus) > len(grid.generators.bus)
    assert first.digest != second.digest
    np.testing.assert_allclose(solve_base(first).voltage[:39], solve_base(grid).voltage, atol=5e-3)


def test_every_source_and_the_pool_has_a_useful_model(bank):
    assert {source.name for source in bank.sources} == {*PAPER_CASES, POOLED}
    pooled = bank.source(POOLED).validation
    assert pooled.accuracy > 96
    assert pooled.unstable_recall > 85


def test_a_users_grid_is_added_and_the_others_stay_as_they_were(bank, tmp_path):
    folder, grid = Folder(shutil.copytree(str(bank.folder), tmp_path / "bank")), read_bundled("ieee14")
    extended = build_bank(folder, SMALL, 0, Compute(), Study([replace(grid, name="../north")]))
    assert extended.source("../north").validation.accuracy > 90
    assert len((folder / "sources").names()) == 7
    assert all(extended.source(source.name).model().digest == source.model().digest for source in bank.sources)
    with pytest.raises(InputError, match="another source named"):
        build_bank(folder, SMALL, 0, Compute(), Study([replace(read_bundled("ieee9"), name="../north")]))
    (tmp_path / "bank/sources/ieee9/source.json").unlink()
    with pytest.raises(InputError, match="unfinished"):
        Bank(folder)
    assert build_bank(folder, SMALL, 0, Compute()).source("ieee9").profiles == bank.source("ieee9").profiles


def test_a_model_comes_back_from_its_files_and_damage_is_refused(bank, shard, tmp_path):
    model = bank.source(POOLED).model()
    model.save(Folder(tmp_path))
    again = load_model(tmp_path)
    assert again.card == model.card
    assert (again.logits(again.features(shard.window)) == model.logits(model.features(shard.window))).all()
    weights, card = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match="checksum"):
        load_model(tmp_path)
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="not a model"):
        load_model(tmp_path / "nowhere")


def test_source_runs_that_break_down_do_not_stop_the_bank(tmp_path, monkeypatch):
    run = Simulator.run

    def first_fails(simulator, recipe, case_ids, fatal=None):
        return run(simulator, recipe, case_ids, dict.fromkeys(case_ids[::32].tolist(), "it broke down"))

    monkeypatch.setattr(Simulator, "run", first_fails)
    method = DefaultMethod(bank_scale=0.2, variants=1, width=16, epochs=1)
    assert build_bank(Folder(tmp_path), method, 0, Compute()).source("pooled").model().card.calibration
