"""Splitting each bus's load into the parts that do not behave as an admittance."""

import numpy as np

from dsa.arrays import Complexes, Floats, Ints
from dsa.grids.grid import Grid, LoadParts
from dsa.grids.model_errors import ModelErrors


class LoadSplit:
    """The buses that have such parts, and their sizes at an operating point.

    As in PSS/E's conversion, the load model applies only to what the file gives as constant power. The file's own
    current and admittance parts keep their kind, and grow with the apparent power of their bus's load. With errors of
    model, every load has a current part.
    """

    def __init__(self, grid: Grid, with_errors: bool = False) -> None:
        self.model = grid.load_model
        own = np.array([grid.load_parts.get(bus, LoadParts()) for bus in range(len(grid.buses.load))], complex)
        converted = (grid.buses.load != 0) | own.any(axis=1)
        self.buses: Ints = np.flatnonzero((converted & (with_errors or not self.model.is_impedance)) | (own[:, 0] != 0))
        self._size = abs(grid.buses.load[self.buses])
        self._current, self._admittance = own[self.buses].T

    def parts(self, load: Complexes, errors: ModelErrors | None = None) -> dict[str, Floats]:
        """From loads [..., bus], the parameters of ZIP [..., one of `buses`]. Those always at 0 are left out."""
        load, model = load[..., self.buses], self.model
        growth = np.divide(abs(load), self._size, out=np.ones(load.shape), where=self._size > 0)
        current, converted = growth * self._current, load - growth * (self._current + self._admittance)
        parts = {}
        if model.current or self._current.real.any():
            parts["pI"] = model.current * converted.real + current.real
        if errors:
            parts["pI"] = parts.get("pI", 0) + errors.load_current[..., self.buses] * converted.real
        if model.current_q or self._current.imag.any():
            parts["qI"] = model.current_q * converted.imag + current.imag
        if model.power:
            parts["pP"] = model.power * converted.real
        if model.power_q:
            parts["qP"] = model.power_q * converted.imag
        return parts
