"""The cases that a model was trained to judge."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, Literal, Self

from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.data.provenance import had_list
from dsa.data.simulate import Recipe
from dsa.grids.grid import Grid, LoadModel
from dsa.grids.mix import EventKind
from dsa.grids.sampling.domain import mix_of
from dsa.grids.study import Plan
from dsa.pmu.defects import Defects
from dsa.settings import Settings
from dsa.sim.settings import SimulationSettings


class Coverage(Settings):
    grids: list[str]  # names
    grid_digests: list[str]
    frequency_hz: float
    pmu_buses: list[int]  # empty for a model of several grids
    contingencies: list[str] | None  # names; empty for sampled line faults, None where a dataset does not say
    listed: bool = False  # whether that dataset's came from a list
    mix: dict[str, Any] | None
    mix_digest: str | None
    angle_limit_deg: float
    duration_s: float | None  # None where runs lasted until they settled
    approximations: list[str]
    warnings: list[str] = Field(default_factory=list)  # about the grids' data
    load_model: LoadModel | None = None  # None for recorded events, and in a model of format 1
    generators: dict[int, list[str]] = Field(default_factory=dict)  # `BUS:ID` of the units at each bus
    recorded: Defects | None = None  # the worst defects of its cases, if those were recordings

    @property
    def distribution(self) -> dict[str, Any]:
        """The mix, but for how many cases share an operating point, which makes no case likelier."""
        return {name: value for name, value in (self.mix or {}).items() if name != "cases_per_point"}

    @property
    def kinds(self) -> list[str]:
        """Of the events that were sampled. Empty for a list, and for recordings."""
        sampled = not (self.contingencies or self.listed)
        return [kind.value for kind in mix_of(self.mix).kinds] if self.mix and sampled else []

    @property
    def only_faults(self) -> bool:
        """Whether every one of its cases began with a fault, which was cleared."""
        return bool(self.kinds) and EventKind.LOSS_OF_SUPPLY not in self.kinds

    @property
    def events(self) -> str:
        """In words."""
        if self.contingencies:
            return f"the {len(self.contingencies):,} listed contingencies"
        if not (self.kinds and self.mix):
            return "cases like those of its dataset"
        kinds = [kind.replace("_", " ") for kind in self.kinds]
        described = "one three-phase line fault, cleared by tripping the line"
        return f"the {mix_of(self.mix).name} mix ({', '.join(kinds) if len(kinds) > 1 else described})"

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

    def to_add(self, defects: Defects) -> Defects:
        """Only simulated windows need ordinary PMUs' defects: recordings have their own."""
        return defects.given if self.recorded else defects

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
        for name in compress(first.generator_names, first.generators.online):
            generators.setdefault(int(name.partition(":")[0]), []).append(name)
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
            listed=had_list(manifest.get("inputs") or {}) or manifest.get("plan", Plan.SAMPLED) != Plan.SAMPLED,
            mix=manifest["mix"],
            mix_digest=manifest["mix_digest"],
            angle_limit_deg=settings["simulation"]["angle_limit_deg"],
            duration_s=settings["simulation"]["duration_s"],
            approximations=manifest["approximations"],
            warnings=manifest.get("warnings", []),
            load_model=manifest.get("load_model"),
            recorded=manifest.get("recorded"),
        )
