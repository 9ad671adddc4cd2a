"""Learning a whole-grid model: its looks, and fitting it to labels."""

import time
from dataclasses import dataclass

from dsa.data.storage import Folder
from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import NeuralNetwork
from dsa.learn.core.training import Schedule, fresh_network, is_leader, train
from dsa.learn.model import Model, is_model
from dsa.learn.postfault.modes import PARTS
from dsa.learn.postfault.whole_grid import LOOKS, LooksLoss, WholeGridDesign, WholeGridNetwork
from dsa.pmu.window import SAMPLES
from dsa.workflows.compute import Compute
from dsa.workflows.result import MODEL

MANY_LABELS = 2000  # with fewer, a model looks only once, where its source has learnt to
MEMBERS = 3
ROUND = Schedule(epochs=3, min_steps=400, batch_size=128, learning_rate=4e-3, weight_decay=0.05)
FINAL = ROUND.model_copy(update={"epochs": 5})
FEW = Schedule(epochs=3, min_steps=150, batch_size=128, learning_rate=2e-3)
# The margin's level differs from grid to grid, and few labels cannot teach it anew.
FEW_LOSS = LooksLoss(margin_weight=0, unstable_weight=1, plant_weight=0.1)


def is_whole_grid(model: Model) -> bool:
    return isinstance(model.network, WholeGridNetwork)


def looks_for(labels: int, samples: int = max(LOOKS)) -> tuple[int, ...]:
    """Of a model that learns from so many cases, whose windows have so many samples."""
    return tuple(end for end in LOOKS if end <= samples) if labels >= MANY_LABELS else (SAMPLES,)


def scale_free(model: Model, examples: Examples) -> Examples:
    """Its examples, as a source model reads them."""
    if not is_whole_grid(model):
        return examples
    return examples.encoded(lambda rows: rows[:, model.looks.index(SAMPLES), : PARTS[0]].copy())


def at_key_looks(model: Model, examples: Examples) -> Examples:
    """Its examples at half a second and at the last look, for a baseline that could not afford every look."""
    if not is_whole_grid(model):
        return examples
    key = sorted({model.looks.index(SAMPLES), len(model.looks) - 1})
    return examples.encoded(lambda rows: rows[:, key])


@dataclass(frozen=True, eq=False)
class WholeGridLearner:
    blank: Model  # `untrained`, or one to go on from
    source: NeuralNetwork | None  # a scale-free network to start from instead
    seed: int

    def train_into(self, folder: Folder, labelled: Examples, compute: Compute) -> None:
        """Store the final model in a job's folder, unless it is there."""

        def work() -> None:
            model = self.fitted(labelled, final=True)
            if is_leader():
                model.save(folder / MODEL)

        if not is_model(folder / MODEL):
            compute.train(folder, "Training", work)

    def training_s(self, cases: Examples) -> float:
        """For each label, over all rounds and the final training. A pass costs about four times what judging does."""
        began_s = time.process_time()
        self.blank.logits(cases.rows)
        blank_s = 4 * (time.process_time() - began_s) / len(cases)
        return blank_s * (2 * ROUND.epochs + FINAL.epochs * (MEMBERS if self.source else 1))

    def fitted(self, labelled: Examples, final: bool = False) -> Model:
        """The final model of many labels has several members, each trained for longer."""
        card, old = self.blank.card, self.blank.network
        assert isinstance(card.design, WholeGridDesign) and isinstance(old, WholeGridNetwork)
        many = len(labelled) >= MANY_LABELS
        members = MEMBERS if final and many else 1
        design = card.design.model_copy(update={"members": members if self.source else card.design.members})
        network = fresh_network(design.build, self.seed)
        if self.source:
            network.take(old.inputs.modes)
            network.start_from(self.source)
        else:
            network.load_state_dict(old.state_dict())
        loss, schedule = (LooksLoss(), FINAL if final else ROUND) if many else (FEW_LOSS, FEW)
        if not self.source:  # it has much to forget
            schedule = schedule.model_copy(update={"learning_rate": schedule.learning_rate * (0.3 if many else 0.05)})
        arrays = network.training_arrays(labelled)
        for number, member in enumerate(network.members):
            train(member, arrays, loss, schedule, self.seed + number)
        return Model(card.model_copy(update={"design": design}).taught_by(labelled), network)
