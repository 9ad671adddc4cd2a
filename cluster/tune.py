"""A hyperparameter sweep on Ray Tune. Each trial is a plain function on one CPU."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from dsa.data.storage import Folder
from dsa.workflows.compute import Trial
from dsa.workflows.tune import CHECKS, LOSS

RUN = "_tune"
REDUCTION = 2  # at each rung, one trial in this many goes on


def tune_on_ray(
    trial: Trial, candidates: Sequence[Mapping[str, Any]], folder: Folder, workers: int | None
) -> list[dict[str, float]]:
    """Each candidate's last scores. `trial` yields them CHECKS times, and is stopped early if its LOSS lags.

    A sweep that was begun in `folder` goes on with the trials that had not finished.
    """
    # Tune would log to stdout for other tools, and would show its own table of trials.
    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_GLOBAL_CHECKPOINT_S="2")
    os.environ["TUNE_DISABLE_SIGINT_HANDLER"] = "1"  # with which Ctrl-C returns the trials so far, as if they were all
    trainable = tune.with_parameters(_run, trial=trial, candidates=candidates)
    run = folder / RUN
    # `Tuner.can_restore` is true before the first snapshot too, and that restores a sweep with no candidates.
    if any(name.startswith("experiment_state") for name in run.names()):
        tuner = tune.Tuner.restore(run.path, trainable, restart_errored=True, storage_filesystem=run.filesystem)
    else:
        scheduler = ASHAScheduler("check", max_t=CHECKS, grace_period=CHECKS // 4, reduction_factor=REDUCTION)
        tuner = tune.Tuner(
            trainable,
            param_space={"candidate": tune.grid_search(list(range(len(candidates))))},
            tune_config=tune.TuneConfig(
                metric=LOSS, mode="min", scheduler=scheduler, max_concurrent_trials=workers, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                RUN, folder.path, folder.filesystem, failure_config=tune.FailureConfig(max_failures=2), verbose=0
            ),
        )
    results = tuner.fit()
    if results.errors:
        raise OSError(f"a trial failed: {results.errors[0]}")
    last = (results[k].metrics or {} for k in range(len(results)))
    scores = {metrics["config"]["candidate"]: metrics["scores"] for metrics in last if metrics.get("done")}
    if len(scores) < len(candidates):
        raise OSError(f"the sweep stopped after {len(scores)} of {len(candidates)} trials. The same command resumes.")
    return [scores[number] for number in range(len(candidates))]


def _run(config: Mapping[str, int], trial: Trial, candidates: Sequence[Mapping[str, Any]]) -> None:
    torch.set_num_threads(1)
    for scores in trial(candidates[config["candidate"]]):
        tune.report({"check": scores["checks"], LOSS: scores[LOSS], "scores": scores})
