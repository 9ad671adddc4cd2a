"""Whatever is wrong with a cache costs time only."""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest

import dsa
from dsa.cache import cached_file

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: content[:100] + bytes(len(content[100:-100])) + content[-100:],
}
MODULE = "from dsa.jit import cached_njit\n\n@cached_njit()\ndef double(x):\n    return 2 * x\n"
KERNEL = """
import numpy as np
from dsa.devices.catalogue import model_class
from dsa.sim.batch.compiler.lanes import bind
from dsa.sim.reference.adapter import _generated_code

def kernel():
    pass

assert bind(kernel, None, np.float32)[0] and _generated_code(model_class("SEXS")).f_update
"""


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No cache can be made in the usual places, even by root. Gives the spare folder."""
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "DSA_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"gridsa-cache-{os.getuid()}"


@pytest.fixture
def loaded_from_cache(tmp_path, monkeypatch):
    """Runs a compiled function afresh, and says whether it was spared compiling."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "module.py").write_text(MODULE)

    def run():
        double = runpy.run_path(str(tmp_path / "module.py"), run_name=__name__)["double"]
        assert double(21) == 42
        return bool(double.stats.cache_hits)

    return run


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("DSA_CACHE", str(tmp_path))
    cached_file("kernels", "a", lambda: b"first" * 100)
    file = tmp_path / "kernels" / "a"
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [cached_file("kernels", "a", content.encode) for content in ("second", "third")] == [b"second"] * 2


def test_both_engines_survive_an_emptied_cache(tmp_path):
    def run():
        subprocess.run([sys.executable, "-c", KERNEL], env=os.environ | {"DSA_CACHE": str(tmp_path)}, check=True)

    run()
    files = [*tmp_path.glob("kernels/*.o"), *tmp_path.glob("andes/*")]
    for file in files:
        file.write_bytes(b"")
    run()
    assert [bool(file.read_bytes()) for file in files] == [True, True]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_numbas_damaged_files_are_made_again(tmp_path, loaded_from_cache, suffix, damage):
    assert not loaded_from_cache()
    [file] = tmp_path.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [loaded_from_cache(), loaded_from_cache()] == [False, True]


def test_a_user_with_no_home_gets_a_private_cache(homeless, loaded_from_cache):
    assert [cached_file("kernels", "a", content.encode) for content in ("first", "second")] == [b"first"] * 2
    assert [loaded_from_cache(), loaded_from_cache()] == [False, True]
    assert {path.name for path in homeless.iterdir()} == {"kernels", "numba"}


def test_a_spare_folder_that_others_can_write_to_is_not_used(homeless, loaded_from_cache):
    homeless.mkdir()
    homeless.chmod(0o777)
    assert [cached_file("kernels", "a", content.encode) for content in ("first", "second")] == [b"first", b"second"]
    assert [loaded_from_cache(), loaded_from_cache()] == [False, False]
    assert not list(homeless.iterdir())


def test_nothing_uses_numbas_unchecked_cache():
    package = Path(dsa.__file__).parent
    assert [file for file in package.rglob("*.py") if "cache=True" in file.read_text("utf-8")] == [package / "jit.py"]
