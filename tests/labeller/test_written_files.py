from dataclasses import replace

import andes
import numpy as np
import pytest

import dsa
from dsa.errors import InputError
from dsa.grids.events import BranchTrip, BusFault, Case, Contingency
from dsa.grids.lists import read_contingencies
from dsa.grids.load import load_grid, read_network
from dsa.grids.mix import FieldMix, Mix
from dsa.grids.powerflow.solve import solve_base
from dsa.grids.sampling.points import Kept, PointSampler
from dsa.grids.seasons import branch_names, bus_names
from dsa.grids.study import Study
from dsa.grids.writers.contingencies import list_content
from dsa.grids.writers.raw import RawWriter
from dsa.sim.engine import SimulationSettings, open_engine
from tests.readers.cases import DYR, generator, line, raw_text, three_winding

OUTAGES = {"units_off_share": 0.3, "lines_out_share": 0.2, "voltage_pu": (0.8, 1.2)}
MORE_DYR = "2 'GENCLS' G2 3 1 /\n3 'GENCLS' W 5 1 /\n"


def awkward(version):
    """Step-up data, remote control, a wind unit, load parts and a three-winding transformer with a winding out."""
    units = [generator(version, 2, "G2", 20, step_up=(0.002, 0.1, 1.02))]
    units += [generator(version, 3, "W", 15, v=0.99, remote=4, wind=(2, 0.95))]
    return raw_text(
        version,
        bus=["1,'ÉTÉ',230,3,7,8,9", "2,'TWO',230,2", "3,'THREE',230,2,1,1,1,0.95,0", "4,'FOUR',20", "9,'OFF',20,4"],
        more_load=["3,'B',1,2,3,10,3,8,2,6,-4,1,1" + ",0,4,1,1" * (version >= 34), "3,'C',0,1,1,50,5"],
        more_generator=units,
        more_branch=[line(version, 1, -3, "7"), line(version, 1, 9, status=0)],
        more_transformer=three_winding(version, status=2),
        area=["7,1,0,10,'NORTH'"],
    )


def with_outages(grid):
    sampler, rng = PointSampler(grid, Mix(**OUTAGES)), np.random.default_rng(0)
    while True:
        point = sampler.draw(rng, Kept(set(), set()))
        if (grid.generators.online > point.generator_online).any() and (
            grid.branches.online > point.branch_online
        ).any():
            yield point


def written(folder, grid, point, **options):
    (folder / "case.raw").write_bytes(RawWriter(grid).content(point, **options))
    return folder / "case.raw"


def assert_solves_to(file, grid, point, tolerance=1e-8):
    read = read_network(file, approximate=True)
    solved = solve_base(read)
    for names, ours, theirs in [
        (bus_names, point.voltage, solved.voltage),
        (lambda one: one.generator_names, point.generation, solved.generation),
        (branch_names, point.branch_online, solved.branch_online),
    ]:
        expected = dict(zip(names(grid), ours, strict=True))
        np.testing.assert_allclose(theirs, [expected[name] for name in names(read)], atol=tolerance)
    return read


def assert_andes_solves_to(file, grid, point):
    system = andes.load(str(file), default_config=True, no_output=True)
    assert system.PFlow.run()
    assert system.Bus.idx.v == grid.buses.number.tolist()
    np.testing.assert_allclose(system.Bus.v.v * np.exp(1j * system.Bus.a.v), point.voltage, atol=1e-4)


@pytest.fixture
def own(tmp_path):
    def own(version=33):
        (tmp_path / "own.raw").write_text(awkward(version), "cp1252")
        (tmp_path / "own.dyr").write_text(DYR + MORE_DYR)
        return load_grid(tmp_path / "own.raw", tmp_path / "own.dyr")

    return own


@pytest.mark.parametrize("version", [32, 33, 34, 35])
def test_the_users_own_file_is_edited(tmp_path, own, version):
    grid = own(version)
    for point, _ in zip(with_outages(grid), range(6), strict=False):
        assert_solves_to(written(tmp_path, grid, point, keep_schedules=True), grid, point, 1e-4)
        read = assert_solves_to(file := written(tmp_path, grid, point), grid, point)
        growth = abs(point.load[2] / grid.buses.load[2])
        np.testing.assert_allclose(read.load_parts[2], growth * np.array(grid.load_parts[2]))
    text = file.read_text("cp1252")
    assert text.count("\n") == awkward(version).count("\n")
    for kept in [
        "1,'ÉTÉ',230,3,7,8,9,",
        "7,1,0,10,'NORTH'",
        "3,'C',0,1,1,50,5",
        "1,-3,'7'",
        "200,0.002,0.25,0.002,0.1",
    ]:
        assert kept in text


def test_a_load_where_the_file_has_none(tmp_path, own):
    grid = dsa.change(own(), load_mw={2: 12.0})
    read = assert_solves_to(written(tmp_path, grid, solve_base(grid)), grid, solve_base(grid))
    assert read.buses.load[1] == pytest.approx(0.12)


def test_a_file_that_is_no_longer_the_grids_is_not_passed_off_as_it(own):
    grid = own()
    with pytest.raises(InputError, match="changed after it was read"):
        RawWriter(replace(grid, branches=replace(grid.branches, impedance=2 * grid.branches.impedance)))


@pytest.mark.parametrize("name", ["ieee118", "wecc240/240busWECC_2018_PSS33.raw"])
def test_both_readers_solve_to_the_point(tmp_path, request, name):
    grid = read_network(request.getfixturevalue("shared") / "grids" / name) if "/" in name else load_grid(name)
    point = next(with_outages(grid))
    assert_solves_to(file := written(tmp_path, grid, point), grid, point)
    assert_andes_solves_to(file, grid, point)


@pytest.mark.parametrize(
    "name", ["savnw/savnw.raw", "sd133_hvdc/sd133.raw", "ieee39_v35/IEEE39.raw", "nordic44/N44_BC.raw"]
)
def test_published_files(tmp_path, shared, name):
    grid = read_network(shared / "grids" / name, approximate=True)
    point = next(with_outages(grid))
    assert_solves_to(written(tmp_path, grid, point), grid, point, 1e-6)


@pytest.mark.parametrize("mix", [Mix(), FieldMix()], ids=["standard", "field"])
def test_sampled_events_read_back(tmp_path, mix):
    def plain(events):
        """A line that is reclosed onto its fault trips again in a list."""
        tripped = {}
        for event in events:
            if isinstance(event, BranchTrip):
                tripped.setdefault(event.branch, event)
        kept = [event for event in events if not isinstance(event, BranchTrip) or tripped[event.branch] is event]
        return sorted((type(event).__name__, *np.round(event, 9)) for event in kept)

    grid = load_grid("ieee39")
    for point, contingency in Study([grid], mix).cases(0, range(200)).cases:
        (tmp_path / "list.csv").write_bytes(list_content([contingency], grid, point))
        (read,) = read_contingencies(tmp_path / "list.csv", grid)
        assert plain(read.events) == plain(contingency.events)


def test_written_files_give_the_same_outcomes(tmp_path, own):
    grid, settings = own(), SimulationSettings(duration_s=4)
    study, engine = Study([grid], FieldMix(**OUTAGES, cases_per_point=32)), open_engine(grid)
    words = ""
    for first in (0, 32, 64):
        draw = study.cases(0, range(first, first + 32))
        point, listed = replace(draw.cases[0].point, errors=None), [contingency for _, contingency in draw.cases]
        words += "".join(draw.columns["events"])
        ours = engine.run([Case(point, contingency) for contingency in listed], settings)
        (tmp_path / "list.csv").write_bytes(list_content(listed, grid, point))
        read = load_grid(written(tmp_path, grid, point), tmp_path / "own.dyr")
        solved = solve_base(read)
        theirs = open_engine(read).run(
            [Case(solved, c) for c in read_contingencies(tmp_path / "list.csv", read)], settings
        )
        assert theirs.status.tolist() == ours.status.tolist()
        stable = ours.status == "stable"
        np.testing.assert_allclose(theirs.max_angle_deg[stable], ours.max_angle_deg[stable], atol=0.1)
    assert "trip (2)-2:G2" in words
    assert "trip (2-3-4)-4:W" in words


def test_a_fault_inside_a_transformer_is_refused(own):
    grid = own()
    inside = Contingency("star", (BusFault(int(grid.buses.number.argmin()), 0, 0.1),))
    with pytest.raises(InputError, match="inside a transformer"):
        list_content([inside], grid, solve_base(grid))
