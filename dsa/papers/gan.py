"""GAN oversampling of the unstable class, the contrastive paper's rival to its loss."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from dsa.arrays import Floats
from dsa.learn.core.examples import Examples, joined
from dsa.learn.core.networks import perceptron
from dsa.learn.core.supervised import standardised
from dsa.learn.core.training import fresh_network

NOISE, WIDTH, BATCH = 16, 64, 64


def oversampled(examples: Examples, steps: int, seed: int) -> Examples:
    """With made-up unstable samples, until the classes are equal. They have a label and no margins."""
    rare = np.flatnonzero(examples.unstable)
    wanted = len(examples) - 2 * len(rare)
    if wanted <= 0:
        return examples
    real = examples[rare].features
    centre, spread = real.mean(axis=0), real.std(axis=0)
    made_up = centre + spread * _imitate(standardised(real, centre, spread), wanted, steps, seed)
    return joined([examples, Examples(examples[np.full(wanted, rare[0])].cases, made_up)])


def _imitate(real: Floats, count: int, steps: int, seed: int) -> Floats:
    """Two networks take turns, which is why this is not `training.epochs`."""
    size, rng, samples = real.shape[1], torch.Generator().manual_seed(seed), torch.from_numpy(real)
    forger = fresh_network(lambda: nn.Sequential(perceptron([NOISE, WIDTH, WIDTH]), nn.Linear(WIDTH, size)), seed)
    critic = fresh_network(lambda: nn.Sequential(perceptron([size, WIDTH, WIDTH]), nn.Linear(WIDTH, 1)), seed + 1)
    optimisers = [torch.optim.Adam(net.parameters(), 1e-3, betas=(0.5, 0.999), fused=True) for net in (critic, forger)]
    for _ in range(steps):
        genuine = samples[torch.randint(len(samples), (BATCH,), generator=rng)]
        forged = forger(torch.randn(BATCH, NOISE, generator=rng))
        _step(optimisers[0], functional.softplus(-critic(genuine)) + functional.softplus(critic(forged.detach())))
        _step(optimisers[1], functional.softplus(-critic(forged)))
    with torch.no_grad():
        return forger(torch.randn(count, NOISE, generator=rng)).numpy()


def _step(optimiser: torch.optim.Optimizer, losses: torch.Tensor) -> None:
    optimiser.zero_grad()
    losses.mean().backward()
    optimiser.step()
