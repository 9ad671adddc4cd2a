"""The registry of tasks and their designs. General code reaches `postfault` and `prefault` only through here."""

from typing import Annotated

from pydantic import Field

from dsa.data.dataset import Dataset
from dsa.errors import InputError
from dsa.learn.core.task import Task, criteria_in
from dsa.learn.postfault.networks import ScaleFreeDesign
from dsa.learn.postfault.paper_networks import PaperDesign
from dsa.learn.postfault.task import PostFault
from dsa.learn.postfault.whole_grid import WholeGridDesign
from dsa.learn.prefault.networks import PrefaultDesign
from dsa.learn.prefault.task import PreFault

POST_FAULT, PRE_FAULT = PostFault(), PreFault()
Design = Annotated[WholeGridDesign | ScaleFreeDesign | PaperDesign | PrefaultDesign, Field(discriminator="kind")]
TASKS: dict[type, Task] = dict.fromkeys((WholeGridDesign, ScaleFreeDesign, PaperDesign), POST_FAULT)
TASKS[PrefaultDesign] = PRE_FAULT


def task_of(dataset: Dataset) -> Task:
    return PRE_FAULT if criteria_in(dataset.manifest["settings"]) else POST_FAULT


def require_task(dataset: Dataset, task: Task) -> None:
    if (held := task_of(dataset)) is not task:
        raise InputError(f"{dataset.folder} holds {held.cases}, for a {held.name} model. This needs {task.cases}.")
