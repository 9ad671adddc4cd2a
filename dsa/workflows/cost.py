"""Three routes to one accuracy, and what each costs: from scratch, by transfer, and by active transfer."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from dsa.learn.core.examples import Examples
from dsa.learn.core.networks import Network, judge
from dsa.learn.core.queries import STRATEGIES
from dsa.learn.metrics import alarms, score
from dsa.learn.postfault.methods import Method
from dsa.learn.trust.calibration import Risk
from dsa.workflows.bank import Bank
from dsa.workflows.selection import rank_sources
from dsa.workflows.transfer import TransferPlan

SCRATCH, TRANSFER, ACTIVE = "From scratch", "Transfer", "Active transfer"
GROWTH = 2**0.5  # from one number of random labels to the next


class Step(TypedDict):
    labels: int
    windows: int  # short runs that give unlabelled cases to choose from
    training_cpu_s: float
    accuracy: float
    unstable_recall: float | None
    unstable_share: float


@dataclass(frozen=True, eq=False)
class Routes:
    """`cases` are all labelled already. A route is charged only for the labels that it looks at."""

    bank: Bank
    method: Method
    plan: TransferPlan
    cases: Examples
    test: Examples
    pmus: int
    accuracy: float
    seed: int

    def curves(self) -> dict[str, list[Step]]:
        """Each route's steps, up to the first that reaches the accuracy or the last that its labels allow."""
        plan, order = self.plan, np.random.default_rng(self.seed).permutation(len(self.cases))
        drawn = self.cases[order]
        blank = self.method.blank(self.pmus, drawn, self.seed)
        drawn, test = drawn.encoded(blank.encode), self.test.encoded(blank.encode)
        began_s = time.process_time()
        first = drawn[: plan.first_batch]
        ranking = rank_sources(self.bank.sources, self.method, blank, first, plan.shortlist, plan.folds, self.seed)
        chosen = next(ranked["name"] for ranked in ranking if ranked["chosen"])
        source = next(source for source in self.bank.sources if source.name == chosen).model().network
        choosing_s = time.process_time() - began_s

        def tuned(labelled: Examples) -> Network:
            return self.method.fine_tuned(blank, source, labelled, self.seed)

        def untaught(labelled: Examples) -> Network:
            return self.method.from_scratch(blank, labelled, self.seed)

        return {
            SCRATCH: self._follow(self._at_random(untaught, drawn), test, 0, 0.0),
            TRANSFER: self._follow(self._at_random(tuned, drawn), test, 0, choosing_s),
            ACTIVE: self._follow(self._actively(tuned, drawn), test, len(drawn), choosing_s),
        }

    def _at_random(self, fit: Callable[[Examples], Network], drawn: Examples) -> Iterator[tuple[int, Network, float]]:
        """Only the last fit is charged, as if the number of labels needed had been known."""
        labels = 0
        while labels < len(drawn):
            labels = min(max(round(labels * GROWTH), self.plan.first_batch), len(drawn))
            began_s = time.process_time()
            network = fit(drawn[:labels])
            yield labels, network, time.process_time() - began_s

    def _actively(self, fit: Callable[[Examples], Network], drawn: Examples) -> Iterator[tuple[int, Network, float]]:
        plan, spent_s, network = self.plan, 0.0, None
        budget, asked = min(plan.budget, len(drawn)), np.arange(min(plan.first_batch, len(drawn)))
        while network is None or len(asked) < budget:
            began_s = time.process_time()
            if network is not None:
                left, rng = np.delete(np.arange(len(drawn)), asked), np.random.default_rng([self.seed, len(asked)])
                wanted = min(plan.batch, budget - len(asked))
                asked = np.r_[asked, left[STRATEGIES[plan.strategy](judge(network, drawn[left].features), wanted, rng)]]
            network = fit(drawn[asked])
            spent_s += time.process_time() - began_s
            yield len(asked), network, spent_s

    def _follow(
        self, fits: Iterator[tuple[int, Network, float]], test: Examples, windows: int, choosing_s: float
    ) -> list[Step]:
        steps: list[Step] = []
        for labels, network, cpu_s in fits:
            figures = score(test.unstable, alarms(network.logits(test.rows)))
            steps.append(
                Step(
                    labels=labels,
                    windows=windows if steps else 0,  # the first labels are drawn at random
                    training_cpu_s=choosing_s + cpu_s,
                    accuracy=figures["accuracy"],
                    unstable_recall=figures["unstable_recall"],
                    unstable_share=figures["unstable_share"],
                )
            )
            if figures["accuracy"] >= self.accuracy:
                break
        return steps


def offline_costs(
    curves: Mapping[str, list[Step]], accuracy: float, case_cpu_s: Mapping[str, float], bank_cpu_s: float, price: float
) -> dict[str, Any]:
    """The routes' costs on an engine whose `case_cpu_s` is known for a "label" and a "window"."""
    routes: dict[str, dict[str, Any]] = {}
    for name, steps in curves.items():
        step = steps[-1]
        simulation_s = step["labels"] * case_cpu_s["label"] + step["windows"] * case_cpu_s["window"]
        hours = (simulation_s + step["training_cpu_s"]) / 3600
        with_bank = hours + (name != SCRATCH) * bank_cpu_s / 3600
        routes[name] = {
            **step,
            "reached": step["accuracy"] >= accuracy,
            "simulation_cpu_s": simulation_s,
            "core_hours": hours,
            "money": hours * price,
            "core_hours_with_bank": with_bank,
            "money_with_bank": with_bank * price,
        }
    reached = [name for name, route in routes.items() if route["reached"]]
    calibration = math.ceil(100 * Risk().unstable_needed / curves[SCRATCH][-1]["unstable_share"])
    calibration_hours = calibration * case_cpu_s["label"] / 3600
    return {
        "calibration": {"cases": calibration, "core_hours": calibration_hours, "money": calibration_hours * price},
        "case_cpu_s": dict(case_cpu_s),
        "routes": routes,
        "cheapest": min(reached, key=lambda name: routes[name]["core_hours"], default=None),
        "cheapest_with_bank": min(reached, key=lambda name: routes[name]["core_hours_with_bank"], default=None),
    }
