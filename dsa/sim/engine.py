"""The way to either engine."""

from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.sim.interface import Engine
from dsa.sim.settings import SimulationSettings

__all__ = ["Engine", "SimulationSettings", "open_engine"]


def open_engine(grid: Grid, name: str = "batch") -> Engine:
    """Load a grid into an engine. That takes far longer than a case does, so keep the engine."""
    match name.lower():
        case "batch":
            from dsa.sim.batch.engine import BatchEngine

            return BatchEngine(grid)
        case "andes":
            from dsa.sim.reference.engine import AndesEngine

            return AndesEngine(grid)
    raise InputError(f"there is no engine named {name!r}: they are batch and andes")
