import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dsa.learn.core.losses import StabilityLoss, supervised_contrastive
from dsa.learn.core.networks import judge
from dsa.learn.core.scores import best_threshold, score
from dsa.learn.core.training import Schedule, fresh_network, train
from dsa.learn.postfault.examples import from_shard
from dsa.learn.postfault.networks import ScaleFreeDesign
from dsa.learn.postfault.paper_networks import PaperDesign


def test_the_contrastive_loss_equals_its_formula():
    unit = torch.nn.functional.normalize(torch.randn(5, 3, generator=torch.Generator().manual_seed(0)), dim=1)
    classes, likeness = [0, 0, 0, 1, 1], (unit @ unit.T / 0.5).exp().tolist()
    terms = []
    for i, row in enumerate(likeness):
        positives = [row[p] for p in range(5) if p != i and classes[p] == classes[i]]
        terms.append(np.mean([-math.log(value / (sum(row) - row[i])) for value in positives]))
    assert float(supervised_contrastive(3 * unit, torch.tensor(classes), 0.5)) == pytest.approx(np.mean(terms), 1e-5)


@pytest.mark.parametrize("unstable", [[0, 0, 0], [0, 0, 1], [0, 1], [1]])
def test_any_batch_gives_a_finite_loss_and_gradient(shard, unstable):
    design, count = ScaleFreeDesign(width=8), len(unstable)
    network, features = design.build(), torch.from_numpy(design.inputs(shard.window[:count]))
    loss = StabilityLoss(contrastive_weight=0.1)(network, features, torch.tensor(unstable), torch.full([count], np.nan))
    loss.backward()
    assert loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_training_learns_repeats_and_leaves_frozen_layers_alone(shard):
    design = ScaleFreeDesign(width=16)
    examples = from_shard(design.inputs, shard)
    networks = [fresh_network(design.build, 1) for _ in range(2)]
    for network in networks:
        network.encoder[0].requires_grad_(False)
        train(network, examples.arrays(), StabilityLoss(), Schedule(min_steps=200, learning_rate=0.02))
    first, second = (judge(network, examples.features).logit for network in networks)
    assert (first == second).all()
    assert ((first > 0) == examples.unstable).mean() > 0.95
    assert torch.equal(networks[0].encoder[0].weight, fresh_network(design.build, 1).encoder[0].weight)


def test_the_papers_networks_have_its_sizes(shard):
    design = PaperDesign(pmus=shard.window.shape[3])
    network = design.build().eval()
    convolutions = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv1d)]
    assert [layer.hidden_size for layer in network.autoencoder.layers] == [200, 100, 100, 200]
    assert [(layer.out_channels, *layer.kernel_size) for layer in convolutions] == [(128, 8), (256, 5), (128, 3)]
    codes = network.encode(design.inputs(shard.window[:2]))
    assert codes.shape == (2, 3 * 100)
    assert judge(network, codes).logit.shape == (2,)


def test_failed_cases_count_as_unstable_and_are_not_trained_on(shard):
    examples = from_shard(ScaleFreeDesign().inputs, shard)
    examples.cases.loc[:9, "status"] = "failed"
    assert examples.unstable[:10].all()
    assert len(examples.arrays()[0]) == len(examples) - 10


def test_a_split_shares_no_operating_point(shard):
    rest, held = from_shard(ScaleFreeDesign().inputs, shard).split(4, 0)
    assert (len(rest), len(held)) == (96, 32)
    assert not set(rest.cases.operating_point) & set(held.cases.operating_point)


def test_scores_divide_as_the_protocol_says():
    unstable, alarm = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0], bool), np.array([1, 1, 1, 0, 1, 1, 1, 0, 0, 0], bool)
    expected = {"cases": 10, "accuracy": 60, "missed": 10, "false_alarms": 30, "unstable_share": 40}
    assert dict(score(unstable, alarm)) == pytest.approx(expected | {"unstable_recall": 75, "stable_recall": 50})


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=1, max_size=30))
def test_no_threshold_beats_the_best_one(cases):
    unstable, spread = (np.array(column) for column in zip(*cases, strict=True))
    best = max(100 * ((spread > threshold) == unstable).mean() for threshold in range(-1, 10))
    assert best_threshold(unstable, spread.astype(float)).accuracy == pytest.approx(best)
