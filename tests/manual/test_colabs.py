"""Each notebook in a real kernel, with small parameters. `test_installation.py` runs their install cell."""

import csv
import io
import shutil
import zipfile
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.tiny_models import write_dinov2

pytestmark = pytest.mark.manual

COLABS = Path(__file__).parents[2] / "colabs"


def run(name, folder, parameters, after=()):
    """The last cell's printed text. `after` holds a cell's words, and code to run once it has."""
    notebook, cells = nbformat.read(COLABS / f"{name}.ipynb", 4), []
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        extra = (
            [parameters] if "parameters" in tags else [code for words, code in after if words in cell.source]
        )
        cells += [*[cell] * ("install" not in tags), *map(nbformat.v4.new_code_cell, extra)]
    notebook.cells = cells
    nbclient.NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return "".join(output.get("text", "") for output in outputs)


def test_every_notebook_is_run_here_and_installs_alike():
    notebooks = {path.stem: nbformat.read(path, 4) for path in COLABS.glob("*.ipynb")}
    assert set(notebooks) == {
        "quick_start",
        "your_pictures",
        "pure_functions",
        "study_in_one_scan",
        "papers",
        "train_further",
    }
    assert len({notebook.cells[1].source.removesuffix(" anywidget") for notebook in notebooks.values()}) == 1


def test_quick_start(tmp_path):
    assert "items are labelled zero" in run("quick_start", tmp_path, "ANSWERS = 60")


def test_your_pictures_outlast_the_runtime(tmp_path):
    parameters = f"BACKBONE = {write_dinov2(tmp_path)!r}"
    person = "study.tell([0, 1, 50], 2); study.name_node(1, 'round')"
    assert "0 answers so far" in run("your_pictures", tmp_path, parameters, [("answer_widget", person)])
    shutil.rmtree(tmp_path / "runs/my_study")
    assert "1 answers so far" in run("your_pictures", tmp_path, parameters)
    with zipfile.ZipFile(tmp_path / "runs/my_study_labels.zip") as archive:
        rows = csv.DictReader(io.StringIO(archive.read("labels.csv").decode("utf-8-sig")))
        assert {row["label"] for row in rows} == {"round", ""}


def test_pure_functions_compile_once_on_two_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    check = "assert learn_and_ask._cache_size() == 1 and purity > 60, (learn_and_ask._cache_size(), purity)"
    printed = run("pure_functions", tmp_path, "ROUNDS, CANDIDATES = 3, 2000", [("for told in", check)])
    assert "384 simulated answers" in printed


def test_a_study_in_one_scan_learns_and_so_does_its_encoder(tmp_path):
    checks = [
        ("plt.plot", "assert accuracy[:, 0].max() < 80 and accuracy[:, -1].min() > 93, accuracy"),
        ("def loss", "assert unseen_accuracy(untrained) < 50 and unseen_accuracy(trained) > 70"),
    ]
    assert "seed 2: " in run("study_in_one_scan", tmp_path, "", checks)


def test_an_exported_model_gains_from_further_training(tmp_path):
    check = "assert accuracy(model) < 70 and accuracy(trained) > 85"
    assert "Trained further" in run(
        "train_further", tmp_path, "CONFIG = {'strategy': 'random', 'steps': 2}", [("with_params", check)]
    )


def test_papers(tmp_path):
    run("papers", tmp_path, "QUICK = True")
    assert "adaptive margin" in (tmp_path / "runs/yin/quick/tables.md").read_text("utf-8")
