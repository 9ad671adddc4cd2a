"""What an engine returns for a batch of cases."""

from dataclasses import dataclass, fields
from enum import StrEnum

import numpy as np
import pandas as pd

from dsa.arrays import Flags, Floats, Ints, Texts

PMU_RATE_HZ = 120
CHANNELS = ("v_pu", "angle_deg", "frequency_deviation_hz")


class Status(StrEnum):
    STABLE = "stable"
    UNSTABLE = "unstable"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class Results:
    """One entry per case, in the order given. Figures that a run did not reach are NaN."""

    status: Texts  # Status values
    reason: Texts  # why a case failed; otherwise empty
    run_s: Floats  # how long the run lasted
    settled: Flags  # by then the machines had separated, or the grid was coming to rest
    max_angle_deg: Floats
    separation_s: Floats  # when the angle limit was first reached
    critical_machines: Texts  # of an unstable case, those that broke away, as BUS:ID with spaces between
    islands: Ints  # parts of the network that hold a synchronous machine at the end
    load_mw: Floats  # before the events
    lost_generation_mw: Floats  # tripped, or cut off from the largest island. A negative load is generation
    lost_generation_bus: Texts  # of the largest such loss
    lost_load_mw: Floats  # and a unit that draws power is load
    lost_load_bus: Texts  # likewise
    recovered_voltage_pu: Floats  # the lowest of any bus of the largest island, once `recovery_s` has passed
    lowest_voltage_bus: Texts
    highest_voltage_pu: Floats  # likewise
    highest_voltage_bus: Texts
    frequency_deviation_hz: Floats  # the largest, with its sign, of the largest island's centre of inertia
    frequency_machine: Texts  # the one farthest off nominal at that moment
    swing_decay_per_s: Floats  # late in the run; negative if swings were growing, and infinite if they had died out
    swings_growing: Flags
    swinging_machine: Texts  # the one that swung hardest then
    # float32 [case, channel, sample, PMU], at PMU_RATE_HZ. Sample 0 is the state just before t = 0, and a sample at
    # an event's instant is taken just before it. Angles are unwrapped in time, in the synchronous frame; frequency
    # is their backward difference.
    window: Floats
    # With `traces`: time_s, angle_deg:BUS:ID, speed_pu:BUS:ID and v_pu:BUS of each case, at PMU_RATE_HZ.
    traces: list[pd.DataFrame] | None = None

    @property
    def table(self) -> pd.DataFrame:
        """A row per case, with everything but the window and the traces."""
        return pd.DataFrame({name: getattr(self, name) for name in COLUMNS})


COLUMNS = [field.name for field in fields(Results) if field.name not in ("window", "traces")]


# What an engine writes down of each case. Buses and units are positions in the grid, or -1.
FIGURES = (
    *("run_s", "max_angle_deg", "separation_s", "load_mw", "lost_generation_mw", "lost_load_mw"),
    *("recovered_voltage_pu", "highest_voltage_pu", "frequency_deviation_hz", "swing_decay_per_s"),
)
BUSES = ("lost_load_bus", "lost_generation_bus", "lowest_voltage_bus", "highest_voltage_bus")
UNITS = ("frequency_machine", "swinging_machine")
OUTCOME = np.dtype(
    [(name, "f8") for name in FIGURES]
    + [(name, "i8") for name in (*BUSES, *UNITS, "islands", "failure", "frames", "passes")]
    + [("settled", "?")],
    align=True,
)


def blank_outcomes(count: int) -> Floats:
    outcome = np.zeros(count, OUTCOME)
    outcome[list(FIGURES)], outcome[[*BUSES, *UNITS]] = np.nan, -1
    return outcome
