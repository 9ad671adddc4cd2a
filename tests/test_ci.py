"""In CI a test cannot go unrun."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.servers import ROOT

TESTS = {
    "test_tool.py": "from tests.servers import tool\n\ndef test_it():\n    tool('no-such-tool')\n",
    "test_shared.py": "def test_it(shared):\n    pass\n",
    "test_library.py": "import pytest\n\npytest.importorskip('no_such_library')\n",
}


@pytest.mark.parametrize(("ci", "outcome"), [("", "3 skipped"), ("true", "1 failed, 2 errors")])
def test_what_skips_elsewhere_fails_in_ci(tmp_path, ci, outcome):
    (folder := tmp_path / "checkout" / "trial").mkdir(parents=True)
    shutil.copy(ROOT / "tests/conftest.py", folder)
    for name, text in TESTS.items():
        (folder / name).write_text(text, "utf-8")
    command = [sys.executable, "-m", "pytest", "--quiet", "--continue-on-collection-errors"]
    environment = os.environ | {"CI": ci, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(f"{outcome} in"), done.stdout
