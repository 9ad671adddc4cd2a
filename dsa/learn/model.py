"""A trained model and its files: `weights.safetensors`, and `model.json`, which says what it is and what it covers."""

import hashlib
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike
from pydantic import ValidationError

from dsa.arrays import Floats, Texts
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.learn.card import Card
from dsa.learn.core.examples import Examples, Inputs, Observation, Reader
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.spool import Rows
from dsa.learn.tasks import POST_FAULT
from dsa.learn.trust import safeguards
from dsa.learn.trust.blind_spots import UNSTABLE_CASES, BlindSpots
from dsa.learn.trust.calibration import Calibration, Risk, independent
from dsa.learn.trust.drift import NOTICE, DriftDetector
from dsa.learn.trust.verdicts import Assessment, Doubt, Verdict, decide, scores
from dsa.pmu.checks import Checks, Quality, gravest_sign
from dsa.pmu.disturbance import Dips

FORMAT_VERSION = 2  # 1 names no load model, and has weaker criteria and no whole-grid networks
CARD, WEIGHTS = "model.json", "weights.safetensors"
# A model's parts besides its network, by the prefix of their tensors' names.
PARTS = {"familiar": ("drift", DriftDetector), "blind_spots": ("blind_spots", BlindSpots)}


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    network: NeuralNetwork
    drift: DriftDetector | None = None
    blind_spots: BlindSpots | None = None

    @property
    def inputs(self) -> Inputs:
        """From windows, or a table of points, to what its network encodes. It needs no torch."""
        return self.network.inputs or self.card.design.inputs

    @property
    def reader(self) -> Reader:
        """From simulated cases to those inputs, as its own PMUs would measure them."""
        return self.card.task.reader(self.inputs, self.card.defects)

    @property
    def looks(self) -> tuple[int, ...]:
        return self.network.looks

    def features(self, windows: Floats) -> Floats:
        """From [case, channel, sample, PMU], simulated or measured; or for a pre-fault model, a table of points."""
        return self.network.encode(self.inputs(windows))

    def logits(self, features: Rows) -> Floats:
        """The log odds of instability, at the latest look; NaN where there was too little data."""
        return self.network.logits(features)

    def observe(self, windows: Floats, quality: Quality | None = None) -> Observation:
        """Of [case, channel, sample, PMU]. What is not known of their frames is estimated from each window."""
        seen = self.card.task.observe(self.inputs, windows, quality)
        return seen._replace(rows=self.network.encode(np.asarray(seen.rows)))

    def follow(self, features: Rows, dips: Dips | None, checks: Checks | None = None) -> Assessment:
        """The calibrated verdicts that stand at each look, as [case, look]. Every verdict comes from here."""
        logits, calibration = self.network.look_logits(features), self.card.calibration
        novelty = np.full(len(logits), np.nan)
        if self.drift:
            novelty = self.drift.novelty(self.network.drift_features(features), logits[:, 0] >= 0)
        doubts = self._doubts(logits, dips, checks)
        if checks and calibration and calibration.misfit_deg:
            doubts[(checks.misfit_deg > calibration.misfit_deg) & (doubts == "")] = Doubt.MISFIT.value
        told = decide(logits, self.looks, doubts, novelty, calibration.stable_below if calibration else None)
        if checks is None:
            return told
        # Where a window ends before a look, the verdict of the look before still stands.
        latest = np.cumsum(checks.reached >= self.looks[: logits.shape[1]], axis=1).clip(1) - 1
        return Assessment(*(np.take_along_axis(part, latest, axis=1) for part in told))

    def assess(self, features: Rows, dips: Dips | None, checks: Checks | None = None) -> Assessment:
        """The verdicts that stand at the latest look."""
        return Assessment(*(part[:, -1] for part in self.follow(features, dips, checks)))

    def assess_windows(self, windows: Floats) -> Assessment:
        """Of [case, channel, sample, PMU] at 120 samples a second, with NaN for anything unmeasured."""
        told, limit_deg = self.assess(*self.observe(windows)), self.card.coverage.angle_limit_deg
        for case in np.flatnonzero(told.verdict != Verdict.UNSTABLE):  # after the last look, as in a stream
            if sign := gravest_sign(windows[case], self.looks[-1], limit_deg):
                told.verdict[case] = (Verdict.UNSTABLE if sign.slipped else Verdict.UNCERTAIN).value
                told.reason[case] = "" if sign.slipped else sign.reason
        return told

    def drift_notice(self, novelty: ArrayLike) -> str | None:
        """A warning, if too many of these assessments were of unusual cases."""
        return NOTICE if self.drift and self.drift.sustained(novelty) else None

    def _doubts(self, logits: Floats, dips: Dips | None, checks: Checks | None) -> Texts:
        if checks is None and self.card.task is POST_FAULT:
            raise InputError("a post-fault verdict needs the checks of its window: call `assess_windows`")
        doubts = np.full(logits.shape, "", object)
        if checks is not None:
            doubts = safeguards.doubts(self.card.coverage, self.card.conditions, checks)
        if dips is not None:  # a case that raises no alarm may do so only because a PMU is silent
            blind = (logits[:, 0] < 0) & (doubts[:, 0] == "") & np.isnan(dips.pu).any(axis=1)
            if self.blind_spots and blind.any():
                blind[blind] = self.blind_spots.hides(dips.of_cases(blind))
            doubts[blind] = Doubt.BLIND.value
        return doubts

    def calibrated(self, held_out: Examples, risk: Risk | None = None) -> "Model":
        """`held_out` is encoded, was drawn at random, and played no part in training, tuning or choosing this model."""
        cases, risk, network = independent(held_out), risk or Risk(), self.network
        logits, (_, dips, checks) = network.look_logits(cases.rows), cases.observation
        drift = DriftDetector.of(network.drift_features(network.as_reported(cases.rows)), logits[:, 0] >= 0)
        model, counted = Model(self.card, network, drift), np.arange(len(cases))
        if dips is not None:
            # The unstable cases that shape the blind spots cannot also vouch for them.
            unstable = np.flatnonzero(cases.unstable)
            spent = unstable[: np.clip(len(unstable) - risk.unstable_needed, 0, UNSTABLE_CASES)]
            if blind_spots := BlindSpots.of(dips.of_cases(~cases.unstable), dips.of_cases(spent)):
                model, counted = replace(model, blind_spots=blind_spots), np.delete(counted, spent)
        lowest = model._lowest_scores(logits, dips, checks)[counted]
        calibration = Calibration.of(lowest, cases.unstable[counted], risk, self.card.scope, cases.kinds[counted])
        calibration = calibration.model_copy(update={"misfit_deg": safeguards.misfit_limit_deg(checks)})
        return replace(model, card=self.card.model_copy(update={"calibration": calibration}))

    def checked(self, runs: Examples, recorded: bool) -> "Model":
        """This calibrated model, with a bound for the simulator that labelled these random, independent runs."""
        assert self.card.calibration
        rows, dips, checks = runs.observation
        lowest = self._lowest_scores(self.network.look_logits(rows), dips, checks) if runs else np.empty(0)
        calibration = self.card.calibration.checked(lowest, runs.unstable, recorded)
        return replace(self, card=self.card.model_copy(update={"calibration": calibration}))

    def _lowest_scores(self, logits: Floats, dips: Dips | None, checks: Checks | None) -> Floats:
        """These decide whether a case is ever called stable, so a bound on them covers all of its looks."""
        return np.fmin.reduce(scores(logits, self.looks, self._doubts(logits, dips, checks)), axis=1)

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
