import json
from pathlib import Path

import matplotlib
import pytest


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_quick_start_runs_at_a_small_size():
    matplotlib.use("Agg")
    notebook = json.loads((Path(__file__).parents[1] / "colabs" / "quick_start.ipynb").read_bytes())
    install, *cells = ("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    assert "%pip install" in install
    names = {}
    exec("\n".join(cells).replace("ANSWERS = 600", "ANSWERS = 60"), names)
    assert len(names["curve"]) == 3 and names["study"].labels()[0] == ("zero",)
