from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "first-study.ipynb"


def test_the_notebook_runs_and_shows_its_plots(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    client = NotebookClient(nbformat.read(NOTEBOOK, 4), timeout=300, resources={"metadata": {"path": tmp_path}})
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", str(tmp_path / "kernel")  # no port is opened
    outputs = [output for cell in client.execute(cleanup_kc=True).cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert not [output for output in outputs if output.get("name") == "stderr"]
