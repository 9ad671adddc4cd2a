"""The contrastive paper's test bench: its four domains, and experiments on them that are each run once and kept."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.manifold import TSNE

from dsa.analysis.paper import PAPER
from dsa.analysis.points import SecurityRecipe, swept
from dsa.arrays import Ints
from dsa.data.dataset import Dataset
from dsa.data.simulate import LocalPool, Pool
from dsa.data.storage import Folder
from dsa.data.write import write_dataset
from dsa.grids.load import load_grid
from dsa.grids.sampling.domain import PRESETS
from dsa.grids.study import Study, stream_seed
from dsa.grids.synthetic import renewables
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import judge
from dsa.learn.core.supervised import Training
from dsa.learn.metrics import Figures, alarms, score
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.prefault.points import outcomes
from dsa.papers.gan import oversampled
from dsa.workflows.adapt import campaign_for
from dsa.workflows.compute import Progress
from dsa.workflows.retuning import Retuner, Retuning
from dsa.workflows.train import FOLDS, Material

TARGETS = ("target-1", "target-2")
EVERY_FOLD = range(FOLDS)  # the test points are a dataset of their own
CURVE_POINTS = 1000  # that a loss curve is measured on


def paper_recipe(domain: str, use: str, seed: int) -> SecurityRecipe:
    """No two domains, uses or seeds share an operating point."""
    study = swept(Study([load_grid(renewables.NAME, load_model=PAPER.load_model)]).within(PRESETS[domain]))
    return SecurityRecipe(study, stream_seed(seed, f"{domain}/{use}"), PAPER.settings, PAPER.criteria)


@dataclass(frozen=True)
class Fit:
    """One network to train."""

    domain: str
    training: Training
    seed: int = 0
    gan_steps: int = 0

    @property
    def key(self) -> list[Any]:
        return [self.domain, self.training.model_dump(), self.seed, self.gan_steps]


class Bench:
    def __init__(self, folder: Folder, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.table = cache(self._table)

    def simulate(self, pool: Pool, domain: str, use: str, points: int, progress: Progress) -> None:
        with progress(f"Simulating {use} points of the {domain} domain") as on_progress:
            write_dataset(pool, self._data(domain, use), paper_recipe(domain, use, self.seed), points, on_progress)

    def model(self, fit: Fit) -> Model:
        folder = self.folder / "models" / _digest(fit.key)
        if not is_model(folder):
            extend = partial(oversampled, steps=fit.gan_steps, seed=fit.seed) if fit.gan_steps else None
            self._material(fit).trained(fit.training, EVERY_FOLD, extend).save(folder)
        return load_model(folder)

    def examples(self, model: Model, domain: str, use: str) -> Examples:
        table = self.table(domain, use)
        return Examples(outcomes(table), model.card.design.inputs(table))

    def score(self, model: Model, domain: str, use: str = "test") -> Figures:
        examples = self.examples(model, domain, use)
        return score(examples.unstable, alarms(model.logits(model.network.encode(examples.features))))

    def tested(self, fit: Fit) -> Figures:
        return self.score(self.model(fit), fit.domain)

    def forest(self, like: Fit) -> Figures:
        """A random forest on the same features."""

        def run() -> Figures:
            learning, test = (self.examples(self.model(like), like.domain, use) for use in ("learning", "test"))
            forest = RandomForestClassifier(random_state=like.seed).fit(*learning.arrays()[:2])
            return score(test.unstable, forest.predict(test.features))

        return self._once(["forest", like.key], run)

    def loss_curves(self, fit: Fit) -> dict[str, list[float]]:
        """The cross-entropy after each epoch, on learning and on test points of the natural mix."""

        def run() -> dict[str, list[float]]:
            curves: dict[str, list[float]] = {"learning": [], "test": []}
            for _, model in self._material(fit).learning(fit.training, EVERY_FOLD):
                for use, curve in curves.items():
                    examples = self.examples(model, fit.domain, use)[:CURVE_POINTS]
                    logits = model.logits(model.network.encode(examples.features))
                    curve.append(float(np.logaddexp(0, np.where(examples.unstable, -logits, logits)).mean()))
            model.save(self.folder / "models" / _digest(fit.key))
            return curves

        return self._once(["curves", fit.key], run)

    def embedding(self, fit: Fit, points: int) -> Figures:
        """Test points as the network sees them, flattened by t-SNE."""

        def run() -> Figures:
            model = self.model(fit)
            test = self.examples(model, fit.domain, "test")[:points].encoded(model.network.encode)
            flat = TSNE(max_iter=500, random_state=0).fit_transform(judge(model.network, test.features).embedding)
            return {"xy": flat.astype(float).round(2).tolist(), "unstable": test.unstable.tolist()}

        return self._once(["t-SNE", fit.key, points], run)

    def queried(self, source: Fit, target: str, retuning: Retuning) -> list[Figures]:
        """The test figures after each round of `dsa adapt`'s campaign. Its labels are looked up, and counted."""

        def run() -> list[Figures]:
            retuner, pool = self._start(source, target, retuning)
            folder, label = self.folder / "rounds" / _digest(key), partial(_look_up, pool)
            campaign = campaign_for(folder, retuner, pool, label)
            campaign.run(LocalPool())
            return [self._spent(load_model(kept), target, pool[asked]) for asked, kept in campaign.rounds()]

        return self._once(key := ["queried", source.key, target, retuning.model_dump()], run)

    def at_random(self, source: Fit, target: str, retuning: Retuning, labels: int) -> Figures:
        """The same fine-tuning, on this many labels that nothing chose."""

        def run() -> Figures:
            retuner, pool = self._start(source, target, retuning)
            drawn = pool[np.random.default_rng(source.seed).permutation(len(pool))[:labels]]
            return self._spent(retuner(drawn), target, drawn)

        return self._once(["random", source.key, target, retuning.model_dump(), labels], run)

    def _start(self, source: Fit, target: str, retuning: Retuning) -> tuple[Retuner, Examples]:
        old = self.model(source)
        pool = self.examples(old, target, "learning")
        samples = self.examples(old, source.domain, "learning")
        return Retuner(old, old.card, samples, pool.features, retuning, source.seed), pool

    def _spent(self, model: Model, target: str, labelled: Examples) -> Figures:
        return self.score(model, target) | {
            "labels": len(labelled),
            "simulations": int(labelled.cases.simulations.sum()),
        }

    def _material(self, fit: Fit) -> Material:
        return Material(Dataset(self._data(fit.domain, "learning")), fit.seed)

    def _data(self, domain: str, use: str) -> Folder:
        return self.folder / "data" / f"{domain}-{use}"

    def _table(self, domain: str, use: str) -> pd.DataFrame:
        return Dataset(self._data(domain, use)).rows()

    def _once(self, key: list[Any], run: Callable[[], Any]) -> Any:
        folder, name = self.folder / "experiments", f"{_digest(key)}.json"
        if not folder.exists(name):
            folder.write_json(name, run())
        return folder.read_json(name)


def _look_up(labelled: Examples, pool: Pool, case_ids: Ints) -> Examples:
    return labelled[case_ids]


def _digest(key: list[Any]) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
