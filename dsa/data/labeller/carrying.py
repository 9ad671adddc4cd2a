"""Folders that are carried to the other simulator, and back, by hand."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from filelock import FileLock

from dsa.data.labeller.answers import LABELS, Answer
from dsa.data.labeller.calls import answers_in, calls_about, lock_file, new_call
from dsa.data.labeller.questions import Question
from dsa.data.labeller.settings import Labeller
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.sim.results import Status

CARRY = "carry-"


class AnswersAwaited(InputError):
    """The job can go on once the folders that it names are back."""


def collect(labeller: Labeller, folder: Folder, questions: Iterable[Question]) -> list[dict[str, Answer]]:
    """The answers to each question. If any is lacking, all that are go into one new folder, and the job stops."""
    collected: list[dict[str, Answer]] = []
    awaited: dict[str, Path] = {}  # the call that asks for each
    faults: list[str] = []
    with FileLock(lock_file(folder, "carrying")):
        carry = next(name for n in count(1) if not folder.exists(name := f"{CARRY}{n}"))
        for question in questions:
            calls = calls_about(folder, question)
            collected.append(answers := answers_in(calls, question))
            returned: dict[str, list[str]] = {name: [] for name in question.events if name not in answers}
            for call in (call for call in calls if returned and call.path.parent.name.startswith(CARRY)):
                asked = [name for name in call.names if name in returned]
                if not call.has_replies:
                    awaited |= dict.fromkeys(asked, call.path)
                    continue
                wrong = call.read(question, asked)[1]
                for name in asked:
                    returned[name].append(wrong.get(name, f"{call.path} has no label or recording for {name}"))
            for name, causes in returned.items():
                if len(causes) >= labeller.tries:
                    answers[name] = Answer(Status.FAILED, f"no answer came back in {len(causes)} tries: {causes[-1]}")
                else:
                    faults += causes[-1:]
            if wanted := [name for name in returned if name not in answers and name not in awaited]:
                awaited |= dict.fromkeys(wanted, new_call(folder, carry, question, wanted).path)
    if awaited:
        raise AnswersAwaited(_request(awaited, faults))
    return collected


def _request(awaited: dict[str, Path], faults: list[str]) -> str:
    carried = " and ".join(sorted({str(call.parent) for call in awaited.values()}))
    return (
        f"{len(awaited):,} run(s) in {len(set(awaited.values())):,} folder(s) await the other simulator. Carry "
        f"{carried} to it, and run each folder inside that has no {LABELS} or recordings yet. Put them back in the "
        "same place, and run the same command again."
    ) + "".join(f" {len(faults):,} came back without an answer. The first: {fault}" for fault in faults[:1])
