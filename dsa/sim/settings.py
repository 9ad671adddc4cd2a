"""How cases are to be run."""

from typing import Literal

from pydantic import Field

from dsa.settings import Settings
from dsa.sim.results import PMU_RATE_HZ

LONGEST_RUN_S = 20.0


class SimulationSettings(Settings):
    engine: Literal["batch", "andes"] = "batch"
    duration_s: float | None = Field(None, gt=0, le=600)  # by default, until the outcome is settled
    window_s: float = Field(0.5, ge=0, le=60)  # of PMU data; no run stops early before its end
    angle_limit_deg: float = Field(360.0, gt=0)
    early_stop: bool = True
    recovery_s: float = Field(2.0, ge=0)  # voltages count as recovered this long after the last event
    max_step_s: float | None = Field(None, ge=1e-5)  # by default each engine chooses
    precision: Literal["single", "double"] = "single"  # of the batch engine
    traces: bool = False

    @property
    def longest_s(self) -> float:
        """No run lasts longer."""
        return float(self.duration_s or LONGEST_RUN_S)

    @property
    def window_frames(self) -> int:
        return round(self.window_s * PMU_RATE_HZ) + 1


def run_length(duration_s: float | None) -> str:
    """In words, for a report."""
    return f"{duration_s:g} s" if duration_s else f"until settled, and at most {LONGEST_RUN_S:g} s"
