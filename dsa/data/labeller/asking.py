"""Calling the labeller's command until a question is answered, or given up."""

from pathlib import Path

from filelock import FileLock

from dsa.data.labeller.answers import LABELS, Answer
from dsa.data.labeller.calls import CALLS, answers_in, calls_about, lock_file, new_call
from dsa.data.labeller.keeper import Order, run_call
from dsa.data.labeller.questions import Question
from dsa.data.labeller.settings import Labeller
from dsa.data.storage import Folder
from dsa.errors import InputError
from dsa.sim.results import Status

LOG = "labeller.log"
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
        answers = answers_in(calls, question)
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
    return answers | {name: Answer(Status.FAILED, reason, given=False) for name, reason in reasons.items()}


def _running(folder: Folder, question: Question) -> str:
    return lock_file(folder, f"{question.key}-running")


def _note_answer(folder: Folder) -> None:
    folder.write(ANSWERED, b"")
    for file in Path(folder.path, SILENT).glob("[0-9a-f]*"):
        file.unlink(missing_ok=True)


def _is_down(folder: Folder, question: Question) -> bool:
    """Given that this point got no answer: it has never answered, or not lately."""
    folder.write(f"{SILENT}/{question.key}", b"")
    return not folder.exists(ANSWERED) or len((folder / SILENT).names()) >= MOST_SILENT_POINTS
