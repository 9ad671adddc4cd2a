"""Calling the labeller's command until a question is answered, or given up."""

import json
from pathlib import Path

from filelock import FileLock

from dsa.data.labeller.answers import LABELS, Answer, Call
from dsa.data.labeller.calls import CALLS, answers_in, calls_about, lock_file, new_call
from dsa.data.labeller.keeper import Order, run_call
from dsa.data.labeller.questions import Question
from dsa.data.labeller.settings import Labeller
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.sim.results import Status

LOG = "labeller.log"
GIVEN_UP = "_given-up.json"  # in the folder of a case's last try
ANSWERED = "_answered"  # there once the command has answered anything
SILENT = "_silent"  # holds a file for each point that got no answer, since the last answer to any
MOST_SILENT_POINTS = 3  # so many in a row are the labeller's fault, and not their own


class LabellerFails(InputError):
    """It answers nothing. The cases in hand are not recorded as failed, so the same job asks for them again."""


def ask(labeller: Labeller, folder: Folder, question: Question) -> dict[str, Answer]:
    """An answer to each contingency, if only `failed`."""
    with FileLock(lock_file(folder, question.key)):
        with FileLock(_running(folder, question)):  # the call of a worker that was killed may still be ending
            calls = calls_about(folder, question)
        answers = _given_up(labeller, calls) | answers_in(calls, question)
        if wanted := [name for name in question.events if name not in answers]:
            answers |= _call_for(labeller, folder, question, wanted)
        return answers


def _call_for(labeller: Labeller, folder: Folder, question: Question, wanted: list[str]) -> dict[str, Answer]:
    licences = [lock_file(folder, f"licence-{n + 1}") for n in range(labeller.calls)]
    answers: dict[str, Answer] = {}
    for _ in range(labeller.tries):
        call = new_call(folder, CALLS, question, wanted)
        command, log = [*labeller.command, str(call.path)], str(call.path / LOG)
        ending = run_call(Order(command, log, labeller.timeout_s * len(wanted), _running(folder, question), licences))
        if not ending.started:
            raise LabellerFails(f"the labeller {command[0]} {ending.cause}. Mend that, and run the same command again.")
        found, faults = call.read(question, wanted)
        if found:
            answers |= found
            _note_answer(folder)
        if not (wanted := [name for name in wanted if name not in found]):
            return answers
        wanted.append(wanted.pop(0))  # the first of them may be what stops the tool

    def cause(name: str) -> str:
        causes = filter(None, [ending.cause and f"it {ending.cause}", faults.get(name)])
        return f"{'; '.join(causes) or 'it left no label or recording'}. Its log is {log}"

    if not answers and _is_down(folder, question):
        raise LabellerFails(
            f"the labeller gave no answer in {labeller.tries} tries: {cause(wanted[0])}. Mend that, and run the same "
            f"command again. If only these cases are at fault, give them the status failed in {call.path / LABELS}."
        )
    reasons = {name: f"the labeller gave no answer in {labeller.tries} tries: {cause(name)}" for name in wanted}
    Folder(call.path).write_json(GIVEN_UP, {"labeller": _identity(labeller), "reasons": reasons})
    return answers | {name: Answer(Status.FAILED, reason) for name, reason in reasons.items()}


def _running(folder: Folder, question: Question) -> str:
    return lock_file(folder, f"{question.key}-running")


def _given_up(labeller: Labeller, calls: list[Call]) -> dict[str, Answer]:
    """Another command, time-out or number of tries gets its own chance."""
    notes = [json.loads(file.read_bytes()) for call in calls if (file := call.path / GIVEN_UP).exists()]
    own = (note["reasons"] for note in notes if note["labeller"] == _identity(labeller))
    return {name: Answer(Status.FAILED, reason) for reasons in own for name, reason in reasons.items()}


def _identity(labeller: Labeller) -> dict[str, object]:
    return labeller.model_dump(mode="json", exclude={"calls"})


def _note_answer(folder: Folder) -> None:
    folder.write(ANSWERED, b"")
    for file in Path(folder.path, SILENT).glob("[0-9a-f]*"):
        file.unlink(missing_ok=True)


def _is_down(folder: Folder, question: Question) -> bool:
    """Given that this point got no answer: it has never answered, or not lately."""
    folder.write(f"{SILENT}/{question.key}", b"")
    return not folder.exists(ANSWERED) or len((folder / SILENT).names()) >= MOST_SILENT_POINTS
