"""`dsa.transfer` and `dsa.load_model`. They load torch, which takes seconds, only when they are called."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from dsa.api.common import Out, Pmus, chosen_mix, folder_for, settings_of, study_of
from dsa.api.events import Listed
from dsa.data.labeller.settings import Labeller
from dsa.data.simulate import Recipe
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.grids.grid import Grid
from dsa.grids.mix import AnyMix

if TYPE_CHECKING:
    from dsa.learn.model import Model
    from dsa.workflows.transfer.job import TransferResult


def load_model(folder: str | PathLike[str] | Folder) -> "Model":
    from dsa.learn import model

    return model.load_model(folder)


def transfer(
    grid: Grid | Sequence[Grid],
    contingencies: Listed | None = None,
    *,
    mix: AnyMix | str = "field",
    pmus: Pmus = None,
    bank: str | PathLike[str] | None = None,
    labeller: Sequence[str | PathLike[str]] | None = None,
    seed: int = 0,
    ideal_pmus: bool = False,
    out: Out = None,
    **options: Any,
) -> "TransferResult":
    """Make a tested post-fault model of the grid. With no `bank`, one is built first.

    `options` are those of `dsa transfer` with underscores, such as `budget`, `miss_rate` or `tve`, and fields of
    `SimulationSettings`. With `out` the model and report.html are kept in that folder, and the same call resumes.
    `labeller` is the words of a command, or `[]` to carry its folders by hand.
    """
    from dsa.learn.trust.calibration import Risk
    from dsa.pmu.defects import ORDINARY, Defects
    from dsa.report.models import transfer_report
    from dsa.workflows.bank import Bank
    from dsa.workflows.transfer.job import transfer
    from dsa.workflows.transfer.target import TransferSettings

    def taken(kind: Any) -> Any:
        return kind(**{name: options.pop(name) for name in kind.model_fields if name in options})

    chosen = {"settings": taken(TransferSettings), "risk": taken(Risk), "defects": taken(Defects)}
    if not ideal_pmus:
        chosen["defects"] = chosen["defects"].over(ORDINARY)
    if labeller is not None:
        if isinstance(labeller, str) or out is None:
            raise InputError("`labeller=` takes a list of words, and needs `out=` to keep the labels that are paid for")
        chosen["labeller"] = Labeller(command=tuple(map(str, labeller)))
    recipe = Recipe(study_of(grid, contingencies, pmus, mix=chosen_mix(mix)), seed, settings_of(options))
    result = transfer(recipe, folder_for(out), bank=None if bank is None else Bank(bank), **chosen)
    if out is not None:
        result.folder.write_unless_edited("report.html", transfer_report(result).encode())
    return result
