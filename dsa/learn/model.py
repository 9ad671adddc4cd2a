"""A trained model and its files: `weights.safetensors`, and `model.json`, which says what it is and what it covers."""

import hashlib
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from importlib.metadata import version
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from pydantic import Field, ValidationError

from dsa.analysis.criteria import Criteria
from dsa.arrays import Flags, Floats, Texts
from dsa.data.dataset import Dataset
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.grid import Grid, LoadModel
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import Network, ScaleFreeDesign
from dsa.learn.core.spool import Rows
from dsa.learn.postfault.paper_networks import PaperDesign
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.trust.blind_spots import UNSTABLE_CASES, BlindSpots
from dsa.learn.trust.calibration import Calibration, Risk, independent
from dsa.learn.trust.drift import Familiar
from dsa.pmu.defects import Defects
from dsa.pmu.disturbance import Dips, find_disturbances
from dsa.settings import Settings
from dsa.sim.settings import SimulationSettings

FORMAT_VERSION = 2  # 1 names no load model, and has weaker criteria. Its networks and features are the same
CARD, WEIGHTS = "model.json", "weights.safetensors"
PARTS = {"familiar": Familiar, "blind_spots": BlindSpots}  # of a model, stored beside its network's tensors

Design = Annotated[ScaleFreeDesign | PaperDesign | PrefaultDesign, Field(discriminator="kind")]


class Verdict(StrEnum):
    STABLE = "stable"
    UNSTABLE = "unstable"
    UNCERTAIN = "uncertain"


class Doubt(StrEnum):
    """Why a verdict is uncertain."""

    NO_DATA = "too little data"
    DRIFT = "unlike the calibration cases"
    BLIND = "a silent PMU may be near the fault"
    NO_BOUND = "the model is not calibrated to say stable"
    CLOSE = "too close to call"


# In the order in which `Model.assess` looks for them.
_DOUBTS = [doubt.value for doubt in (Doubt.NO_DATA, Doubt.DRIFT, Doubt.BLIND, Doubt.NO_BOUND, Doubt.CLOSE)]
REASONS = np.array([*_DOUBTS, "", ""], object)
VERDICTS = np.array([Verdict.UNCERTAIN.value] * len(_DOUBTS) + [Verdict.STABLE.value, Verdict.UNSTABLE.value], object)


class Assessment(NamedTuple):
    """One entry per case."""

    logit: Floats
    novelty: Floats  # above 1, the case is unlike those of the calibration
    verdict: Texts
    reason: Texts  # a Doubt where the verdict is uncertain; otherwise empty


class Coverage(Settings):
    """The cases that a model was trained to judge."""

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

    def settings(self, engine: Literal["batch", "andes"] = "batch") -> SimulationSettings:
        """Those that its cases were labelled with."""
        return SimulationSettings(engine=engine, duration_s=self.duration_s, angle_limit_deg=self.angle_limit_deg)

    def with_loads(self, grid: Grid) -> Grid:
        """The grid with this load model, unless it was given one of its own. Format 1 had impedances by default."""
        if grid.load_model.model_fields_set:
            return grid
        return replace(grid, load_model=self.load_model or LoadModel(current=0))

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


class Card(Settings):
    design: Design
    coverage: Coverage
    provenance: dict[str, Any]  # how it was made: seeds, labels, its source, settings
    defects: Defects = Defects()  # of the PMUs that it was trained and calibrated for
    calibration: Calibration | None = None

    @property
    def conditions(self) -> Defects:
        """The measurements that its bound holds for."""
        return self.coverage.recorded if self.coverage.recorded and self.defects.ideal else self.defects

    @property
    def bound(self) -> str:
        """How far its "stable" can be trusted."""
        return self.calibration.statement if self.calibration else 'This model is uncalibrated: it never says "stable".'

    def caveats(self, dataset: Dataset) -> list[str]:
        """Why figures on this dataset may not be what a test of this model should show."""
        ours, theirs = self.coverage, Coverage.of_dataset(dataset)
        learnt_from, settings = self.provenance.get("target", {}), dataset.manifest["settings"]
        doubts = {
            "The dataset's grid is not one that the model was trained on.": not (
                set(theirs.grid_digests) <= set(ours.grid_digests)
            ),
            "The dataset measures other buses than the model was trained on.": (
                ours.pmu_buses and ours.pmu_buses != theirs.pmu_buses
            ),
            "The dataset's scenario mix is not the model's.": ours.distribution != theirs.distribution,
            "The dataset was labelled with another angle limit or duration than the model's.": (
                (ours.angle_limit_deg, ours.duration_s) != (theirs.angle_limit_deg, theirs.duration_s)
            ),
            "The dataset was simulated with another load model than the model's.": (
                ours.load_model and theirs.load_model and ours.load_model != theirs.load_model
            ),
            "The dataset was labelled by other criteria than the model's.": (
                isinstance(self.design, PrefaultDesign) and self.design.criteria != Criteria(**settings["security"])
            ),
            "The model learnt from operating points of this dataset, so these figures flatter it.": all(
                key in learnt_from and learnt_from[key] == settings.get(key) for key in ("grids", "seed")
            ),
        }
        return [doubt for doubt, holds in doubts.items() if holds]


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    network: Network
    familiar: Familiar | None = None
    blind_spots: BlindSpots | None = None

    def features(self, windows: Floats) -> Floats:
        """From [case, channel, sample, PMU], simulated or measured; or for a pre-fault model, a table of points."""
        return self.network.encode(self.card.design.inputs(windows))

    def logits(self, features: Rows) -> Floats:
        """The log odds of instability; NaN where there was too little data."""
        return self.network.logits(features)

    def assess(self, features: Rows, dips: Dips | None) -> Assessment:
        """The calibrated verdicts. `dips` is None only where no PMU is silent.

        Drift only ever takes "stable" away, so the bound needs no allowance for it.
        """
        logit = self.logits(features)
        novelty = self.familiar.novelty(features, logit >= 0) if self.familiar else np.full(len(logit), np.nan)
        below = self.card.calibration.stable_below if self.card.calibration else None
        calm = logit < 0
        no_bound, close = calm & (below is None), calm & (logit >= (below or 0))
        first = np.array(
            [~np.isfinite(logit), novelty > 1, self._blind(dips, calm), no_bound, close, calm, ~calm]
        ).argmax(0)
        return Assessment(logit, novelty, VERDICTS[first], REASONS[first])

    def assess_windows(self, windows: Floats) -> Assessment:
        """Of [case, channel, sample, PMU], with NaN for anything unmeasured."""
        return self.assess(self.features(windows), find_disturbances(windows, 1).dips)

    def _blind(self, dips: Dips | None, calm: Flags) -> Flags:
        """Which of the cases that raise no alarm may do so only because a PMU is silent."""
        if dips is None:
            return np.zeros_like(calm)
        blind = calm & np.isnan(dips.pu).any(axis=1)
        if self.blind_spots and blind.any():
            blind[blind] = self.blind_spots.hides(dips.of_cases(blind))
        return blind

    def calibrated(self, held_out: Examples, risk: Risk | None = None) -> "Model":
        """`held_out` is encoded, was drawn at random, and played no part in training, tuning or choosing this model."""
        cases, covered = independent(held_out), self.card.coverage
        scope = f"scenario mix {covered.mix_digest}" if covered.mix_digest else "cases like those of its dataset"
        scope += f" of {', '.join(dict.fromkeys(covered.grids))}"
        scope += f" with {len(covered.contingencies)} listed contingencies" if covered.contingencies else ""
        scope += f" ({self.card.conditions})" if self.card.design.kind != "prefault" else ""
        risk, logits, dips = risk or Risk(), self.logits(cases.rows), cases.dips
        familiar = Familiar.of(self.network.as_reported(cases.rows), logits >= 0)
        model, counted = Model(self.card, self.network, familiar), np.arange(len(cases))
        if dips is not None:
            # The unstable cases that shape the blind spots cannot also vouch for them.
            unstable = np.flatnonzero(cases.unstable)
            spent = unstable[: np.clip(len(unstable) - risk.unstable_needed, 0, UNSTABLE_CASES)]
            if blind_spots := BlindSpots.of(dips.of_cases(~cases.unstable), dips.of_cases(spent)):
                model, counted = replace(model, blind_spots=blind_spots), np.delete(counted, spent)
        logits[model._blind(dips, logits < 0)] = np.nan
        calibration = Calibration.of(logits[counted], cases.unstable[counted], risk, scope)
        return replace(model, card=self.card.model_copy(update={"calibration": calibration}))

    @property
    def digest(self) -> str:
        """A hash of the weights."""
        return _sha256(self._weights())[:16]

    def _weights(self) -> bytes:
        tensors = {name: value.clone() for name, value in self.network.state_dict().items()}
        for part in PARTS:
            arrays = asdict(getattr(self, part)) if getattr(self, part) else {}
            tensors |= {f"{part}.{name}": torch.from_numpy(array) for name, array in arrays.items()}
        return safetensors.torch.save(tensors)

    def save(self, folder: Folder) -> None:
        """The card goes last, so a folder that has one is complete."""
        weights = self._weights()
        folder.write(WEIGHTS, weights)
        header = {"format_version": FORMAT_VERSION, "gridsa": version("gridsa"), "weights_sha256": _sha256(weights)}
        folder.write_json(CARD, header | self.card.model_dump(mode="json"))


def is_model(folder: Folder) -> bool:
    return folder.exists(CARD)


def load_model(location: str | PathLike[str] | Folder) -> Model:
    """Reads tensors and JSON only, so a model from elsewhere cannot run code."""
    folder = Folder(location)
    if not is_model(folder):
        hint = f" Did you mean {folder / 'model'}?" if is_model(folder / "model") else ""
        raise InputError(f"{folder} is not a model: it has no {CARD}.{hint}")
    stored = folder.read_json(CARD)
    found = stored.get("format_version") if isinstance(stored, dict) else None
    if found not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{folder} is a model of format {found}, and this gridsa reads up to {FORMAT_VERSION}")
    weights = folder.read(WEIGHTS)
    if _sha256(weights) != stored.get("weights_sha256"):
        raise InputError(f"{folder}/{WEIGHTS} is damaged, or belongs to another model: its checksum differs")
    try:
        card = Card.model_validate({name: stored[name] for name in Card.model_fields if name in stored})
        network = card.design.build().eval()
        tensors = safetensors.torch.load(weights)
        parts: dict[str, Any] = {}
        for part, kind in PARTS.items():
            if names := [name for name in tensors if name.startswith(f"{part}.")]:
                parts[part] = kind(**{name.partition(".")[2]: tensors.pop(name).numpy() for name in names})
        network.load_state_dict(tensors)
    except (ValidationError, RuntimeError, TypeError) as error:
        raise InputError(f"{folder}/{CARD} is damaged: {error}") from None
    return Model(card, network, **parts)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
