"""The project as a user gets it: in a clean environment, away from this checkout."""

import importlib.metadata
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import nbformat
import pytest

from tests.picture_files import plain, write_folder

pytestmark = pytest.mark.manual

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Those of a new environment."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONPATH", "XLA_FLAGS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_COMPILE", "0")  # Python compiles the few modules that it imports.
    run(sys.executable, "-m", "venv", "environment")
    return tmp_path / "environment" / "bin"


def assert_that_it_runs_and_asks(hke):
    assert "After 40 simulated answers" in run(hke, "run", "--budget=40")
    write_folder(Path("photos"), {f"{tone}.png": plain(tone) for tone in range(5)})
    command = [hke, "ask", "--items=photos", "--workdir=study", "--config.backbone=pixels"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[1] for line in server.stdout if line.startswith("Open "))
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
                assert b"<script" in page.read()
        finally:
            server.kill()
    run(hke, "report", "--workdir=study")


def test_a_wheel_holds_every_file_of_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("git", "clone", ROOT, "clone")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone")
    [wheel] = tmp_path.glob("*.whl")
    tracked = run("git", "ls-files", "hke_jax", "configs", cwd="clone").replace(
        "configs/", "hke_jax/configs/"
    )
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == set(tracked.split()) and "hke_jax/py.typed" in shipped


def test_a_notebook_installs_from_a_git_url_and_leaves_an_old_jax_pillow_and_blinker_alone(programs):
    kept = {"jax": "0.7.2", "jaxlib": "0.7.2", "pillow": "11.3.0"}

    def versions():
        importlib.metadata.MetadataPathFinder().invalidate_caches()
        found = importlib.metadata.distributions(path=[str(packages)])
        return {each.name.lower(): each.version for each in found if each.name.lower() in kept}

    run(
        programs / "pip",
        "install",
        "--constraint",
        ROOT / ".ci/oldest.txt",
        "jax",
        "numpy",
        "ipython",
        "pillow==11.3.0",
    )
    # As on Colab's TPU runtime: with no list of its files, pip refuses to replace it.
    [packages] = programs.parent.glob("lib/*/site-packages")
    (packages / "blinker-1.4.egg-info").write_text("Metadata-Version: 1.1\nName: blinker\nVersion: 1.4\n")
    before, cell = versions(), nbformat.read(ROOT / "colabs/quick_start.ipynb", 4).cells[1].source
    run(programs / "ipython", "-c", cell.replace('".."', repr(f"git+{ROOT.as_uri()}")))
    assert versions() == before == kept
    assert_that_it_runs_and_asks(programs / "hke")
