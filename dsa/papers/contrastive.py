"""The experiments behind the contrastive paper's Tables 3 to 7 and Figures 6 to 13."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from dsa.data.simulate import Pool, Progress
from dsa.data.storage import Folder
from dsa.grids.sampling.domain import PRESETS
from dsa.learn.core.retuning import Retuning
from dsa.learn.core.supervised import Training
from dsa.learn.prefault.features import SUBSETS
from dsa.learn.tasks import PRE_FAULT
from dsa.papers import Figures
from dsa.papers.experiments import TARGETS, Experiments, Fit
from dsa.settings import Settings
from dsa.workflows.compute import RESULT, Compute

WITHIN = 1.0  # percentage points of a model that was trained on all the target's points
RANDOM_BUDGETS = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 8, 16, 32)  # as multiples of the queries' budget
CROSS_ENTROPY: dict[str, Any] = {"method": "paper", "contrastive_weight": 0.0, "augment_share": 0.0}
CONTRASTIVE: dict[str, Any] = {"method": "paper"}


class Size(Settings):
    """The defaults are the paper's."""

    learning_points: int = 7000
    test_points: int = 3000
    schedule: dict[str, int] = Field(default_factory=dict)  # training settings in place of each method's own
    weights: tuple[float, ...] = tuple(k / 10 for k in range(10))
    ratios: tuple[int, ...] = (5, 10, 20, 30, 40)
    gan_steps: int = 1000
    embedded_points: int = 600
    budget: int = 100
    steps: int = Retuning().steps


QUICK = Size(
    learning_points=600,
    test_points=300,
    schedule={"epochs": 1, "min_steps": 80},
    weights=(0.0, 0.1, 0.5, 0.9),
    ratios=(5, 10, 40),
    gan_steps=200,
    embedded_points=150,
    budget=40,
    steps=60,
)


def reproduce(folder: Folder, quick: bool, seed: int, compute: Compute) -> Figures:
    def work() -> None:
        reproduction = Reproduction(Experiments(folder, seed), QUICK if quick else Size())
        reproduction.simulate(compute.pool, compute.progress)
        compute.pool.release()
        folder.write_json(RESULT, reproduction.run(compute.progress))

    compute.run_job(folder, "reproduction", {"paper": "contrastive", "quick": quick, "seed": seed}, work)
    return folder.read_json(RESULT)


class Reproduction:
    def __init__(self, experiments: Experiments, size: Size) -> None:
        self.experiments, self.size = experiments, size

    def simulate(self, pool: Pool, progress: Progress, domains: tuple[str, ...] = tuple(PRESETS)) -> None:
        for domain in domains:
            for use, points in (("learning", self.size.learning_points), ("test", self.size.test_points)):
                self.experiments.simulate(pool, domain, use, points, progress)

    def run(self, progress: Progress) -> Figures:
        """An experiment that was kept is not run again."""
        parts: dict[str, Callable[[], Any]] = {
            "domains": self._domains,
            "subsets": self._subsets,
            "models": self._models,
            "loss_curves": self._loss_curves,
            "weights": self._weights,
            "ratios": self._ratios,
            "embeddings": self._embeddings,
            "shift": self._shift,
            "active": self._active,
        }
        result = {"size": self.size.model_dump(), "seed": self.experiments.seed}
        for name, part in parts.items():
            with progress(f"Working on the {name.replace('_', ' ')}"):
                result[name] = part()
        return result

    def fit(self, domain: str = "paper", *, repeat: int = 0, gan: bool = False, **settings: Any) -> Fit:
        """`repeat` changes the network's seed, and which samples an imbalance keeps."""
        training = PRE_FAULT.settled(Training(**settings | self.size.schedule))
        return Fit(domain, training, self.experiments.seed + repeat, self.size.gan_steps if gan else 0)

    def active(self, target: str, method: Any, repeat: int = 0) -> Figures:
        """Queried against random labels. The random ones grow until they meet both goals, or run out."""
        experiments, size = self.experiments, self.size
        source = self.fit("source", method=method, repeat=repeat)
        retuning = Retuning(method=method, budget=size.budget, steps=size.steps).settled()
        full = experiments.tested(self.fit(target, method=method, repeat=repeat))
        queried, drawn = experiments.queried(source, target, retuning), []
        near, level = full["accuracy"] - WITHIN, queried[-1]["accuracy"]
        counts = [count for times in RANDOM_BUDGETS if (count := round(times * size.budget)) < size.learning_points]
        for labels in (*counts, size.learning_points):
            drawn.append(experiments.at_random(source, target, retuning, labels))
            if labels >= size.budget and _first(drawn, max(near, level)):
                break
        return {
            "full": full,
            "before": experiments.score(experiments.model(source), target),
            "curves": {"queried": queried, "random": drawn},
            "reached": {"queried": _first(queried, near), "random": _first(drawn, near)},
            "matched": _first(drawn, level),
        }

    def _domains(self) -> Figures:
        tables = {domain: self.experiments.table(domain, "learning") for domain in PRESETS}
        return {
            domain: {
                "insecure": 100 * float((~table.secure).mean()),
                "simulations": int(table.simulations.sum()),
                "digest": PRESETS[domain].digest,
            }
            for domain, table in tables.items()
        }

    def _subsets(self) -> Figures:
        return {subset: self.experiments.tested(self.fit(**CROSS_ENTROPY, features=subset)) for subset in SUBSETS}

    def _models(self) -> Figures:
        fits = {name.upper(): self.fit(**CROSS_ENTROPY, network=name) for name in ("mlp", "lstm", "cnn")}
        figures = {name: self.experiments.tested(fit) for name, fit in fits.items()}
        return figures | {"RF": self.experiments.forest(fits["CNN"]), "Default": self.experiments.tested(self.fit())}

    def _losses(self, ratio: int) -> dict[str, Fit]:
        return {
            "Cross-entropy": self.fit(**CROSS_ENTROPY, imbalance=ratio),
            "Contrastive": self.fit(**CONTRASTIVE, imbalance=ratio),
        }

    def _loss_curves(self) -> Figures:
        return {name: self.experiments.loss_curves(fit) for name, fit in self._losses(10).items()}

    def _weights(self) -> Figures:
        fits = {str(w): self.fit(**CONTRASTIVE, imbalance=10, contrastive_weight=w) for w in self.size.weights}
        return {weight: self.experiments.tested(fit) for weight, fit in fits.items()}

    def _ratios(self) -> Figures:
        def fits(ratio: int) -> dict[str, Fit]:
            return self._losses(ratio) | {
                "GAN oversampling": self.fit(**CROSS_ENTROPY, imbalance=ratio, gan=True),
                "Class-weighted": self.fit(**CROSS_ENTROPY, imbalance=ratio, balance=1.0),
                "Default": self.fit(imbalance=ratio),
            }

        return {str(r): {name: self.experiments.tested(fit) for name, fit in fits(r).items()} for r in self.size.ratios}

    def _embeddings(self) -> Figures:
        return {
            f"{name}, {ratio}:1": self.experiments.embedding(fit, self.size.embedded_points)
            for ratio in (5, 10)
            for name, fit in self._losses(ratio).items()
        }

    def _shift(self) -> Figures:
        score = self.experiments.score
        methods = {"Cross-entropy": CROSS_ENTROPY, "Contrastive": CONTRASTIVE, "Default": {}}
        models = {name: self.experiments.model(self.fit("source", **settings)) for name, settings in methods.items()}
        return {
            domain: {name: {use: score(m, domain, use) for use in ("learning", "test")} for name, m in models.items()}
            for domain in ("source", *TARGETS)
        }

    def _active(self) -> Figures:
        return {target: {method: self.active(target, method) for method in ("paper", "default")} for target in TARGETS}


def _first(curve: list[Figures], accuracy: float) -> Figures | None:
    return next((point for point in curve if point["accuracy"] >= accuracy), None)
