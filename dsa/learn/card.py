"""What a model says of itself: its design, what it covers, how it was made, and how far it can be trusted."""

from typing import Any, Self

from dsa.data.dataset import Dataset
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, Reader
from dsa.learn.core.task import Task, criteria_in
from dsa.learn.tasks import TASKS, Design
from dsa.learn.trust.calibration import Calibration
from dsa.pmu.defects import DefectRange, Defects
from dsa.settings import Settings


class Card(Settings):
    design: Design
    coverage: Coverage
    provenance: dict[str, Any]  # how it was made: seeds, labels, its source, settings
    defects: DefectRange | Defects = Defects()  # of the PMUs that it was trained and calibrated for
    calibration: Calibration | None = None

    @property
    def task(self) -> Task:
        return TASKS[type(self.design)]

    @property
    def reader(self) -> Reader:
        """From simulated cases to its design's inputs, as its own PMUs would measure them."""
        return self.task.reader(self.design.inputs, self.defects)

    @property
    def conditions(self) -> Defects:
        """The measurements that its bound holds for."""
        return self.coverage.measured(self.defects)

    @property
    def scope(self) -> str:
        """The cases and measurements that its bound holds for, in words."""
        covered = self.coverage
        return f"{covered.events} on {', '.join(dict.fromkeys(covered.grids))}{self.task.measurements(self.conditions)}"

    @property
    def meaning(self) -> list[str]:
        """What its "stable" stands for, where that is more than the rotor angles."""
        return [f"Secure means that {criteria}."] if (criteria := self.task.criteria(self.design)) else []

    @property
    def bound(self) -> str:
        """How far its "stable" can be trusted."""
        return self.calibration.statement if self.calibration else 'This model is uncalibrated: it never says "stable".'

    def taught_by(self, labelled: Examples, **origin: str) -> Self:
        labels = {"labels": len(labelled), "label_statuses": labelled.cases.status.value_counts().to_dict()}
        return self.model_copy(update={"provenance": self.provenance | labels | origin})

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
            f"These events may lie outside the model's cover, {ours.events}, so its bound does not hold for them.": (
                not set(theirs.kinds) <= set(ours.kinds) if theirs.kinds else not self._has_listed(dataset)
            ),
            "The dataset was labelled with another angle limit or duration than the model's.": (
                (ours.angle_limit_deg, ours.duration_s) != (theirs.angle_limit_deg, theirs.duration_s)
            ),
            "The dataset was simulated with another load model than the model's.": (
                ours.load_model and theirs.load_model and ours.load_model != theirs.load_model
            ),
            "The dataset was labelled by other criteria than the model's.": (
                self.task.criteria(self.design) not in (None, criteria_in(settings))
            ),
            "The model learnt from operating points of this dataset, so these figures flatter it.": all(
                key in learnt_from and learnt_from[key] == settings.get(key) for key in ("grids", "seed")
            ),
        }
        return [doubt for doubt, holds in doubts.items() if holds]

    def _has_listed(self, dataset: Dataset) -> bool:
        """Whether the events of a dataset that did not sample them are those that it learnt."""
        learnt_from, settings = self.provenance.get("target", {}), dataset.manifest["settings"]
        if learnt_from.get("study") == settings["study"] or criteria_in(settings):
            return True
        return set(dataset.rows().name) <= set(self.coverage.contingencies or ())
