"""The front door: what `import dsa` gives, and what the commands call. Equipment goes by its numbers."""

# ruff: noqa: F401
from dsa.analysis.check import check_grid as check
from dsa.analysis.criteria import Criteria
from dsa.api.events import fault, trip
from dsa.api.grids import buses, change, units
from dsa.api.learning import load_model, transfer
from dsa.api.screening import screen
from dsa.api.simulation import simulate
from dsa.errors import InputError
from dsa.grids.grid import LoadModel
from dsa.grids.load import load_grid
