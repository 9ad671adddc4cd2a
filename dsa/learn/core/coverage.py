"""The cases that a model was trained to judge."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.grids.grid import Grid, LoadModel
from dsa.pmu.defects import Defects
from dsa.settings import Settings
from dsa.sim.settings import SimulationSettings


class Coverage(Settings):
    grids: list[str]  # names
    grid_digests: list[str]
    frequency_hz: float
    pmu_buses: list[int]  # empty for a model of several grids
    contingencies: list[str] | None  # names; empty for sampled line faults, None where a dataset does not say
    mix: dict[str, Any] | None
    mix_digest: str | None
    angle_limit_deg: float
    duration_s: float | None  # None where runs lasted until they settled
    approximations: list[str]
    warnings: list[str] = Field(default_factory=list)  # about the grids' data
    load_model: LoadModel | None = None  # None for recorded events, and in a model of format 1
    generators: dict[int, list[str]] = Field(default_factory=dict)  # `BUS:ID` of the units at each measured bus
    recorded: Defects | None = None  # the worst defects of its cases, if those were recordings

    @property
    def distribution(self) -> dict[str, Any]:
        """The mix, but for how many cases share an operating point, which makes no case likelier."""
        return {name: value for name, value in (self.mix or {}).items() if name != "cases_per_point"}

    @property
    def facts(self) -> dict[str, Any]:
        """As `Recipe.facts`."""
        return self.model_dump(include={"load_model", "approximations", "warnings"})

    def facts_with(self, approximations: Iterable[str], warnings: Iterable[str]) -> dict[str, Any]:
        """Its `facts`, and these besides."""
        return self.facts | {
            "approximations": list(dict.fromkeys([*self.approximations, *approximations])),
            "warnings": list(dict.fromkeys([*self.warnings, *warnings])),
        }

    def measured(self, defects: Defects) -> Defects:
        """How its cases are measured, once they are given these defects."""
        return self.recorded if self.recorded and defects.ideal else defects

    def settings(self, engine: Literal["batch", "andes"] = "batch") -> SimulationSettings:
        """Those that its cases were labelled with."""
        return SimulationSettings(engine=engine, duration_s=self.duration_s, angle_limit_deg=self.angle_limit_deg)

    def with_loads(self, grid: Grid) -> Grid:
        """The grid with this load model, unless it was given one of its own. Format 1 had impedances by default."""
        return grid.with_default_loads(self.load_model or LoadModel(current=0))

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> Self:
        study, first = recipe.study, recipe.study.grids[0]
        generators: dict[int, list[str]] = {}
        for unit in np.flatnonzero(np.isin(first.generators.bus, study.measured[0]) & first.generators.online):
            bus = int(first.buses.number[first.generators.bus[unit]])
            generators.setdefault(bus, []).append(first.generator_names[unit])
        return cls(
            grids=[grid.name for grid in study.grids],
            grid_digests=[grid.digest for grid in study.grids],
            frequency_hz=study.grids[0].frequency_hz,
            pmu_buses=study.measured_numbers.tolist(),
            contingencies=[contingency.name for contingency in study.contingencies],
            mix=study.mix.model_dump(mode="json"),
            mix_digest=study.mix.digest,
            angle_limit_deg=recipe.settings.angle_limit_deg,
            duration_s=recipe.settings.duration_s,
            generators=generators,
            **recipe.facts,
        )

    @classmethod
    def of_dataset(cls, dataset: Dataset) -> Self:
        manifest, settings = dataset.manifest, dataset.manifest["settings"]
        return cls(
            grids=[manifest["grid"]],
            grid_digests=settings["grids"],
            frequency_hz=manifest["frequency_hz"],
            pmu_buses=manifest["window"]["pmu_buses"],
            contingencies=None,
            mix=manifest["mix"],
            mix_digest=manifest["mix_digest"],
            angle_limit_deg=settings["simulation"]["angle_limit_deg"],
            duration_s=settings["simulation"]["duration_s"],
            approximations=manifest["approximations"],
            warnings=manifest.get("warnings", []),
            load_model=manifest.get("load_model"),
            recorded=manifest.get("recorded"),
        )
