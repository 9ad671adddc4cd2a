import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.schedule import Schedule, WorkersKeepDying


@given(st.integers(1, 60), st.integers(1, 16), st.sets(st.integers(0, 59), max_size=4), st.randoms())
def test_every_case_ends_once_and_only_killers_fail(count, size, killers, random):
    schedule, running, ended, failed = Schedule(np.split(np.arange(count), range(size, count, size))), [], [], set()
    while schedule.cases_left:
        while schedule.waiting and len(running) < 3:
            running.append(schedule.take())
        task = running.pop(random.randrange(len(running)))
        if random.random() > 0.8:
            schedule.interrupted(task)
        elif killers & set(task.case_ids) - set(task.fatal):
            schedule.struck(task, "died")
        else:
            schedule.finished(task)
            if task.trial_for is None:
                ended += task.case_ids.tolist()
                failed |= set(task.fatal)
    assert sorted(ended) == list(range(count))
    assert failed == {case for case in killers if case < count}


def test_a_batch_that_dies_with_no_case_at_fault_stops_the_job():
    schedule = Schedule([np.arange(4)])
    with pytest.raises(WorkersKeepDying, match="cases 0 to 3"):
        for _ in range(100):
            task = schedule.take()
            schedule.finished(task) if task.trial_for else schedule.struck(task, "died")
