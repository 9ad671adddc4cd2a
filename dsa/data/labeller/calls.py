"""The folders of all calls: `calls/POINT-N` for a command, and `carry-K/POINT-N` for those that go by hand."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

from dsa.data.labeller.answers import Answer, Call
from dsa.data.labeller.questions import LIST, Question
from dsa.data.storage import Folder

CALLS, LOCKS = "calls", "_locks"


def runs_paid(folder: Folder | Path) -> int:
    """The runs that a labeller has replied with under this folder. One that had to be made again counts again."""
    return sum(Call(file.parent).runs for file in Path(Folder(folder).path).glob(f"*/*/{LIST}"))


def calls_about(folder: Folder, question: Question) -> list[Call]:
    """Oldest first."""
    paths = (file.parent for file in Path(folder.path).glob(f"*/{question.key}-*/{LIST}"))
    return [Call(path) for path in sorted(paths, key=lambda path: (len(path.name), path.name))]


def answers_in(calls: Iterable[Call], question: Question) -> dict[str, Answer]:
    """The first answer to each contingency."""
    answers: dict[str, Answer] = {}
    for call in calls:
        answers |= call.read(question, [name for name in question.events if name not in answers])[0]
    return answers


def new_call(folder: Folder, within: str, question: Question, names: list[str]) -> Call:
    taken = {call.path.name for call in calls_about(folder, question)}
    call = folder / within / next(name for n in count(1) if (name := f"{question.key}-{n}") not in taken)
    question.write(call, names)
    return Call(Path(call.path))


def lock_file(folder: Folder, name: str) -> str:
    folder.exists(LOCKS)  # refuses a folder that this node does not share
    Path(folder.path, LOCKS).mkdir(parents=True, exist_ok=True)
    return str(Path(folder.path, LOCKS, name))
