"""The contrastive paper's four domains, and experiments on them that are each run once and kept."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.ensemble import RandomForestClassifier
from sklearn.manifold import TSNE

from dsa.analysis.paper import PAPER
from dsa.analysis.points import SecurityRecipe, swept
from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Pool, Progress
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.load import load_grid
from dsa.grids.sampling.domain import PRESETS
from dsa.grids.study import Study, stream_seed
from dsa.grids.synthetic import renewables
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import judge
from dsa.learn.core.retuning import Retuning
from dsa.learn.core.scores import log_losses, score, score_on
from dsa.learn.core.supervised import Training
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.prefault.examples import from_table
from dsa.papers import Figures
from dsa.papers.gan import oversampled
from dsa.workflows.active import ActiveLearning
from dsa.workflows.adapt import active_retuning
from dsa.workflows.split import FOLDS, SplitDataset

TARGETS = ("target-1", "target-2")
EVERY_FOLD = range(FOLDS)  # the test points are a dataset of their own
CURVE_POINTS = 1000  # that a loss curve is measured on


def paper_recipe(domain: str, use: str, seed: int) -> SecurityRecipe:
    """No two domains, uses or seeds share an operating point."""
    study = swept(Study([load_grid(renewables.NAME, load_model=PAPER.load_model)]).within(PRESETS[domain]))
    return SecurityRecipe(study, stream_seed(seed, f"{domain}/{use}"), PAPER.settings, PAPER.criteria)


class Fit(NamedTuple):
    """One network to train."""

    domain: str
    training: Training
    seed: int = 0
    gan_steps: int = 0


class Experiments:
    def __init__(self, folder: Folder, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.table = cache(self._table)

    def simulate(self, pool: Pool, domain: str, use: str, points: int, progress: Progress) -> None:
        with progress(f"Simulating {use} points of the {domain} domain") as on_progress:
            write_dataset(pool, self._data(domain, use), paper_recipe(domain, use, self.seed), points, on_progress)

    def model(self, fit: Fit) -> Model:
        folder = self.folder / "models" / _digest(fit)
        if not is_model(folder):
            extend = partial(oversampled, steps=fit.gan_steps, seed=fit.seed) if fit.gan_steps else None
            self._learning_points(fit).trained(fit.training, EVERY_FOLD, extend).save(folder)
        return load_model(folder)

    def examples(self, model: Model, domain: str, use: str) -> Examples:
        return from_table(model.card.design.inputs, self.table(domain, use))

    def score(self, model: Model, domain: str, use: str = "test") -> Figures:
        return score_on(model.network, self.examples(model, domain, use).encoded(model.network.encode)).model_dump()

    def tested(self, fit: Fit) -> Figures:
        return self.score(self.model(fit), fit.domain)

    def forest(self, like: Fit) -> Figures:
        """A random forest on the same features."""

        def run() -> Figures:
            learning, test = (self.examples(self.model(like), like.domain, use) for use in ("learning", "test"))
            forest = RandomForestClassifier(random_state=like.seed).fit(*learning.arrays()[:2])
            return score(test.unstable, forest.predict(test.features)).model_dump()

        return self._once(["forest", like], run)

    def loss_curves(self, fit: Fit) -> dict[str, list[float]]:
        """The cross-entropy after each epoch, on learning and on test points of the natural mix."""

        def run() -> dict[str, list[float]]:
            curves: dict[str, list[float]] = {"learning": [], "test": []}
            for _, model in self._learning_points(fit).epochs(fit.training, EVERY_FOLD):
                for use, curve in curves.items():
                    examples = self.examples(model, fit.domain, use)[:CURVE_POINTS]
                    logits = model.logits(model.network.encode(examples.features))
                    curve.append(float(log_losses(examples.unstable, logits).mean()))
            model.save(self.folder / "models" / _digest(fit))
            return curves

        return self._once(["curves", fit], run)

    def embedding(self, fit: Fit, points: int) -> Figures:
        """Test points as the network sees them, flattened by t-SNE."""

        def run() -> Figures:
            model = self.model(fit)
            test = self.examples(model, fit.domain, "test")[:points].encoded(model.network.encode)
            flat = TSNE(max_iter=500, random_state=0).fit_transform(judge(model.network, test.features).embedding)
            return {"xy": flat.astype(float).round(2).tolist(), "unstable": test.unstable.tolist()}

        return self._once(["t-SNE", fit, points], run)

    def queried(self, source: Fit, target: str, retuning: Retuning) -> list[Figures]:
        """The test figures after each round of `dsa adapt`'s queries. Its labels are looked up, and counted."""

        def run() -> list[Figures]:
            learning, pool = self._start(key, source, target, retuning)
            return [self._spent(model, target, pool[asked]) for asked, model in learning.steps(LocalPool())]

        return self._once(key := ["queried", source, target, retuning], run)

    def at_random(self, source: Fit, target: str, retuning: Retuning, labels: int) -> Figures:
        """The same fine-tuning, on this many labels that nothing chose."""

        def run() -> Figures:
            learning, pool = self._start(key, source, target, retuning)
            drawn = pool[np.random.default_rng(source.seed).permutation(len(pool))[:labels]]
            return self._spent(learning.fit(drawn), target, drawn)

        return self._once(key := ["random", source, target, retuning, labels], run)

    def _start(self, key: list[Any], source: Fit, target: str, retuning: Retuning) -> tuple[ActiveLearning, Examples]:
        old, folder = self.model(source), self.folder / "rounds" / _digest(key)
        pool = self.examples(old, target, "learning")
        samples = self.examples(old, source.domain, "learning")
        return active_retuning(folder, old, samples, pool, lambda _, ids: pool[ids], retuning, source.seed), pool

    def _spent(self, model: Model, target: str, labelled: Examples) -> Figures:
        return self.score(model, target) | {"labels": len(labelled), "simulations": labelled.simulations}

    def _learning_points(self, fit: Fit) -> SplitDataset:
        return SplitDataset(Dataset(self._data(fit.domain, "learning")), fit.seed)

    def _data(self, domain: str, use: str) -> Folder:
        return self.folder / "data" / f"{domain}-{use}"

    def _table(self, domain: str, use: str) -> pd.DataFrame:
        return Dataset(self._data(domain, use)).rows()

    def _once(self, key: list[Any], run: Callable[[], Any]) -> Any:
        return self.folder.once(f"experiments/{_digest(key)}.json", run)


def _digest(key: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps(key, default=BaseModel.model_dump).encode()).hexdigest()[:16]
