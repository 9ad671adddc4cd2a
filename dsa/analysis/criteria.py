"""The one meaning of "secure". Every check is written as what must hold, so a missing figure fails it."""

from enum import StrEnum
from string import Formatter
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from dsa.arrays import Floats
from dsa.settings import Settings
from dsa.sim.results import COLUMNS, Status
from dsa.sim.swings import GROWING_BELOW_PER_S


class Violation(StrEnum):
    """From the worst to the mildest."""

    ANGLE = "angle"
    VOLTAGE = "voltage"
    OVERVOLTAGE = "overvoltage"
    FREQUENCY = "frequency"
    LOST_LOAD = "lost-load"
    LOST_GENERATION = "lost-generation"
    DAMPING = "damping"
    UNSETTLED = "unsettled"
    FAILED = "failed"


# What is said of each, from a case's row.
WHERE = {
    Violation.ANGLE: "{critical_machines} broke away at {separation_s:.2f} s",
    Violation.VOLTAGE: "bus {lowest_voltage_bus} is at {recovered_voltage_pu:.3f} pu",
    Violation.OVERVOLTAGE: "bus {highest_voltage_bus} is at {highest_voltage_pu:.3f} pu",
    Violation.FREQUENCY: "{frequency_deviation_hz:+.2f} Hz, most at machine {frequency_machine}",
    Violation.LOST_LOAD: "{lost_load_mw:.0f} MW, most at bus {lost_load_bus}",
    Violation.LOST_GENERATION: "{lost_generation_mw:.0f} MW, most at bus {lost_generation_bus}",
    Violation.DAMPING: "swings decay by {swing_decay_per_s:.3f} per second, widest at machine {swinging_machine}",
    Violation.UNSETTLED: "not coming to rest by {run_s:.1f} s, and machine {swinging_machine} swings widest",
    Violation.FAILED: "{reason}",
}


class Criteria(Settings):
    """What a secure case must do beyond keeping synchronism. None leaves a check out."""

    min_voltage: float | None = Field(default=0.8, ge=0, le=1.5)  # pu, once voltages count as recovered
    max_voltage: float | None = Field(default=1.2, gt=0)  # likewise
    max_frequency_deviation: float | None = Field(default=0.5, gt=0)  # Hz
    min_decay: float | None = 0.0  # of the swings, per second
    max_lost_load: float | None = Field(default=300.0, ge=0)  # MW
    max_lost_generation: float | None = Field(default=3000.0, ge=0)  # MW
    max_lost_share: float | None = Field(default=0.2, ge=0, le=1)  # either of those, of the grid's load
    must_settle: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """Those datasets and models were labelled by voltage and growing swings alone."""
        if not (isinstance(stored, dict) and "damped_swings" in stored):
            return stored
        decay = GROWING_BELOW_PER_S if stored["damped_swings"] else None
        return ANGLES_ALONE.model_dump() | {"min_voltage": stored["recovered_voltage_pu"] or None, "min_decay": decay}

    def margins(self, runs: pd.DataFrame) -> dict[Violation, Floats]:
        """What each run has to spare, in the limit's own unit, for each check beyond the angles that is made.

        A check holds where its margin is zero or more. Once a run has failed or lost synchronism, it has none.
        """

        def figure(name: str) -> Floats:
            return runs[name].to_numpy(float)

        def below(values: Floats, *limits: float | Floats | None) -> Floats | None:
            given = [limit - values for limit in limits if limit is not None]
            return np.min(given, axis=0) if given else None

        def above(values: Floats, limit: float | None) -> Floats | None:
            return None if limit is None else values - limit

        most_mw = None if self.max_lost_share is None else self.max_lost_share * figure("load_mw")
        spare = {
            Violation.VOLTAGE: above(figure("recovered_voltage_pu"), self.min_voltage),
            Violation.OVERVOLTAGE: below(figure("highest_voltage_pu"), self.max_voltage),
            Violation.FREQUENCY: below(abs(figure("frequency_deviation_hz")), self.max_frequency_deviation),
            Violation.LOST_LOAD: below(figure("lost_load_mw"), self.max_lost_load, most_mw),
            Violation.LOST_GENERATION: below(figure("lost_generation_mw"), self.max_lost_generation, most_mw),
            Violation.DAMPING: above(figure("swing_decay_per_s"), self.min_decay),
            Violation.UNSETTLED: np.where(runs.settled, 1.0, -1.0) if self.must_settle else None,
        }
        stable = (runs.status == Status.STABLE).to_numpy()
        return {check: np.where(stable, margin, np.nan) for check, margin in spare.items() if margin is not None}

    @property
    def checks(self) -> list[Violation]:
        """Those that have a margin: the angles, and then the others that are made."""
        return [Violation.ANGLE, *self.margins(pd.DataFrame(columns=COLUMNS))]

    def violations(self, runs: pd.DataFrame) -> pd.DataFrame:
        """A column of flags per `Violation`. Once a run has failed or lost synchronism, the others mean nothing."""
        stable, unstable = (runs.status == Status.STABLE).to_numpy(), (runs.status == Status.UNSTABLE).to_numpy()
        found = dict.fromkeys(Violation, np.zeros(len(runs), bool))
        found |= {check: stable & ~(margin >= 0) for check, margin in self.margins(runs).items()}
        return pd.DataFrame(found | {Violation.ANGLE: unstable, Violation.FAILED: ~(stable | unstable)}, runs.index)

    def verdicts(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Per case: `secure`, its `violations` with spaces between, and `where` each lies."""
        found = self.violations(runs)
        names, places = np.full((2, len(runs)), "", object)
        for violation, text in WHERE.items():
            rows = np.flatnonzero(found[violation])
            fields = [field for _, field, _, _ in Formatter().parse(text) if field]
            for k, *figures in zip(rows, *(runs[field].iloc[rows].tolist() for field in fields), strict=True):
                place = f"{violation}: {text.format_map(dict(zip(fields, figures, strict=True)))}"
                names[k] = f"{names[k]} {violation}".lstrip()
                places[k] = f"{places[k]}; {place}".removeprefix("; ")
        return pd.DataFrame({"secure": ~found.any(axis=1), "violations": names, "where": places}, runs.index)

    def __str__(self) -> str:
        checks = {
            "voltages recover to {:g} pu": self.min_voltage,
            "voltages are then at most {:g} pu": self.max_voltage,
            "frequency stays within {:g} Hz": self.max_frequency_deviation,
            "swings decay by {:g} per second or more": self.min_decay,
            "at most {:g} MW of load is lost": self.max_lost_load,
            "at most {:g} MW of generation is lost": self.max_lost_generation,
            "neither loss is over {:.0%} of the load": self.max_lost_share,
            "the run settles": self.must_settle or None,
        }
        stated = [text.format(limit) for text, limit in checks.items() if limit is not None]
        return ", ".join(["machines keep synchronism", *(stated or ["and nothing else is checked"])])


ANGLES_ALONE = Criteria.model_validate(dict.fromkeys(Criteria.model_fields) | {"must_settle": False})
PRESETS = {"all": Criteria(), "angles": ANGLES_ALONE}
