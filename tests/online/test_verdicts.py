"""The rules that turn log odds into verdicts, look by look."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dsa.learn.postfault.whole_grid import LOOKS
from dsa.learn.trust.verdicts import decide, scores

SHAPE = (20, len(LOOKS))
LOGITS = arrays(float, SHAPE, elements=st.floats(-12, 8) | st.just(np.nan), fill=st.nothing())
DOUBTS = arrays(object, SHAPE, elements=st.sampled_from(["", "", "", "a second event"]), fill=st.nothing())
NOVELTY = arrays(float, SHAPE[0], elements=st.floats(0, 1.2), fill=st.nothing())


def told(*logits):
    return decide(np.array([logits]), LOOKS, np.full((1, len(logits)), ""), np.zeros(1), -5).verdict[0].tolist()


@given(LOGITS, DOUBTS, NOVELTY, st.floats(-10, 0))
def test_only_a_case_whose_lowest_score_passes_is_ever_called_stable(logits, doubts, novelty, threshold):
    _, _, verdict, reason = decide(logits, LOOKS, doubts, novelty, threshold)
    stable, raised = verdict == "stable", verdict == "unstable"
    assert not (stable.any(axis=1) & ~(scores(logits, LOOKS, doubts) < threshold).any(axis=1)).any()
    assert not (stable & ((doubts != "") | ~(logits < 0) | (novelty > 1)[:, None])).any()
    assert (raised[:, 1:] >= raised[:, :-1]).all() and ((reason != "") == (verdict == "uncertain")).all()
    assert "stable" not in decide(logits, LOOKS, doubts, novelty, None).verdict


@given(LOGITS, DOUBTS, NOVELTY, st.integers(1, len(LOOKS)))
def test_no_verdict_depends_on_a_later_look(logits, doubts, novelty, count):
    whole, part = (decide(logits[:, :n], LOOKS, doubts[:, :n], novelty, -4).verdict for n in (None, count))
    assert (whole[:, :count] == part).all()


def test_early_looks_need_more_evidence_and_stable_can_be_withdrawn():
    assert told(-5.5, 3, -7, -4, -1, 0.1, -9) == ["uncertain"] * 2 + ["stable"] * 2 + ["uncertain"] + ["unstable"] * 2
