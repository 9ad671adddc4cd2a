"""Verdicts on operating points. Given the grid, a point that the model is unsure of is simulated."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
from scipy.special import expit

from dsa.analysis.security import SecurityCheck
from dsa.arrays import Complexes
from dsa.errors import InputError
from dsa.grids.default_lists import line_faults
from dsa.grids.events import Case, Contingency
from dsa.grids.grid import Grid, OperatingPoint
from dsa.grids.lists import list_digest, read_contingencies
from dsa.grids.powerflow.solve import DivergenceError, PowerFlow
from dsa.grids.sampling.domain import Domain
from dsa.grids.seasons import branch_names
from dsa.grids.steady import BUSES, GENERATORS, LINES, LOADS, of_kinds, steady_state
from dsa.grids.study import Study
from dsa.learn.model import Model
from dsa.learn.prefault.features import out_of_service, select, some
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.trust.verdicts import Verdict
from dsa.sim.engine import open_engine
from dsa.sim.findings import quick_findings

# A point is simulated only if the grid's power flow gives back its flows and voltages this closely.
FLOW_TOLERANCE_MW, VOLTAGE_TOLERANCE_PU = 2.0, 0.002


class PointReport(TypedDict):
    name: str
    verdict: str  # stable means secure against every contingency
    reason: str  # why it is uncertain, or for a simulated point, its violation
    probability: float  # the model's, that the point is not secure
    novelty: float
    simulated: bool
    worst_contingency: str | None  # of a simulated point
    where: str  # its violations, each with its bus or machine


def assess_points(
    model: Model, table: pd.DataFrame, grid: Grid | None = None, contingencies: Path | None = None
) -> list[PointReport]:
    """`table` is from `tables.read_points`. `grid` has dynamics, and a model of a user's list needs that list again."""
    design = model.card.design
    assert isinstance(design, PrefaultDesign)
    if contingencies and grid is None:
        raise InputError("contingencies are read only with a grid. A model judges by the list that it was trained on")
    assessed = model.assess(model.network.encode(design.inputs(table)), None)
    reports = [
        PointReport(
            name=name,
            verdict=str(Verdict.UNCERTAIN if change else verdict),
            reason=change or reason,
            probability=float(expit(logit)),
            novelty=float(novelty),
            simulated=False,
            worst_contingency=None,
            where="",
        )
        for name, change, logit, novelty, verdict, reason in zip(
            table.index, _topology_changes(design, table), *assessed, strict=True
        )
    ]
    if grid is not None:
        grid = as_modelled(model, grid)
        _simulate_uncertain(model, design, reports, table, grid, _listed(model, design, grid, contingencies))
    return reports


def as_modelled(model: Model, grid: Grid) -> Grid:
    """With the model's loads. Under others, its verdicts and the simulated ones would answer different questions."""
    covered = model.card.coverage
    grid = covered.with_loads(grid)
    if covered.load_model not in (None, grid.load_model):
        raise InputError(f"the model's loads are {covered.load_model}, not {grid.load_model}. `dsa adapt` changes that")
    return grid


def _topology_changes(design: PrefaultDesign, table: pd.DataFrame) -> list[str]:
    """Per point, the equipment that is out, or in, as it never was in training."""
    kinds = list({name.partition(":")[0] for name in [*design.features, *of_kinds(table.columns)]})
    out = out_of_service(table)
    known = [*design.seen_in, *design.seen_out]
    # A case leaves idle equipment out altogether. Columns that the model does not read are optional in a table.
    absent = [name for name in of_kinds(known, kinds) if name in design.features and name not in out]
    out = out.assign(**dict.fromkeys(absent, True))
    out = out[of_kinds(out.columns, [LINES[0], BUSES[0], GENERATORS[0]])]
    new = np.where(out, ~out.columns.isin(design.seen_out), ~out.columns.isin(design.seen_in))
    changes = [
        [_state(name, is_out[name]) for name in out.columns[row]] for row, is_out in zip(new, out.iloc, strict=False)
    ]
    return [f"a topology that the model has not met: {some(found)}" if found else "" for found in changes]


def _state(feature: str, is_out: bool) -> str:
    kind, _, name = feature.partition(":")
    what = {LINES[0]: "line", BUSES[0]: "bus", GENERATORS[0]: "generator"}[kind]
    return f"{what} {name} is {'out' if is_out else 'in service'}"


def _listed(model: Model, design: PrefaultDesign, grid: Grid, path: Path | None) -> Sequence[Contingency]:
    """The model's own list. With another, its verdicts and the simulated ones would answer different questions."""
    covers = f"a list of contingencies ({some(design.listed)})" if design.listed else "faults on every line"
    if not path:
        if design.listed:
            raise InputError(f"the model covers {covers}: give those contingencies again")
        return line_faults(grid)
    listed = read_contingencies(path, grid)
    outages = (model.card.coverage.mix or {}).get("outages", [])
    as_trained = Study([grid], contingencies=listed).within(Domain(outages=outages))
    if list_digest(as_trained.contingencies, grid) != design.list_digest:
        raise InputError(f"{path}: is not what the model covers, which is {covers}. `dsa adapt` makes a model of it")
    return listed


def _simulate_uncertain(
    model: Model,
    design: PrefaultDesign,
    reports: list[PointReport],
    table: pd.DataFrame,
    grid: Grid,
    contingencies: Sequence[Contingency],
) -> None:
    quick_findings(grid, "batch")  # refuses one that does not start at rest
    flow = PowerFlow(grid)
    select(design.features, steady_state(grid, [flow.base]))  # refuses another grid
    solved: list[tuple[PointReport, OperatingPoint]] = []
    for row, report in enumerate(reports):
        if report["verdict"] == Verdict.UNCERTAIN:
            try:
                solved.append((report, _solve(flow, table.iloc[row])))
            except InputError as error:
                report["reason"] += f"; not simulated: {error}"
    if not solved:
        return
    engine, settings = open_engine(grid), model.card.coverage.settings().model_copy(update={"window_s": 0.0})
    points = [point for _, point in solved]
    checked = SecurityCheck(engine, flow.base, contingencies, settings, design.criteria).run(points)
    worst = [contingencies[k] for k in checked.worst]
    places = design.criteria.verdicts(engine.run(list(map(Case, points, worst)), settings).table)["where"]
    for (report, _), contingency, violation, where in zip(solved, worst, checked.violation, places, strict=True):
        report["verdict"], report["reason"] = str(Verdict.UNSTABLE if violation else Verdict.STABLE), violation
        report["simulated"], report["worst_contingency"] = True, contingency.name
        report["where"] = where


def _solve(flow: PowerFlow, row: pd.Series) -> OperatingPoint:
    """The grid's power flow at a row's loads, dispatch and outages."""
    grid = flow.grid
    base = steady_state(grid, [flow.base]).iloc[0]
    if missing := [name for name in of_kinds(base.index, GENERATORS + LOADS) if np.isnan(row.get(name, np.nan))]:
        raise InputError(f"that needs {some(missing)}")

    def power(kinds: tuple[str, str], names: Sequence[object]) -> Complexes:
        p, q = (row.reindex([f"{kind}:{name}" for name in names], fill_value=0).to_numpy(float) for kind in kinds)
        return (p + 1j * q) / grid.base_mva

    generation = power(GENERATORS, grid.generator_names)
    load = np.where(grid.buses.number > 0, power(LOADS, grid.buses.number.tolist()), flow.base.load)
    in_service = grid.branches.online & (~grid.branches.is_line | (power(LINES, branch_names(grid)) != 0))
    try:
        point = flow.solve_as_given(load, generation.real, grid.generators.online & (generation != 0), in_service)
    except DivergenceError:
        raise InputError(f"its power flow diverges in {grid.name}") from None
    ours = steady_state(grid, [point]).iloc[0]
    for kinds, tolerance in ((LINES + GENERATORS, FLOW_TOLERANCE_MW), (BUSES[:1], VOLTAGE_TOLERANCE_PU)):
        names = of_kinds(row.index, kinds)
        if (gap := (ours.reindex(names, fill_value=0) - row[names]).abs()).max() > tolerance:
            raise InputError(f"the power flow of {grid.name} differs from it in {gap.idxmax()}")
    return point
