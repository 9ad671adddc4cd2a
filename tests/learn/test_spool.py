import gc
import pickle
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from dsa.learn.core.examples import Examples
from dsa.learn.core.spool import Spool, mapped, stacked
from dsa.learn.core.supervised import Training, learn
from dsa.learn.core.training import fresh_network
from dsa.learn.postfault.networks import ScaleFreeDesign

ROWS = np.arange(60, dtype=np.float32).reshape(10, 3, 2)
chunks = partial(np.split, ROWS, [4, 4, 9])


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 9)), st.slices(10))
def test_a_spool_indexes_as_its_array_does(rows, part):
    rows = np.array(rows, int)
    spool, array = (stacked([mapped(np.negative, x[rows]), x[part]]) for x in (Spool.of(chunks), ROWS))
    assert spool.shape == array.shape and np.array_equal(spool, array)


def test_a_copy_outlives_the_file_and_none_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sent = pickle.dumps(mapped(np.negative, Spool.of(chunks)[::3]))
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert np.array_equal(pickle.loads(sent), -ROWS[::3])
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_training_never_holds_all_the_features():
    count, width = 60_000, 288
    spool = Spool.of(lambda: (np.random.default_rng(k).random((count // 60, width), np.float32) for k in range(60)))
    cases = pd.DataFrame({"status": np.resize(["stable", "unstable"], count), "margin": 0.0})
    network = fresh_network(ScaleFreeDesign(width=4).build, 0)
    training = Training(epochs=1, contrastive_weight=0, augment_share=0.1)
    list(learn(network, Examples(cases[:10], spool[:10]), training.model_copy(update={"min_steps": 1}), 0))  # imports
    tracemalloc.start()
    try:
        list(learn(network, Examples(cases, spool), training, 0))
        assert tracemalloc.get_traced_memory()[1] < count * width * 4 / 2
    finally:
        tracemalloc.stop()
