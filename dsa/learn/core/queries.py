"""Query strategies: which unlabelled cases are worth a label. Each returns positions among the candidates."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from dsa.arrays import Floats, Ints
from dsa.learn.core.networks import Judgement

Strategy = Literal["uncertainty", "random"]


def most_uncertain(judged: Judgement[Floats], count: int, rng: np.random.Generator) -> Ints:
    """Highest entropy first, which for two classes is the logit nearest zero."""
    return np.argsort(np.abs(judged.logit), kind="stable")[:count]


def at_random(judged: Judgement[Floats], count: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(len(judged.logit))[:count]


STRATEGIES: dict[Strategy, Callable[[Judgement[Floats], int, np.random.Generator], Ints]] = {
    "uncertainty": most_uncertain,
    "random": at_random,
}
