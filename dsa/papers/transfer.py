"""The transfer paper's experiments on our grids. Each is stored as it ends, so the whole resumes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from scipy.stats import spearmanr
from sklearn.manifold import TSNE

from dsa.data.provenance import study_inputs
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.grids.load import load_grid
from dsa.grids.study import Study, stream_seed
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples, ExampleStore, joined, stored_examples
from dsa.learn.core.networks import NeuralNetwork, judge
from dsa.learn.core.scores import score_on
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.postfault.methods import PaperMethod
from dsa.learn.postfault.paper_networks import reconstruction_error
from dsa.learn.postfault.similarity import dissimilarity
from dsa.papers import Figures
from dsa.papers.aligned import aligned
from dsa.papers.rivals import boosted_trees, rivals
from dsa.settings import Settings
from dsa.workflows.bank import PAPER_CASES, Bank, Source, build_bank, method_profiles
from dsa.workflows.compute import RESULT, Compute, read_costs

PAPERS_SOURCE = "ieee39"  # the one that its Tables 2 and 3 and Figures 7 and 9 use
SAMPLE = 300  # cases of a set that are reconstructed, or embedded by t-SNE
TIMED = 20  # windows judged one at a time


class Sizes(Settings):
    """The defaults are the paper's."""

    labels: int = 300
    large: int = 9000
    test: int = 3000
    rival_epochs: int = 20


QUICK_SIZES = Sizes(labels=60, large=320, test=256, rival_epochs=2)
QUICK_METHOD = PaperMethod(bank_scale=0.2, stride=6, narrowing=8, autoencoder_epochs=3, epochs=3, fine_tune_epochs=10)


def reproduce(
    folder: Folder, grid: str | None, method: PaperMethod, quick: bool, seed: int, compute: Compute
) -> Figures:
    """`quick` runs at a small size, but for the settings that `method` was given."""
    study = Study([load_grid(grid or ("ieee118" if quick else "activsg2000"))])
    given = method.model_dump(exclude_unset=True)
    method, sizes = (QUICK_METHOD.model_copy(update=given), QUICK_SIZES) if quick else (method, Sizes())
    if not folder.exists(RESULT):
        boosted_trees()  # refuses now what the last experiment would lack
    work = partial(folder.once, RESULT, partial(Reproduction(folder, study, method, sizes, seed).run, compute))
    settings = {"paper": "transfer", "quick": quick, "seed": seed, "study": study.digest, **given}
    compute.run_job(folder, "reproduction", settings, work, inputs=study_inputs(study))
    return folder.read_json(RESULT)


@dataclass(frozen=True, eq=False)
class Reproduction:
    folder: Folder
    study: Study
    method: PaperMethod
    sizes: Sizes
    seed: int

    @property
    def settings(self) -> Figures:
        parts = {"learning": self.method.model_dump(), "sizes": self.sizes.model_dump()}
        return parts | {"study": self.study.digest, "seed": self.seed}

    def run(self, compute: Compute) -> Figures:
        """The test cases are those of `dsa transfer` with the same seed."""
        sizes, rng = self.sizes, np.random.default_rng(self.seed)
        ids = {
            "test": np.arange(sizes.test),
            "labels": rng.choice(sizes.large, sizes.labels, replace=False),
            "large": np.arange(sizes.large),
        }
        for name, wanted in ids.items():
            recipe = Recipe(self.study, stream_seed(self.seed, name))
            store = ExampleStore(self.folder / name, recipe, self._card.reader)
            compute.gather(self.folder, f"Simulating: {name}", store, wanted).require_both_classes(f"the {name} cases")
        bank = build_bank(self.folder / "bank", self.method, self.seed, compute)
        compute.train(self.folder, "Experiments", partial(self._experiments, bank))
        return self._summary(bank)

    def _once(self, name: str, experiment: Callable[[], Figures]) -> None:
        began_s = time.process_time()
        self._steps.once(f"{name}.json", lambda: experiment() | {"cpu_s": time.process_time() - began_s})

    @property
    def _steps(self) -> Folder:
        return self.folder / "steps"

    @cached_property
    def _sets(self) -> dict[str, Examples]:
        return {name: stored_examples(self.folder / name) for name in ("labels", "large", "test")}

    @cached_property
    def _card(self) -> Card:
        coverage = Coverage.of_recipe(Recipe(self.study, self.seed))
        return Card(design=self.method.design(len(coverage.pmu_buses)), coverage=coverage, provenance=self.settings)

    def _experiments(self, bank: Bank) -> None:
        for name in ("labels", "large"):
            self._once(f"autoencoder {name}", partial(self._autoencoder, name))
            initial = load_model(self.folder / f"autoencoder-{name}").network
            learning, test = (self._sets[part].encoded(initial.encode) for part in (name, "test"))
            self._once(f"scratch {name}", partial(self._scratch, initial, learning, test))
            for source in bank.sources if name == "labels" else ():
                self._once(f"from {source.name}", partial(self._transferred, initial, source, learning, test))
        cases = bank.cases(bank.source(PAPERS_SOURCE))[0], self._sets["labels"], self._sets["test"]
        self._once("aligned", lambda: {"scores": aligned(self.method, *cases, self.seed)})
        for source in bank.sources:
            self._once(f"rmse {source.name}", partial(_reconstruction, source.model().network, *bank.cases(source)))
        self._once("tsne source", partial(_embedded, *bank.cases(bank.source(PAPERS_SOURCE)), self.seed))
        self._once("tsne target", partial(_embedded, self._sets["large"], self._sets["test"], self.seed))
        for name, rival in rivals(self._sets["large"], self._sets["test"], self.sizes.rival_epochs, self.seed):
            self._once(f"rival {name}", rival)

    def _autoencoder(self, name: str) -> Figures:
        folder, pmus = self.folder / f"autoencoder-{name}", len(self.study.measured_numbers)
        if not is_model(folder):
            Model(self._card, self.method.initial_network(pmus, self._sets[name], self.seed)).save(folder)
        return _reconstruction(load_model(folder).network, self._sets[name], self._sets["test"])

    def _scratch(self, initial: NeuralNetwork, learning: Examples, test: Examples) -> Figures:
        return self._tested(self.method.from_scratch(initial, learning, self.seed), test)

    def _transferred(self, initial: NeuralNetwork, source: Source, learning: Examples, test: Examples) -> Figures:
        network, losses = self.method.fine_tuning(initial, source.model().network, learning, self.seed)
        learning = learning.trainable()
        profiles = method_profiles(self.method, learning)
        return self._tested(network, test) | {"losses": losses, "distance": dissimilarity(source.profiles, profiles)}

    def _tested(self, network: NeuralNetwork, test: Examples) -> Figures:
        windows, began_s = self._sets["test"][:TIMED].features, time.process_time()
        for window in windows:
            judge(network, network.encode(window[None]))
        online_s = (time.process_time() - began_s) / len(windows)
        return score_on(network, test).model_dump() | {"online_s": online_s}

    def _summary(self, bank: Bank) -> Figures:
        steps = {name.removesuffix(".json"): self._steps.read_json(name) for name in self._steps.names()}
        costs, bank_costs = read_costs(self.folder), read_costs(bank.folder)
        sources: dict[str, Figures] = {
            name: bank.source(name).summary | {"rmse": steps[f"rmse {name}"], "transferred": steps[f"from {name}"]}
            for name in PAPER_CASES
        }
        transferred = [source["transferred"] for source in sources.values()]
        distances, accuracies = ([one[key] for one in transferred] for key in ("distance", "accuracy"))
        proposed, direct = steps[f"from {PAPERS_SOURCE}"], steps["scratch large"]
        simulating_s = costs["Simulating: labels"]["cpu_s"] + bank_costs[f"Simulating {PAPERS_SOURCE}"]["cpu_s"]
        transferring_s = bank_costs["Training the sources"]["cpu_s"] + steps["autoencoder labels"]["cpu_s"]
        from_scratch_s = steps["autoencoder large"]["cpu_s"] + direct["cpu_s"]
        return self.settings | {
            "grid": self.study.grids[0].name,
            "mix_digest": self.study.mix.digest,
            **self._card.coverage.facts,
            "sources": sources,
            "target_rmse": steps["autoencoder labels"],
            "from_scratch": {"labels": steps["scratch labels"], "large": direct},
            "aligned": steps["aligned"]["scores"],
            # Negative if nearer sources transfer better, as the paper holds.
            "distance_correlation": spearmanr(distances, accuracies).statistic if len(set(accuracies)) > 1 else None,
            "methods": {"Proposed": proposed} | {n[6:]: step for n, step in steps.items() if n.startswith("rival ")},
            "times": {
                "With TL": [simulating_s, transferring_s + proposed["cpu_s"], proposed["online_s"]],
                "Without TL": [costs["Simulating: large"]["cpu_s"], from_scratch_s, direct["online_s"]],
            },
            "tsne": {"source": steps["tsne source"], "target": steps["tsne target"]},
            "costs": costs,
        }


def _sample(examples: Examples) -> Examples:
    return examples[:: -(-len(examples) // SAMPLE)].trainable()


def _reconstruction(network: NeuralNetwork, learning: Examples, unseen: Examples) -> Figures:
    autoencoder = network.get_submodule("autoencoder")
    with torch.inference_mode():
        return {
            name: float(reconstruction_error(autoencoder, torch.from_numpy(_sample(cases).features.copy())))
            for name, cases in (("learning", learning), ("unseen", unseen))
        }


def _embedded(learning: Examples, unseen: Examples, seed: int) -> Figures:
    """t-SNE of a sample of both sets' trajectories."""
    learning, unseen = _sample(learning), _sample(unseen)
    both = joined([learning, unseen])
    tsne = TSNE(perplexity=min(30, len(both) / 4), max_iter=500, random_state=seed)
    return {
        "points": tsne.fit_transform(both.features.reshape(len(both), -1)).astype(float).round(2).tolist(),
        "unseen": (np.arange(len(both)) >= len(learning)).tolist(),
        "unstable": both.unstable.tolist(),
    }
