import pytest

from cluster.scaling import case_cpu_s, worker_counts
from dsa.data.simulate import LocalPool, Recipe, WindowRecipe
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study
from dsa.report.scaling import advice, scaling_report
from dsa.workflows.cost import cheapest_from, offline_costs, project
from dsa.workflows.routes import ACTIVE, MATCHED, SCRATCH, TRANSFER


def test_worker_counts_double_up_to_the_most():
    assert [worker_counts(most) for most in (1, 2, 4, 6)] == [[1], [1, 2], [1, 2, 4], [1, 2, 4, 6]]


@pytest.mark.parametrize(
    ("storage", "expected"),
    [
        (1e9, [("storage", 4_000), ("storage", 4_000)]),
        (1e12, [("simulation", 250_000), ("dispatch", 500_000)]),
    ],
)
def test_the_lowest_ceiling_binds(storage, expected):
    measured = {"cases_per_s": 500, "workers": 2, "case_bytes": 250_000}
    rows = project(measured, {"dispatch_cases_per_s": 500_000, "storage_bytes_per_s": storage})
    assert [(row["bound_by"], row["cases_per_s"]) for row in rows] == expected
    assert rows[0]["storage_needed_bytes_per_s"] == 62.5e9


def step(labels, windows, training_cpu_s, accuracy):
    counts = {"labels": labels, "windows": windows, "training_cpu_s": training_cpu_s}
    return [counts | {"accuracy": accuracy, "unstable_recall": 90, "unstable_share": 20}]


def test_costs_count_everything_and_say_when_labelling_all_is_cheaper():
    curves = {SCRATCH: step(3000, 0, 20, 98.1), TRANSFER: step(900, 0, 1, 97.0), ACTIVE: step(100, 6000, 40, 98.0)}
    fast = offline_costs(curves, 98, {"label": 0.004, "window": 0.001}, bank_cpu_s=100, price=36)
    slow = offline_costs(curves, 98, {"label": 10, "window": 1}, bank_cpu_s=100, price=36)
    active = slow["routes"][ACTIVE]
    assert (active["money"], active["money_with_bank"]) == pytest.approx((70.4, 71.4))
    assert slow["calibration"]["cases"] == 1495  # 299 unstable ones show a miss rate under 1% with 95% confidence
    assert (fast["cheapest"], slow["cheapest"]) == (SCRATCH, ACTIVE)  # transfer costs least, but falls short
    on_fast, on_slow = advice({"accuracy": 98, "costs": {"batch": fast, "andes": slow}})
    assert "Labelling every case drawn is cheaper" in on_fast
    assert "cheaper" not in on_slow
    unreached = offline_costs(curves, 99, {"label": 1, "window": 1}, 0, 1)
    assert "no route reached 99%" in advice({"accuracy": 99, "costs": {"batch": unreached}})[0]


def test_each_route_is_the_cheapest_from_the_price_at_which_its_cost_crosses():
    curves = {SCRATCH: step(3000, 0, 20, 98.1), TRANSFER: step(900, 0, 1, 97.0), ACTIVE: step(100, 9000, 40, 98.0)}
    curves[MATCHED] = [step(300, 0, 40, 98.5)[0] | {"own_runs": 70_000}]
    costs = offline_costs(curves, 98, {"label": 18, "window": 1.8}, 0, 1, own_run_s=0.01, test_cases=3000)
    assert [costs["routes"][name]["proof_runs"] for name in (SCRATCH, MATCHED)] == [4495, 1712]
    alone, proven = ({row["route"]: row["from_s"] for row in cheapest_from(costs, proof)} for proof in (False, True))
    assert alone == pytest.approx({SCRATCH: 0, ACTIVE: 20 / 2000, MATCHED: 700 / 700})
    assert proven == pytest.approx({SCRATCH: 0, ACTIVE: 20 / 2000, MATCHED: 700 / (700 + 4495 - 1712)})


def test_the_report_shows_names_as_text_and_marks_what_is_projected():
    curves = {name: step(100, 0, 1, 99) for name in (SCRATCH, TRANSFER, ACTIVE)}
    curves[SCRATCH][0]["accuracy"] = 90
    row = {"grid": "<b>", "buses": 9, "workers": 1, "cases_per_s": 200, "efficiency": 1, "case_cpu_s": 0.005}
    row["case_bytes"] = 280_000
    limits = {"batch_cases": 256, "dispatch_cases_per_s": 2e5, "storage_bytes_per_s": 1e9}
    result = {"grid": "<b>", "approximations": [], "seed": 0, "accuracy": 98, "test_cases": 10, "price": 1}
    result["measured"] = {"throughput": [row], "limits": limits, "curves": curves, "bank_cpu_s": 1}
    result["costs"] = {"batch": offline_costs(curves, 98, {"label": 1, "window": 1}, 1, 1)}
    page = scaling_report(result | {"projected": project(row, limits)})
    assert "cost of &lt;b&gt;" in page
    assert "From scratch (fell short)" in page
    assert "1,495 labelled cases" in page
    assert page.index("Not measured.") < page.index("56.0 GB/s")


@pytest.mark.parametrize("kind", [lambda recipe: recipe, WindowRecipe.of])
def test_a_case_is_timed_after_a_run_too_brief_for_its_events(kind):
    pool = LocalPool()
    case_s = case_cpu_s(pool, kind(Recipe(Study([read_bundled("ieee9")]), 0)), 256)
    assert 0 < 256 * case_s <= pool.cpu_s
