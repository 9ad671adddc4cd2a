"""No result hides what is known against it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.errors import InputError
from dsa.grids.grid import LoadModel, LoadParts
from dsa.grids.load import load_grid
from dsa.grids.study import Study
from dsa.learn.core.coverage import Coverage
from dsa.sim.findings import warnings_of
from tests.reference.small_grid import small_grid

INPUTS = Path(__file__).parent / "inputs"
WIDENED = "unit 2:1 starts beyond its limit SEXS EMAX, widened from 1.2 to 1.913"


@pytest.mark.parametrize("command", ["screen", "simulate", "simulate --operating-points 1"])
def test_a_widened_limit_is_in_the_json_the_manifest_and_the_report(dsa, command):
    result = dsa(f"{command} {INPUTS}/g.raw --dyr {INPUTS}/low.dyr --contingencies {INPUTS}/f.csv --out d")
    manifest = json.loads(Path("d/_manifest.json").read_text())
    assert WIDENED in result["warnings"]
    assert (manifest["warnings"], manifest["load_model"]) == (result["warnings"], LoadModel().model_dump())
    if command == "screen":
        assert WIDENED in (page := Path("d/report.html").read_text())
        assert "Loads: P: 100% current; Q: 100% admittance" in page


def test_a_repeated_screen_keeps_a_users_notes(dsa):
    dsa("screen ieee9 --out d")
    noted = Path("d/screen.csv").read_text().replace("name,", "note,name,", 1)
    Path("d/screen.csv").write_text(noted)
    assert Path(dsa("screen ieee9 --out d")["table"]).name == "screen-2.csv"
    assert Path("d/screen.csv").read_text() == noted


@pytest.mark.parametrize(
    ("unit", "options", "warning"),
    [
        ({"REGCA1": {}, "REECB1": {"Vdip": 1.05}}, {}, "REECB1 of unit 1:1: starts in a dip"),
        ({"REGCA1": {}, "REECB1": {"Vup": 1.0}}, {}, "so Vup is raised"),
        ({"REGCA1": {"Brkpt": 1.1, "Lvpl1": 0.2}}, {}, "low-voltage power line is made steeper"),
        ({"REGCA1": {}, "REECA1": {f"Ip{k}": 0.1 for k in range(1, 5)}}, {}, "table of Ip limits is raised"),
        ({"GENROU": {}}, {"rating_mva": 20.0}, "far beyond its rating of 20 MVA"),
    ],
)
def test_what_gives_way_to_the_initial_point_is_named(unit, options, warning):
    assert any(warning in line for line in warnings_of(small_grid(unit, **options)[0]))
    assert not any(warning in line for line in warnings_of(small_grid({name: {} for name in unit})[0]))


def test_a_files_own_load_parts_are_stated():
    grid = replace(small_grid(load=0.3 + 0j)[0], load_parts={3: LoadParts(current=0.2)})
    assert "at 1 buses (20 MW)" in warnings_of(grid)[0]


def test_a_grid_that_does_not_start_at_rest_is_refused(tmp_path):
    grid, _ = small_grid({"REGCA1": {"Lvpnt0": 1.1, "Lvpnt1": 1.2}})  # no current passes at its voltage
    with pytest.raises(InputError, match=r"does not start at rest|cannot be initialised"):
        write_dataset(LocalPool(), Folder(tmp_path / "d"), Recipe(Study([grid]), 0), 1)
    assert not (tmp_path / "d").exists()


def test_a_grid_takes_the_models_loads_unless_it_was_given_its_own():
    trained, own = LoadModel(power=0.2), LoadModel(current=1)
    covered = Coverage.of_recipe(Recipe(Study([load_grid("ieee9", load_model=trained)]), 0))
    assert covered.with_loads(load_grid("ieee9")).load_model == trained
    assert covered.with_loads(load_grid("ieee9", load_model=own)).load_model == own
    assert covered.model_copy(update={"load_model": None}).with_loads(load_grid("ieee9")).load_model.is_impedance
