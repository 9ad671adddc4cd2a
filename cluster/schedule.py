"""What to simulate next, and what to do when a worker is lost. Needs no Ray."""

from collections import deque
from dataclasses import dataclass, field

from dsa.arrays import Ints

STRIKES_TO_SPLIT = 2
STRIKES_TO_FAIL = 3  # of a case on its own
STRIKES_TO_STOP = 8


class WorkersKeepDying(OSError):
    """The cause is no single case: too little memory, say, or a broken installation."""


@dataclass(eq=False)
class Task:
    case_ids: Ints
    trial_for: "Task | None" = None  # a trial runs one case of a suspect batch, only to see whether its worker lives
    strikes: int = 0
    open_trials: int = 0
    fatal: dict[int, str] = field(default_factory=dict)  # cases to record as failed without running them, and why


class Schedule:
    """Every batch finishes once. One that keeps losing its worker is tried case by case, to find those at fault."""

    def __init__(self, batches: list[Ints]) -> None:
        self._fresh = deque(batches)
        self._again: deque[Task] = deque()
        self.cases_left = sum(map(len, batches))

    @property
    def waiting(self) -> int:
        return len(self._fresh) + len(self._again)

    def take(self) -> Task:
        if self._again:
            return self._again.popleft()
        return Task(self._fresh.popleft())

    def finished(self, task: Task) -> None:
        if (batch := task.trial_for) is None:
            self.cases_left -= len(task.case_ids)
            return
        batch.open_trials -= 1
        if not batch.open_trials:
            self._again.append(batch)

    def interrupted(self, task: Task) -> None:
        """The task's node went away, through no fault of the task."""
        self._again.append(task)

    def struck(self, task: Task, cause: str) -> None:
        """The task's worker died or hung."""
        task.strikes += 1
        ids = task.case_ids
        if task.trial_for is None and task.strikes == STRIKES_TO_SPLIT:
            task.open_trials = len(ids)
            self._again.extend(Task(ids[i : i + 1], trial_for=task) for i in range(len(ids)))
        elif task.trial_for is not None and task.strikes == STRIKES_TO_FAIL:
            task.trial_for.fatal[int(ids[0])] = f"its worker {cause} on each of {STRIKES_TO_FAIL} attempts"
            self.finished(task)
        elif task.strikes == STRIKES_TO_STOP:
            raise WorkersKeepDying(
                f"the worker {cause} {task.strikes} times on cases {ids[0]} to {ids[-1]}, though no one case causes "
                "it. Workers may need more memory. The same command resumes."
            )
        else:
            self._again.append(task)
