"""What a job that makes and tests a model gives. Its folder holds it as `result.json`, beside `model/`."""

from typing import Self

from pydantic import Field

from dsa.data.provenance import code_digest
from dsa.data.storage import MANIFEST, Folder
from dsa.errors import InputError
from dsa.learn.core.coverage import Coverage
from dsa.learn.core.examples import Examples
from dsa.learn.core.scores import Score, score_on
from dsa.learn.metrics import Evaluation
from dsa.learn.model import Model, load_model
from dsa.workflows.compute import RESULT, Costs

MODEL = "model"


class CurvePoint(Score):
    labels: int

    @classmethod
    def of(cls, labels: int, model: Model, test: Examples) -> Self:
        return cls(labels=labels, **dict(score_on(model.network, test)))


class ModelResult(Evaluation, arbitrary_types_allowed=True):
    """The test's figures. `model_dump(mode="json")` is the content of `result.json`."""

    folder: Folder = Field(exclude=True)
    labels: int
    curve: list[CurvePoint] = Field(repr=False)  # the test's score against the labels spent
    coverage: Coverage = Field(repr=False)
    costs: Costs = Field(repr=False)

    @property
    def model(self) -> Model:
        return load_model(self.folder / MODEL)

    def save(self) -> None:
        self.folder.write_json(RESULT, self.model_dump())

    @classmethod
    def load(cls, folder: Folder) -> Self:
        """A result is refused once the model that it describes is gone or damaged."""
        try:
            load_model(folder / MODEL)
        except InputError as error:
            resumable = folder.read_json(MANIFEST).get("code") == code_digest()
            how = f"delete {folder / RESULT} and {folder / MODEL}" if resumable else "choose another output folder"
            raise InputError(f"{str(error).rstrip('.')}. To make it again, {how}, and repeat the job.") from None
        return cls(folder=folder, **folder.read_json(RESULT))
