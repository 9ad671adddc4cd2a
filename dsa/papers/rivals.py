"""The transfer paper's six rivals, each trained on one grid's own measurements and tuned on held-out cases."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor, nn

from dsa.arrays import Flags, Floats
from dsa.errors import InputError
from dsa.learn.core.examples import Examples
from dsa.learn.core.losses import StabilityLoss
from dsa.learn.core.networks import Judgement, judge
from dsa.learn.core.scores import alarms, score
from dsa.learn.core.training import Schedule, fresh_network, train
from dsa.papers import Figures
from dsa.pmu.window import ANGLE, FREQUENCY

TUNING_FOLDS = 6  # one operating point in six chooses among the settings
FRAMES = 8  # of each window, evenly spaced
TREE_FRAMES = [1, 4, 7]  # the shallow learners read only these, which bounds their cost
COMPONENTS = 100


class _Convolutional(nn.Module):
    """Convolutions over time with every measurement as a channel, and then a dense layer or an LSTM."""

    def __init__(self, channels: int, width: int, lstm: bool) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv1d(channels, width, 1), nn.BatchNorm1d(width), nn.ReLU()),
            *(nn.Conv1d(width, width, 3, padding=1), nn.BatchNorm1d(width), nn.ReLU()),
            *(nn.Conv1d(width, width, 3, padding=1), nn.ReLU()),
        )
        self.lstm = nn.LSTM(width, width, batch_first=True) if lstm else None
        self.head = nn.Linear(width if lstm else width * FRAMES, 2)

    def forward(self, series: Tensor) -> Judgement[Tensor]:
        maps = self.convolutions(series)
        embedding = self.lstm(maps.transpose(1, 2))[0][:, -1] if self.lstm else maps.flatten(1)
        logit, margin = self.head(embedding).unbind(dim=1)
        return Judgement(logit, margin, embedding)


class _Deep:
    """A network behind scikit-learn's interface."""

    def __init__(self, lstm: bool, epochs: int, random_state: int, learning_rate: float) -> None:
        self._lstm, self._seed = lstm, random_state
        self._schedule = Schedule(epochs=epochs, batch_size=64, learning_rate=learning_rate)

    def fit(self, series: Floats, unstable: Flags) -> "_Deep":
        self._network = fresh_network(partial(_Convolutional, series.shape[1], 64, self._lstm), self._seed)
        arrays = [series, unstable.copy(), np.zeros(len(series), np.float32)]
        train(self._network, arrays, StabilityLoss(margin_weight=0), self._schedule, self._seed)
        return self

    def predict(self, series: Floats) -> Flags:
        return alarms(judge(self._network, series).logit)


def boosted_trees() -> Callable[..., Any]:
    try:
        from xgboost import XGBClassifier
    except ImportError:
        raise InputError('the transfer paper\'s rivals need xgboost: install it with pip install ".[papers]"') from None
    return XGBClassifier


def rivals(learning: Examples, test: Examples, epochs: int, seed: int) -> Iterator[tuple[str, Callable[[], Figures]]]:
    """Each rival's name, and a function that tunes and tests it. The examples hold `PaperDesign.inputs`."""
    sets = (*learning.trainable().split(TUNING_FOLDS, seed), test)
    series = [_series(part.features) for part in sets]
    scaler = StandardScaler().fit(series[0].reshape(len(series[0]), -1))
    series = [np.arcsinh(scaler.transform(one.reshape(len(one), -1))).reshape(one.shape) for one in series]
    frames = [one[:, :, TREE_FRAMES].reshape(len(one), -1) for one in series]
    pca = PCA(min(COMPONENTS, *frames[0].shape), svd_solver="randomized", random_state=seed).fit(frames[0])
    components = [pca.transform(one) / np.sqrt(pca.explained_variance_.mean()) for one in frames]

    def tuned(make: Callable[..., Any], inputs: list[Floats], **choices: list[Any]) -> Figures:
        trials = []
        for settings in ParameterGrid(choices):
            rival = make(random_state=seed, **settings).fit(inputs[0], sets[0].unstable)
            trials.append(((rival.predict(inputs[1]) == sets[1].unstable).mean(), settings, rival))
        _, settings, best = max(trials, key=lambda trial: trial[0])
        return score(test.unstable, best.predict(inputs[2]).astype(bool)).model_dump() | {"settings": settings}

    tree = partial(DecisionTreeClassifier, criterion="entropy", max_features=0.1)
    boosted = partial(boosted_trees(), n_estimators=10 * epochs, colsample_bytree=0.1, max_bin=64, n_jobs=1)
    perceptron = partial(MLPClassifier, (128, 64), max_iter=200)
    yield "DT", partial(tuned, tree, frames, min_samples_leaf=[1, 5, 20])
    yield "SVM", partial(tuned, SVC, components, C=[10, 100, 1000], gamma=[0.001, 0.003, 0.01])
    yield "MLP", partial(tuned, perceptron, components, alpha=[1e-4, 1e-2, 1e-1])
    yield "XGBoost", partial(tuned, boosted, frames, max_depth=[3, 6], learning_rate=[0.15])
    yield "CNN", partial(tuned, partial(_Deep, False, epochs), series, learning_rate=[1e-3, 4e-3])
    yield "CNN + LSTM", partial(tuned, partial(_Deep, True, epochs), series, learning_rate=[1e-3, 4e-3])


def _series(trajectories: Floats) -> Floats:
    """[case, measurement, frame]. The median is a steadier reference than one generator, which may be the one lost."""
    chosen = np.linspace(0, trajectories.shape[2] - 1, FRAMES).round().astype(int)
    frames = np.nan_to_num(trajectories[:, :, chosen])
    frames[:, [ANGLE, FREQUENCY]] -= np.median(frames[:, [ANGLE, FREQUENCY]], axis=3, keepdims=True)
    return frames.transpose(0, 1, 3, 2).reshape(len(frames), -1, FRAMES)
