import json

import pytest

from jobs.common.folders import lasting_folder


@pytest.mark.parametrize(("runtime_env", "under"), [({"working_dir": "gcs://files.zip"}, "storage"), ({}, "here")])
def test_only_a_job_with_a_working_dir_moves_relative_folders(tmp_path, monkeypatch, runtime_env, under):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("DSA_STORAGE", str(tmp_path / "storage"))
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"runtime_env": runtime_env}))
    assert str(lasting_folder("out")) == str(tmp_path / under / "out")
    assert str(lasting_folder(str(tmp_path / "out"))) == str(tmp_path / "out")
