"""What each part of the default method is worth, on development cases that no headline figure uses.

python -m benchmarks.models.ablation FOLDER BANK

Half of the operating points offer candidates and the other half are the test. Each row is the mean of several splits.
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from dsa.data.simulate import LocalPool, Recipe
from dsa.data.storage import Folder
from dsa.grids.load import load_grid
from dsa.grids.study import Study, stream_seed
from dsa.learn.core.examples import Examples, ExampleStore, joined
from dsa.learn.core.networks import NeuralNetwork, judge
from dsa.learn.core.queries import STRATEGIES, Strategy
from dsa.learn.core.scores import score_on
from dsa.learn.postfault.examples import from_shard
from dsa.learn.postfault.features import scale_free_features
from dsa.learn.postfault.methods import Method
from dsa.workflows.bank import PAPER_CASES, POOLED, Bank

CASES, SPLITS = 10240, 3
LABELS = (20, 40, 60, 80, 100, 150, 200, 250, 300)


def errors(network: NeuralNetwork, test: Examples) -> float:
    return 100 - score_on(network, test).accuracy


def curve(method: Method, source: NeuralNetwork, target: Examples, strategy: Strategy, seed: int) -> Iterator[float]:
    """Errors with 0, 100 and 300 labels."""
    candidates, test = target.split(2, seed)
    rng, network, asked = np.random.default_rng(seed), source, np.empty(0, int)
    yield errors(source, test)
    for count in LABELS:
        left = np.setdiff1d(np.arange(len(candidates)), asked)
        pick = STRATEGIES[strategy if len(asked) else "random"]
        asked = np.r_[asked, left[pick(judge(network, candidates.features[left]), count - len(asked), rng)]]
        network = method.fine_tuned(source, source, candidates[asked], seed)
        if count in (100, 300):
            yield errors(network, test)


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder, bank = Folder(sys.argv[1]), Bank(sys.argv[2])

    def simulated(name: str, count: int) -> Examples:
        recipe = Recipe(Study([load_grid(name)]), stream_seed(0, "development"))
        store = ExampleStore(folder / name, recipe, partial(from_shard, scale_free_features))
        return store.gather(LocalPool(), np.arange(count))

    def row(name: str, source: NeuralNetwork, method: Method = bank.method, strategy: Strategy = "uncertainty") -> None:
        mean = np.mean([list(curve(method, source, target, strategy, seed)) for seed in range(SPLITS)], axis=0)
        print(f"| {name} | " + " | ".join(f"{value:.2f}" for value in mean) + " |", flush=True)

    def retrained(name: str, cases: Examples, **changes: float) -> None:
        method = bank.method.model_copy(update=changes)
        row(name, method.from_scratch(method.initial_network(0, cases, bank.seed), cases, bank.seed), method)

    target, pooled = simulated("activsg2000", CASES), bank.source(POOLED).model().network
    varied = joined(bank.cases(bank.source(name))[0] for name in PAPER_CASES)
    print("| Errors, % of test cases | No labels | 100 | 300 |")
    row("The default", pooled)
    row("Labels drawn at random", pooled, strategy="random")
    retrained("An eighth of the bank", varied[::8])
    plain = joined(simulated(name, count) for name, count in PAPER_CASES.items())
    retrained("That size, of the IEEE grids as they are", plain)
    retrained("No margin target", varied, margin_weight=0)
    retrained("With the contrastive loss, λ = 0.1", varied, contrastive_weight=0.1)
