"""Training a model from scratch, and keeping it unless a baseline does better.

The job's folder is the model's, and also gets `result.json`.
"""

from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel, Field

from dsa.arrays import Flags
from dsa.data.dataset import Dataset
from dsa.data.storage import MANIFEST, Folder
from dsa.errors import InputError
from dsa.learn.core.baselines import baseline_alarms, clearly_beats
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.scores import Score, alarms, score
from dsa.learn.core.supervised import Training
from dsa.learn.core.training import is_leader
from dsa.learn.metrics import Evaluation, evaluate
from dsa.learn.model import CARD, Model, is_model, load_model
from dsa.learn.trust.calibration import Risk
from dsa.pmu.defects import ORDINARY, Defects
from dsa.workflows.compute import RESULT, Compute
from dsa.workflows.split import HELD_OUT_FOLDS, SplitDataset

KIND = "trained model"
BASELINES = {
    "majority": "always answering the majority class",
    "threshold": "the best single threshold",
    "boosting": "gradient boosting",
}


class Validation(BaseModel):
    """How networks and baselines that learnt from the tuning cases fared on the validation cases."""

    networks: list[tuple[str, Score]]  # those that were tried, by name. The last is the chosen one
    baselines: dict[str, Score]
    beaten_by: list[str]  # the baselines that clearly beat the chosen network
    beats: list[str]  # and those that it clearly beats


class TrainResult(BaseModel, arbitrary_types_allowed=True):
    folder: Folder = Field(exclude=True)
    task: str
    coverage: Coverage
    validation: Validation | None  # None of a model that release 0.1.0 trained
    held_out: Evaluation | None  # None if no model was kept. Its baselines include those that learn

    @property
    def model(self) -> Model:
        if self.held_out is None:
            raise InputError(self.refusal)
        return load_model(self.folder)

    @property
    def refusal(self) -> str:
        return (
            f"no model was kept, since {self._defeat}. More operating points, `dsa tune` or more --min-steps may "
            "help. --keep-beaten keeps such a model all the same."
        )

    @property
    def cautions(self) -> list[str]:
        """Why a model that was kept may be of little use."""
        found, held_out = self.validation, self.held_out
        cautions = []
        if found and found.beaten_by:
            cautions.append(f"This model was kept on request, although {self._defeat}.")
        elif found and "majority" not in found.beats:
            cautions.append(f"This model was not shown to do better than {BASELINES['majority']}.")
        if held_out and held_out.notice_of_use:
            cautions.append(f"{held_out.notice_of_use} Give it more cases.")
        return cautions

    @property
    def _defeat(self) -> str:
        found = self.validation
        assert found is not None
        winner = max(found.beaten_by, key=lambda name: found.baselines[name].accuracy or 0)
        theirs, (_, ours) = found.baselines[winner], found.networks[-1]
        return (
            f"{BASELINES[winner]} clearly beats the network: it is {theirs.accuracy:.1f}% accurate on "
            f"{ours.cases:,} validation cases, against {ours.accuracy:.1f}%"
        )


def train(
    dataset: Dataset,
    folder: Folder,
    *,
    training: Training = Training(),
    risk: Risk = Risk(),
    defects: Defects = ORDINARY,
    keep_beaten: bool = False,
    seed: int = 0,
    compute: Compute | None = None,
) -> TrainResult:
    """Train a model into `folder`, unless a baseline clearly beats it. The held-out points test and calibrate it."""
    if risk.calibration_cases:
        raise InputError("calibration cases are for jobs that simulate: `train` calibrates on its held-out cases")
    data, compute = SplitDataset(dataset, seed, defects), compute or Compute()
    settings = data.identity | {"training": data.task.settled(training).model_dump(), "risk": risk.model_dump()}
    job = _Training(data, folder, data.task.attempts(training, dataset), risk, keep_beaten)
    if is_model(folder) and folder.exists(MANIFEST) and "attempts" not in folder.read_json(MANIFEST)["settings"]:
        compute.run_job(folder, KIND, settings, lambda: None, CARD)  # refuses other settings
        return job.released_result()
    for folds in (data.learning, data.tuning):  # refuses now what would fail on a worker
        data.to_learn(training, folds)
    attempts = {f"attempt {k}": attempt.model_dump() for k, attempt in enumerate(job.attempts, 1)}
    work = partial(compute.train, folder, "Training", job.run)
    settings |= {"attempts": attempts, "keep_beaten": keep_beaten}
    compute.run_job(folder, KIND, settings, work, inputs=dataset.manifest.get("inputs"))
    return TrainResult(folder=folder, **folder.read_json(RESULT))


@dataclass(frozen=True, eq=False)
class _Training:
    data: SplitDataset
    folder: Folder
    attempts: list[Training]
    risk: Risk
    keep_beaten: bool

    def run(self) -> None:
        """On every worker. They train the same networks, so they all make the same choice."""
        data, validation, held_out = self.data, self._validate(), None
        if self.keep_beaten or not validation.beaten_by:
            model = data.trained(self.attempts[len(validation.networks) - 1], data.learning)
            held_out = self._keep(model) if is_leader() else None
        if is_leader():
            self.folder.write_json(RESULT, self._result(validation, held_out).model_dump())

    def released_result(self) -> TrainResult:
        """Release 0.1.0 compared nothing, and always held out the same folds."""
        model = load_model(self.folder)
        return self._result(None, evaluate(model, self.data.encoded(model, range(HELD_OUT_FOLDS[0]))))

    def _validate(self) -> Validation:
        """Try each attempt in turn, until one is not beaten."""
        data, networks = self.data, []
        unstable = data.part(data.validation).unstable
        for attempt in self.attempts:
            model = data.trained(attempt, data.tuning)
            ours = alarms(model.logits(data.encoded(model, data.validation).rows))
            rivals = self._baselines(model, data.tuning, data.validation)
            networks.append((data.task.network_name(attempt), score(unstable, ours)))
            if not (beaten_by := [name for name, theirs in rivals.items() if clearly_beats(theirs, ours, unstable)]):
                break
        return Validation(
            networks=networks,
            baselines={name: score(unstable, theirs) for name, theirs in rivals.items()},
            beaten_by=beaten_by,
            beats=[name for name, theirs in rivals.items() if clearly_beats(ours, theirs, unstable)],
        )

    def _keep(self, model: Model) -> Evaluation:
        """Only here, with every choice made, does a model meet the held-out cases."""
        data = self.data
        cases = data.encoded(model, data.held_out)
        model = model.calibrated(cases, self.risk)
        model.save(self.folder)
        figures, rivals = evaluate(model, cases), self._baselines(model, data.learning, data.held_out)
        figures.baselines |= {name: score(cases.unstable, theirs) for name, theirs in rivals.items()}
        return figures

    def _baselines(self, model: Model, learnt: range, tested: range) -> dict[str, Flags]:
        """On the model's own inputs and labels."""
        parts = self.data.to_learn(self.attempts[0], learnt), self.data.part(tested)
        training, test = (self.data.inputs(model, part) for part in parts)
        return baseline_alarms(training, test, self.data.seed)

    def _result(self, validation: Validation | None, held_out: Evaluation | None) -> TrainResult:
        task, coverage = self.data.task.name, Coverage.of_dataset(self.data.dataset)
        return TrainResult(folder=self.folder, task=task, coverage=coverage, validation=validation, held_out=held_out)
