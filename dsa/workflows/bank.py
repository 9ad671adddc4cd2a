"""The source bank: simulated source grids, each with a model and its classes' profiles, and a model of them all.

A source is a folder under `sources/` that holds `cases/`, `model/` and, once it is complete, `source.json`.
"""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import Any
from urllib.parse import quote

import numpy as np
from pydantic import BaseModel

from dsa.data.claim import claim, read_manifest
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.bundled import read_bundled
from dsa.grids.study import Study, stream_seed
from dsa.learn.card import Card
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import DIP_S, DIPS, Examples, ExampleStore, joined, stored_examples
from dsa.learn.core.scores import Score, score_on
from dsa.learn.core.training import is_leader
from dsa.learn.model import Model, is_model, load_model
from dsa.learn.postfault.methods import METHODS, DefaultMethod, Method
from dsa.learn.postfault.similarity import Profiles, class_profiles, profiled_cases
from dsa.workflows.compute import Compute

KIND, FORMAT_VERSION = "source bank", 1
PAPER_CASES = {"ieee9": 960, "ieee14": 1280, "ieee39": 1920, "ieee118": 3600, "ieee162": 4800}
ADDED_CASES = 2400  # for a user's grid, likewise before `bank_scale`
POOLED = "pooled"
RECORD, PLAN = "source.json", "plan.json"
VALIDATION_FOLDS = 5  # one operating point in five is held out, as in the paper


class Source(BaseModel, arbitrary_types_allowed=True):
    folder: Folder
    name: str
    cases: int
    validation: Score
    profiles: Profiles

    @property
    def summary(self) -> dict[str, Any]:
        return self.model_dump(include={"cases", "validation"})

    def model(self) -> Model:
        return load_model(self.folder / "model")


class Bank:
    """A finished bank."""

    def __init__(self, location: str | PathLike[str] | Folder) -> None:
        self.folder = Folder(location)
        self.method, self.seed = bank_settings(self.folder)
        folders = (self.folder / "sources" / name for name in (self.folder / "sources").names())
        self.sources = [Source(folder=each, **each.read_json(RECORD)) for each in folders if each.exists(RECORD)]
        if not _standard_names(self.method) <= {source.name for source in self.sources}:
            raise InputError(f"{self.folder} is unfinished. The command that began it resumes it.")
        for source in self.sources:
            if not is_model(source.folder / "model"):
                raise InputError(f"{source.folder / 'model'} is gone. The command that made it makes it again.")
            source.model()  # refuses one that is damaged

    def source(self, name: str) -> Source:
        return next(source for source in self.sources if source.name == name)

    def cases(self, source: Source) -> tuple[Examples, Examples]:
        """A source grid's training and validation cases, not yet encoded."""
        return _cases(source.folder, self.seed)


def bank_settings(folder: Folder) -> tuple[Method, int]:
    """The method and seed that a bank was begun with."""
    settings = read_manifest(folder, KIND, FORMAT_VERSION)["settings"]
    return METHODS[settings["method"]](**settings["learning"]), settings["seed"]


def method_for(bank: Bank | None, wanted: Method | None) -> Method:
    """The method to transfer by: the bank's own, or one that uses its networks."""
    if not bank:
        return wanted or DefaultMethod()
    if wanted and wanted.design(1) != bank.method.design(1):
        raise InputError(f"{bank.folder} holds other networks than this method asks for: {bank.method!r}")
    return wanted or bank.method


def build_bank(folder: Folder, method: Method, seed: int, compute: Compute, added: Study | None = None) -> Bank:
    """Make whatever the bank lacks of the five IEEE grids and the `added` one. Finished sources stay as they are."""
    settings = {"method": method.name, "seed": seed, "learning": method.model_dump()}
    names = _standard_names(method) | ({added.grids[0].name} if added else set())
    sources = {name: _source_folder(folder, name) for name in names}

    def lacking() -> set[str]:
        return {name for name, source in sources.items() if not (source.exists(RECORD) and is_model(source / "model"))}

    with claim(folder, KIND, FORMAT_VERSION, settings, finished=lambda: not lacking()), compute.session(folder):
        if added is not None:
            _reserve(folder, added)
        wanted = lacking()
        for name in wanted:
            sources[name].delete(RECORD)  # or a new model would count as complete before it is calibrated
        studies = {
            name: method.source_study(read_bundled(name), stream_seed(seed, name))
            for name in PAPER_CASES
            if name in wanted or POOLED in wanted
        }
        if added is not None and added.grids[0].name in wanted:
            studies[added.grids[0].name] = added
        cards = {}
        for name, study in studies.items():
            recipe = Recipe(study, stream_seed(seed, f"source {name}"))
            count = max(round(PAPER_CASES.get(name, ADDED_CASES) * method.bank_scale), 2 * study.cases_per_point)
            design, provenance = method.design(len(study.measured_numbers)), {"source": name, "cases": count}
            cards[name] = Card(design=design, coverage=Coverage.of_recipe(recipe), provenance=provenance | settings)
            store = ExampleStore(sources[name] / "cases", recipe, cards[name].reader)
            examples = compute.gather(folder, f"Simulating {name}", store, np.arange(count))
            examples.require_both_classes(f"the cases of {name}")
        if not all(is_model(sources[name] / "model") for name in wanted):
            untrained = [name for name in cards if not is_model(sources[name] / "model")]
            compute.train(folder, "Training the sources", partial(_train, folder, method, seed, cards, untrained))
        if wanted:
            with compute.stage(folder, "Profiling the sources"):
                _record(folder, method, seed, sorted(wanted))
    return Bank(folder)


def method_profiles(method: Method, examples: Examples) -> Profiles:
    """Of encoded cases. Only as many are read as the profiles average."""
    chosen = examples[profiled_cases(examples.unstable)]
    return class_profiles(method.series(chosen.features), chosen.unstable)


def _source_folder(bank: Folder, name: str) -> Folder:
    return bank / "sources" / quote(name, safe="").replace(".", "%2E")


def _standard_names(method: Method) -> set[str]:
    return {*PAPER_CASES, POOLED} if isinstance(method, DefaultMethod) else set(PAPER_CASES)


def _reserve(bank: Folder, study: Study) -> None:
    """Take the name of a user's source, unless another grid has it."""
    name = study.grids[0].name
    folder, plan = _source_folder(bank, name), {"study": study.digest}
    if name in (*PAPER_CASES, POOLED) or (folder.exists(PLAN) and folder.read_json(PLAN) != plan):
        raise InputError(f"{bank} already has another source named {name}. Rename the case file to add it.")
    folder.write_json(PLAN, plan)


def _cases(source: Folder, seed: int) -> tuple[Examples, Examples]:
    return stored_examples(source / "cases").split(VALIDATION_FOLDS, seed)


def _pooled_cases(bank: Folder, seed: int, part: int) -> Examples:
    pooled = joined(_cases(_source_folder(bank, name), seed)[part] for name in PAPER_CASES)
    # A run that broke down leaves its PMUs silent, and the dips of different grids' PMUs do not compare.
    return Examples(pooled.cases.drop(columns=[DIPS, DIP_S], errors="ignore"), pooled.rows)


def _train(bank: Folder, method: Method, seed: int, cards: dict[str, Card], names: Sequence[str]) -> None:
    """By default each source's model is the pooled one, specialised. The paper trains each from scratch."""
    pooled = _pooled_model(bank, method, seed, cards) if isinstance(method, DefaultMethod) else None
    for name in names:
        card, folder = cards[name], _source_folder(bank, name)
        training, _ = _cases(folder, seed)
        initial = method.initial_network(len(card.coverage.pmu_buses), training, seed)
        if pooled:
            network = method.fine_tuned(initial, pooled.network, training, seed)
        else:
            network = method.from_scratch(initial, training.encoded(initial.encode), seed)
        if is_leader():
            Model(card, network).save(folder / "model")


def _pooled_model(bank: Folder, method: DefaultMethod, seed: int, cards: dict[str, Card]) -> Model:
    folder = _source_folder(bank, POOLED) / "model"
    if is_model(folder):
        return load_model(folder)
    training, parts = _pooled_cases(bank, seed, 0), [cards[name] for name in PAPER_CASES]
    grids = {key: [x for card in parts for x in getattr(card.coverage, key)] for key in ("grids", "grid_digests")}
    card = Card(
        design=parts[0].design,
        coverage=parts[0].coverage.model_copy(update=grids | {"pmu_buses": []}),
        provenance=parts[0].provenance | {"source": POOLED, "cases": sum(card.provenance["cases"] for card in parts)},
    )
    model = Model(card, method.from_scratch(method.initial_network(0, training, seed), training, seed))
    if is_leader():
        model.save(folder)
    return model


def _record(bank: Folder, method: Method, seed: int, names: Sequence[str]) -> None:
    """Validate and profile these sources, which completes them."""
    for name in names:
        folder = _source_folder(bank, name)
        model = load_model(folder / "model")
        held_out = _pooled_cases(bank, seed, 1) if name == POOLED else _cases(folder, seed)[1]
        held_out = held_out.encoded(model.network.encode)
        model.calibrated(held_out).save(folder / "model")
        record: dict[str, Any] = {
            "name": name,
            "cases": model.card.provenance["cases"],
            "validation": score_on(model.network, held_out).model_dump(),
            "profiles": method_profiles(method, held_out.trainable()),
        }
        folder.write_json(RECORD, record)
