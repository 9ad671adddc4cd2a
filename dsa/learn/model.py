"""A trained model and its files: `weights.safetensors`, and `model.json`, which says what it is and what it covers."""

import hashlib
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from importlib.metadata import version
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from pydantic import ValidationError

from dsa.arrays import Flags, Floats, Texts
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.spool import Rows
from dsa.learn.trust.blind_spots import UNSTABLE_CASES, BlindSpots
from dsa.learn.trust.calibration import Calibration, Risk, independent
from dsa.learn.trust.drift import NOTICE, DriftDetector
from dsa.pmu.disturbance import Dips, find_disturbances

FORMAT_VERSION = 2  # 1 names no load model, and has weaker criteria. Its networks and features are the same
CARD, WEIGHTS = "model.json", "weights.safetensors"
# A model's parts besides its network, by the prefix of their tensors' names.
PARTS = {"familiar": ("drift", DriftDetector), "blind_spots": ("blind_spots", BlindSpots)}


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


class Assessment(NamedTuple):
    """One entry per case."""

    logit: Floats
    novelty: Floats  # above 1, the case is unlike those of the calibration
    verdict: Texts
    reason: Texts  # a Doubt where the verdict is uncertain; otherwise empty


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    network: NeuralNetwork
    drift: DriftDetector | None = None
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
        logit, calibration = self.logits(features), self.card.calibration
        calm = logit < 0
        novelty = self.drift.novelty(features, logit >= 0) if self.drift else np.full(len(logit), np.nan)
        stable_below = calibration.stable_below if calibration else None

        # Where several doubts hold, the later one is the graver, and takes the other's place.
        reason = np.full(len(logit), "", object)
        if stable_below is None:
            reason[calm] = Doubt.NO_BOUND.value
        else:
            reason[calm & (logit >= stable_below)] = Doubt.CLOSE.value
        reason[self._blind(dips, calm)] = Doubt.BLIND.value
        reason[novelty > 1] = Doubt.DRIFT.value
        reason[~np.isfinite(logit)] = Doubt.NO_DATA.value

        verdict = np.where(calm, Verdict.STABLE.value, Verdict.UNSTABLE.value).astype(object)
        verdict[reason != ""] = Verdict.UNCERTAIN.value
        return Assessment(logit, novelty, verdict, reason)

    def assess_windows(self, windows: Floats) -> Assessment:
        """Of [case, channel, sample, PMU], with NaN for anything unmeasured."""
        return self.assess(self.features(windows), find_disturbances(windows, 1).dips)

    def drift_notice(self, novelty: ArrayLike) -> str | None:
        """A warning, if too many of these assessments were of unusual cases."""
        return NOTICE if self.drift and self.drift.sustained(novelty) else None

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
        cases, risk = independent(held_out), risk or Risk()
        logits, dips = self.logits(cases.rows), cases.dips
        drift = DriftDetector.of(self.network.as_reported(cases.rows), logits >= 0)
        model, counted = Model(self.card, self.network, drift), np.arange(len(cases))
        if dips is not None:
            # The unstable cases that shape the blind spots cannot also vouch for them.
            unstable = np.flatnonzero(cases.unstable)
            spent = unstable[: np.clip(len(unstable) - risk.unstable_needed, 0, UNSTABLE_CASES)]
            if blind_spots := BlindSpots.of(dips.of_cases(~cases.unstable), dips.of_cases(spent)):
                model, counted = replace(model, blind_spots=blind_spots), np.delete(counted, spent)
        logits[model._blind(dips, logits < 0)] = np.nan
        calibration = Calibration.of(logits[counted], cases.unstable[counted], risk, self.card.scope)
        return replace(model, card=self.card.model_copy(update={"calibration": calibration}))

    @property
    def digest(self) -> str:
        """A hash of the weights."""
        return _sha256(self._weights())[:16]

    def _weights(self) -> bytes:
        tensors = {name: value.clone() for name, value in self.network.state_dict().items()}
        for prefix, (part, _) in PARTS.items():
            arrays = asdict(getattr(self, part)) if getattr(self, part) else {}
            tensors |= {f"{prefix}.{name}": torch.from_numpy(array) for name, array in arrays.items()}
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
        for prefix, (part, kind) in PARTS.items():
            if names := [name for name in tensors if name.startswith(f"{prefix}.")]:
                parts[part] = kind(**{name.partition(".")[2]: tensors.pop(name).numpy() for name in names})
        network.load_state_dict(tensors)
    except (ValidationError, RuntimeError, TypeError) as error:
        raise InputError(f"{folder}/{CARD} is damaged: {error}") from None
    return Model(card, network, **parts)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
