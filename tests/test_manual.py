"""Every Python example of the manual runs, and so does every one that the released manual had."""

import re
import shutil
from pathlib import Path
from textwrap import dedent

import pytest
from matplotlib import pyplot

from dsa.data.dataset import Dataset
from tests.readers.cases import DYR, raw_text

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tests/released/manual.md"]
LIST = """\
name,fault_bus,duration_s,trip_from,trip_to
bus 16,16,0.1,16,17
bus 21,21,0.08,21,22
bus 29,29,0.3,28,29
"""


@pytest.fixture
def given(released, tmp_path, monkeypatch):
    """Goes to a folder with the files that the examples name, and gives the names that they take as known."""
    (folder := tmp_path / "examples").mkdir()
    for name, text in {"list.csv": LIST, "summer.raw": raw_text(), "summer.dyr": DYR}.items():
        (folder / name).write_text(text, "utf-8")
    shutil.copytree(released / "transfer", folder / "run")
    shutil.copytree(released / "bank", folder / "bank")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DSA_STORAGE", str(tmp_path / "storage"))
    pyplot.switch_backend("agg")
    yield {"windows": next(iter(Dataset(released / "faults"))).window}
    pyplot.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_the_examples_run(page, given):
    text = page.read_text("utf-8")
    examples = list(EXAMPLE.finditer(text))
    assert len(examples) == text.count("```python")
    for example in examples:
        above = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback shows the page's own lines
        exec(compile(above + dedent(example[1]), page, "exec"), given)
