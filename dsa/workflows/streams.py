"""A recipe's cases for each use in a job, at operating points that no other use shares."""

from dataclasses import dataclass, replace

import numpy as np

from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.grids.study import stream_seed
from dsa.learn.core.examples import Examples, ExampleStore, Reader
from dsa.learn.model import Model
from dsa.learn.postfault.examples import recording
from dsa.learn.trust.calibration import Risk
from dsa.workflows.compute import Compute


def stage_of(name: str) -> str:
    return f"Simulating the {name} cases"


@dataclass(frozen=True, eq=False)
class Streams:
    folder: Folder
    recipe: Recipe
    reader: Reader
    seed: int
    compute: Compute
    prefix: str = ""  # of each stream's name, which keeps its points apart from those of another job with this seed

    @classmethod
    def of(cls, model: Model, folder: Folder, recipe: Recipe, seed: int, compute: Compute) -> "Streams":
        """As this model reads them."""
        return cls(folder, recording(recipe, model.looks), model.reader, seed, compute)

    def store(self, name: str, stream: str | None = None) -> ExampleStore:
        seed = stream_seed(self.seed, self.prefix + (stream or name))
        recipe = replace(self.recipe, seed=seed, windows_kept=False)
        return ExampleStore(self.folder / name, recipe, self.reader)

    def drawn(self, name: str, count: int) -> Examples:
        return self.compute.gather(self.folder, stage_of(name), self.store(name), np.arange(count))

    def test(self, count: int) -> Examples:
        test = self.drawn("test", count)
        test.require_both_classes(f"the test cases of {self.recipe.study.grids[0].name}")
        return test

    def calibration(self, risk: Risk, affordable: int | None = None) -> Examples:
        store, per_point = self.store("calibration"), self.recipe.study.cases_per_point
        return self.compute.calibration_cases(self.folder, store, per_point, risk, affordable)
