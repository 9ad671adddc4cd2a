"""What a model is asked to judge. Everything that depends on that is behind this interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from dsa.analysis.criteria import Criteria
from dsa.arrays import Floats, Ints
from dsa.data.dataset import Dataset
from dsa.data.simulate import OnProgress, Pool, Recipe
from dsa.errors import InputError
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, Inputs, Observation, Reader
from dsa.learn.core.retuning import Retuner
from dsa.learn.core.scores import Forewarning, Score
from dsa.learn.core.supervised import Training
from dsa.pmu.checks import Quality
from dsa.pmu.defects import Defects


class Task(ABC):
    """A `design` is always one of this task's own."""

    name: str
    cases: str  # what its datasets hold
    unlabelled_stage: str  # the name of the stage that makes its candidates
    retuner: type[Retuner] = Retuner
    unused_settings: frozenset[str] = frozenset()  # of `Training`
    bank_settings: frozenset[str] = frozenset()  # those that a source bank of its models takes too

    @abstractmethod
    def reader(self, inputs: Inputs, defects: Defects) -> Reader: ...

    def observe(self, inputs: Inputs, measured: Any, quality: Quality | None) -> Observation:
        """Of measurements that have no label."""
        return Observation(inputs(measured), None, None)

    @abstractmethod
    def settled(self, training: Training) -> Training:
        """With its own values for whatever was not given."""

    def attempts(self, training: Training, dataset: Dataset) -> list[Training]:
        """The settled trainings to try on this dataset, each if a baseline beats the one before."""
        return [self.settled(training)]

    def require_learnable(self, examples: Examples, what: str) -> None:
        examples.require_both_classes(what)

    def network_name(self, training: Training) -> str:
        return "The network"

    @abstractmethod
    def raw_inputs(self, dataset: Dataset) -> Inputs:
        """What is read of a dataset before a design is chosen."""

    @abstractmethod
    def design(self, dataset: Dataset, raw: Examples, training: Training) -> Any:
        """The network to train on these examples."""

    def from_raw(self, dataset: Dataset, raw: Examples, design: Any) -> Examples:
        """The same examples, as this design's inputs."""
        return raw

    @abstractmethod
    def recipe(self, design: Any, coverage: Coverage, wanted: Recipe) -> Recipe:
        """The recipe that labels such cases for a model. Cases that it could not judge are refused."""

    def queries(self, recipe: Recipe) -> Recipe:
        """The recipe, for a few labels at a time."""
        return recipe

    def ids_per_point(self, recipe: Recipe) -> int:
        return recipe.study.cases_per_point

    @abstractmethod
    def unlabelled(
        self, design: Any, store: ExampleStore, pool: Pool, ids: Ints, on_progress: OnProgress
    ) -> tuple[Any, Examples]:
        """The design for the conditions of the store's recipe, and these cases at less than a label's cost."""

    def criteria(self, design: Any) -> Criteria | None:
        """What its "stable" stands for; None for the rotor angles of one case."""
        return None

    def deciders(self, design: Any) -> list[tuple[str, int, list[str]]]:
        """The margins that failed in training: each in words, how often, and the inputs that tell most of it."""
        return []

    def measurements(self, defects: Defects) -> str:
        """A remark on how the cases of its bound were measured."""
        return ""

    def baselines(self, test: Examples) -> dict[str, Score]:
        """Rules that need no training."""
        return {}

    def hard_cases(self, test: Examples, alarm_s: Floats) -> dict[str, Score | Forewarning]:
        """`alarm_s` is when each case raised the alarm, or NaN."""
        return {}


def criteria_in(settings: Mapping[str, Any]) -> Criteria | None:
    """Those that the operating points of a dataset or recipe were labelled by."""
    return Criteria(**settings["security"]) if "security" in settings else None


def require_list(names: list[str] | None, recipe: Recipe) -> None:
    if names and not recipe.study.contingencies:
        raise InputError(f"the model covers a list of {len(names):,} contingencies: give those contingencies again")
