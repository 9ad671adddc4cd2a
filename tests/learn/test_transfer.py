"""The job's own code, without Ray."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.events import BusFault, Contingency
from dsa.grids.study import Study
from dsa.learn.model import load_model
from dsa.learn.postfault.paper_networks import PaperDesign
from dsa.learn.trust.calibration import Risk
from dsa.papers.aligned import most_disturbed
from dsa.papers.transfer import QUICK_METHOD, QUICK_SIZES, Reproduction
from dsa.papers.transfer_report import PUBLISHED, reproduction_report
from dsa.report.models import transfer_report
from dsa.workflows.bank import Bank
from dsa.workflows.compute import Compute
from dsa.workflows.cost import CostSettings, cost_study
from dsa.workflows.routes import ACTIVE, GUESSED, MATCHED, TRANSFER
from dsa.workflows.transfer import job as workflow
from dsa.workflows.transfer.target import TransferSettings
from jobs.cli import main

PLAN = TransferSettings(budget=50, test_cases=320, candidates=320, shortlist=1, folds=2)


class Interrupted(Exception):
    pass


class CountingPool(LocalPool):
    """Notes each case that it simulates, and can fail after a number of runs."""

    def __init__(self, runs=np.inf):
        super().__init__()
        self.runs, self.simulated = runs, []

    def run(self, recipe, case_ids, then):
        yield from super().run(recipe, case_ids, then)
        self.simulated += [(recipe.seed, recipe.settings, case_id) for case_id in case_ids]
        self.runs -= bool(len(case_ids))
        if not self.runs:
            raise Interrupted


def transfer(folder, target, bank, plan=PLAN, pool=None):
    compute, risk = Compute(), Risk(calibration_cases=20)
    compute.pool = pool or compute.pool
    return workflow.transfer(target, Folder(folder), bank=bank, settings=plan, risk=risk, compute=compute)


@pytest.fixture(scope="module")
def done(tmp_path_factory, recipe, bank):
    folder = tmp_path_factory.mktemp("transfer")
    return folder, transfer(folder, recipe, bank)


def test_the_result_follows_the_protocol(done):
    folder, result = done
    assert (result.labels, result.cases) == (50, 320)
    assert [point.labels for point in result.curve] == [0, 20, 40, 50]
    assert result.accuracy + result.missed + result.false_alarms == pytest.approx(100)
    assert result.accuracy > max(94, result.baselines["majority"].accuracy)
    distances = [source["distance"] for source in result.sources]
    assert distances == sorted(distances)
    costs = result.costs
    assert costs["Labelling at random"]["simulations"] + costs["Labelling and fine-tuning"]["simulations"] == 50
    assert result.model.card.provenance["labels"] == 50
    assert result.model_dump(mode="json") == json.loads((folder / "result.json").read_text())
    assert len(set(json.loads((folder / "rounds/002/asked.json").read_text()))) == 50


def test_an_interrupted_job_pays_for_no_case_twice_and_ends_the_same(done, recipe, bank, tmp_path):
    first, second = CountingPool(runs=7), CountingPool()
    with pytest.raises(Interrupted):
        transfer(tmp_path, recipe, bank, pool=first)
    assert (tmp_path / "rounds/001/asked.json").exists()
    transfer(tmp_path, recipe, bank, pool=second)
    assert not set(first.simulated) & set(second.simulated)
    assert load_model(tmp_path / "model").digest == load_model(done[0] / "model").digest
    with pytest.raises(InputError, match="budget was 50, now 60"):
        transfer(tmp_path, recipe, bank, PLAN.model_copy(update={"budget": 60}))


def test_the_report_is_self_contained_and_names_stay_text(done):
    result = done[1].model_copy(deep=True)
    result.coverage.grids[:] = result.coverage.approximations[:] = ["<script>$x_$"]
    result.swings[0]["case"] = "<script>$x_$"
    page = transfer_report(result)
    assert "<script" not in page
    assert "http://" not in page
    assert page.count('src="data:image/svg') == page.count("src=") >= 4
    assert f"{result.accuracy:.2f}%" in page


def test_no_labels_leave_the_pooled_network_as_it_is(recipe, bank, done, tmp_path):
    result = transfer(tmp_path, recipe, bank, PLAN.model_copy(update={"budget": 0}))
    assert (result.labels, result.accuracy) == (0, done[1].curve[0].accuracy)
    assert "from scratch" not in transfer_report(result)


def test_the_model_records_the_users_seasons_contingencies_and_pmus(recipe, bank, tmp_path):
    grid = recipe.study.grids[0]
    winter = replace(grid, name="winter", buses=replace(grid.buses, load=0.97 * grid.buses.load))
    faults = [
        Contingency(f"{bus} for {end_s}", (BusFault(bus, 0, end_s),)) for bus in (15, 28) for end_s in (0.05, 0.38)
    ]
    study = Study([grid, winter], contingencies=faults, pmus=grid.generators.bus[2:])
    assert transfer(tmp_path, Recipe(study, 0), bank).accuracy > 95
    covered = load_model(tmp_path / "model").card.coverage
    assert (covered.grids, len(covered.contingencies), len(covered.pmu_buses)) == (["ieee39", "winter"], 4, 8)


def test_a_labelled_dataset_needs_no_simulator_and_can_be_evaluated(recipe, bank, tmp_path, capsys):
    write_dataset(LocalPool(), Folder(tmp_path / "data"), recipe, 320)
    pool = CountingPool()
    result = transfer(tmp_path / "out", Dataset(tmp_path / "data"), bank, pool=pool)
    assert (result.labels, result.cases, pool.simulated) == (256, 64, [])
    assert "those of the dataset" in transfer_report(result)
    assert main(["evaluate", str(tmp_path / "out/model"), str(tmp_path / "data"), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    shares = "accuracy missed false_alarms unstable_share uncertain unstable_recall stable_recall unstable_cleared"
    assert all(0 <= figures[name] <= 100 for name in shares.split())
    assert figures["cases"] == 320
    assert figures["accuracy"] > 95
    assert any("flatter" in note for note in figures["notes"])


def test_a_method_with_other_networks_than_the_banks_is_refused(recipe, bank, tmp_path):
    with pytest.raises(InputError, match="holds other networks"):
        workflow.transfer(recipe, Folder(tmp_path), bank=bank, method=bank.method.model_copy(update={"width": 8}))


def test_the_cost_study_follows_the_rounds_of_a_transfer_and_reprices_without_measuring(recipe, bank, tmp_path):
    row = {"grid": "ieee39", "workers": 1, "cases_per_s": 200, "case_bytes": 1000}
    limits = {"dispatch_cases_per_s": 2e5, "storage_bytes_per_s": 1e9}
    times = {"label": 1, "window": 0.1}
    speeds = [{"throughput": [row], "limits": limits, "case_cpu_s": dict.fromkeys(("batch", "andes"), times)}]
    sizes = {"settings": CostSettings(accuracy=100, sizes=()), "transfer": PLAN.model_copy(update={"candidates": 64})}
    first, dearer = (
        cost_study(recipe.study, Folder(tmp_path), lambda *_: speeds.pop(), Compute(), price=price, bank=bank, **sizes)
        for price in (1, 2)
    )
    steps = first.measured["curves"][ACTIVE]
    assert [(step["labels"], step["windows"]) for step in steps] == [(20, 0), (40, 64), (50, 64)]
    assert steps[0]["accuracy"] == first.measured["curves"][TRANSFER][0]["accuracy"]
    guessed, matched = (first.costs["dear"]["routes"][name] for name in (GUESSED, MATCHED))
    assert (guessed["labels"], guessed["own_runs"], matched["simulation_cpu_s"]) == (0, 64, 50 * 18)
    assert matched["own_runs"] == 2 * 64 + 24 * (64 + 3 * 40 + 2 * 10) and GUESSED not in first.costs["batch"]["routes"]
    assert dearer.costs["batch"]["routes"][ACTIVE]["money"] == 2 * first.costs["batch"]["routes"][ACTIVE]["money"]


def test_aligned_inputs_do_not_depend_on_the_order_of_pmus_or_their_reference(shard):
    design, order = PaperDesign(pmus=10), np.random.default_rng(0).permutation(10)
    plain, mixed = (most_disturbed(4, design.inputs(window[:8])) for window in (shard.window, shard.window[..., order]))
    np.testing.assert_allclose(mixed, plain, atol=1e-5)
    assert plain.shape == (8, 3, 60, 4) and (np.diff(abs(plain[:, 1]).mean(axis=1)) <= 0).all()


def test_without_xgboost_the_reproduction_says_what_to_install(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    assert main(["reproduce", "transfer", "--quick", "--out", str(tmp_path)]) == 2
    assert 'pip install ".[papers]"' in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_reproduction_resumes_and_its_bank_serves_the_papers_method(recipe, tmp_path):
    work = Reproduction(Folder(tmp_path / "paper"), recipe.study, QUICK_METHOD, QUICK_SIZES, 0)
    result = work.run(Compute())
    assert result["methods"].keys() == PUBLISHED["methods"].keys()
    assert result["methods"]["XGBoost"]["unstable_recall"] > 50
    assert result["aligned"].keys() == {"no labels", "transferred", "from scratch"}
    assert "one autoencoder for both" in reproduction_report(result)
    assert reproduction_report(result).count("<img") == 6
    (tmp_path / "paper/steps/from ieee39.json").unlink()
    again = work.run(Compute())["methods"]
    assert again["SVM"] == result["methods"]["SVM"]  # its CPU time too, so it was not repeated
    assert again["Proposed"]["losses"] == result["methods"]["Proposed"]["losses"]

    plan = PLAN.model_copy(update={"shortlist": 2})
    transferred = transfer(tmp_path / "out", recipe, Bank(tmp_path / "paper/bank"), plan)
    assert (transferred.method, transferred.labels) == ("paper", 50)
    assert transferred.source in [source["name"] for source in transferred.sources[:2]]
    with pytest.raises(InputError, match="reads 10 PMUs"):
        load_model(tmp_path / "out/model").features(np.ones((1, 3, 61, 4), np.float32))
