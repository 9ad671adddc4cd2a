"""The least change that lets the transfer paper's codes line up between grids: one autoencoder for both.

That needs inputs of one shape and meaning, so it reads the most disturbed PMUs in order, not each PMU in its place.
"""

from functools import partial

import numpy as np

from dsa.arrays import Floats
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import score_on
from dsa.learn.postfault.features import RANKS
from dsa.learn.postfault.methods import PaperMethod
from dsa.papers import Figures
from dsa.pmu.window import ANGLE


def aligned(method: PaperMethod, source: Examples, labels: Examples, test: Examples, seed: int) -> Figures:
    """Its scores with no target labels and with them, and those of the same inputs with no source."""
    pmus = min(RANKS, source.rows.shape[3], labels.rows.shape[3])
    source, labels, test = (cases.encoded(partial(most_disturbed, pmus)) for cases in (source, labels, test))
    shared, own = (method.initial_network(pmus, cases, seed) for cases in (source, labels))
    start = method.from_scratch(shared, source.encoded(shared.encode), seed)
    networks = {
        "no labels": start,
        "transferred": method.fine_tuned(shared, start, labels.encoded(shared.encode), seed),
        "from scratch": method.from_scratch(own, labels.encoded(own.encode), seed),
    }
    return {name: score_on(network, test.encoded(network.encode)).model_dump() for name, network in networks.items()}


def most_disturbed(count: int, inputs: Floats) -> Floats:
    """Of `PaperDesign.inputs`. Angles become swings from the median's, since each grid has its own first bus."""
    inputs = inputs.copy()
    swings = inputs[:, ANGLE] - inputs[:, ANGLE, :1]
    inputs[:, ANGLE] = swings - np.median(swings, axis=2, keepdims=True)
    order = np.argsort(-abs(inputs[:, ANGLE]).mean(axis=1), kind="stable")[:, :count]
    return np.take_along_axis(inputs, order[:, None, None], axis=3)
