"""Every command and snippet in the README and `docs/`, in order, on small files of the names they use."""

import contextlib
import json
import re
import shlex
import sqlite3
import subprocess
import sys
import urllib.parse
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hke_jax import Study, VirtualParticipant, load_config
from hke_jax.cli.main import main
from hke_jax.data.items import load_items
from hke_jax.data.shapes import draw_shapes
from hke_jax.encoders.hub import ModelFiles
from hke_jax.models.sampling import draw_triplets
from tests.chat_mock import chat_endpoint
from tests.tiny_models import write_bert, write_dinov2

pytestmark = pytest.mark.manual

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = {
    "run": ["--budget=24", "--config.first_round=12", "--config.steps=2"],
    "race": ["--minutes=2", "--seeds=1"],
    "reproduce": ["--quick"],
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Shared by all pages, so that a reproduction that several show runs once."""
    return tmp_path_factory.mktemp("runs")


@pytest.fixture
def user_folder(tmp_path, monkeypatch):
    """What the pages take a reader to have. Tiny models and drawn shapes stand in for downloads."""
    monkeypatch.chdir(tmp_path)
    for folder in ("dinov2", "bert", "photos/birds", "data"):
        Path(folder).mkdir(parents=True)
    write_dinov2(tmp_path / "dinov2"), write_bert(tmp_path / "bert")

    def tiny_file(self, name):
        path = tmp_path / ("dinov2" if "dinov2" in self.model else "bert") / name
        return path if path.exists() else None

    monkeypatch.setattr(ModelFiles, "optional_file", tiny_file)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    monkeypatch.setattr("hke_jax.cli.runtime.jax.distributed.initialize", lambda *_, **__: None)
    # A server would run for ever; tests/cli/test_ask.py drives a real one.
    monkeypatch.setattr("hke_jax.ui.server.serving.serve", lambda service, host, port: None)

    images, rng = draw_shapes()[0][:48], np.random.default_rng(0)
    for name, config in (("cifar10", "paper_cifar10"), ("fashion_mnist", "paper_fashion_mnist")):
        concepts = (ROOT / "configs/participants" / f"{load_config(config).participant}.json").read_text()
        classes = re.findall(r'"(\w+)"(?!:)', concepts)
        sample = np.resize(images, (1000, *images.shape[1:])), np.resize(classes, 1000)
        monkeypatch.setattr(f"hke_jax.data.archives.{name}", lambda sample=sample: sample)
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"photos/birds/{number}.jpg")
    Image.fromarray(images[0]).save("new.jpg")
    classes = np.resize(["cat", "bird", "horse", "deer", "ship", "truck"], len(images))
    np.savez("photos.npz", images=images, labels=classes)
    Path("tree.json").write_text(json.dumps(np.unique(classes).tolist()))
    responses = draw_triplets(rng, np.arange(48), 60)
    np.savetxt("responses.csv", responses, "birds/%d.jpg", ",", header="a,b,odd", comments="")
    Study.create("notes", ["a red cat", "a blue dog", "a red car", "a cat"]).close()
    Path("messages.csv").write_text(
        "id,text\n17,I lost my card\n18,Where is my refund?\n19,a pin\n20,a card\n"
    )
    Path("new_messages.csv").write_text("text\nmy card\n")
    known, names = re.findall(r"```text\n(.*?)```", (ROOT / "docs/labels.md").read_text("utf-8"), re.DOTALL)
    Path("known.csv").write_text(known), Path("names.txt").write_text(names)
    with chat_endpoint(monkeypatch):
        yield classes


def run_command(line, runs):
    program, *arguments = shlex.split(line, comments=True)
    if program == "hke":
        shared = [f"--workdir={runs / arguments[1]}"] if arguments[0] == "reproduce" else []
        small = SMALL.get(arguments[0], [])
        if any(argument.startswith("--minutes") for argument in arguments):
            small = ["--minutes=2", *small[1:]]
        main([*arguments, *small, *shared])
    elif program == "make":  # CI runs the tests' targets in full.
        subprocess.run([program, "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
    elif program == "pip":  # test_installation.py installs with the dependencies.
        command = [sys.executable, "-m", "pip", *arguments, "--dry-run", "--no-deps"]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    else:
        pytest.fail(f"No test runs `{line}`.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, user_folder, runs):
    if page.stem in ("results", "format"):
        Study.create("study", "photos").close()
    names = {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        match language:
            case "sh":
                for line in code.replace("\\\n", "").splitlines():
                    run_command(line, runs)
            case "python" if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
            case "python":
                exec(code, names)
            case "sql":
                with contextlib.closing(sqlite3.connect("study/study.sqlite")) as database:
                    database.execute(code)
            case "json":
                VirtualParticipant(json.loads(code), user_folder)
            case "csv":
                Path("texts.csv").write_text(code + "19,A third,fig\n")
                assert load_items("texts.csv").kind == "text"
            case _:
                assert language == "text"
    if page.stem == "api":
        assert len(Study.open("first").answers()) == 120


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", page.read_text("utf-8")):
        path, heading = urllib.parse.urldefrag(link)
        target = page.parent / path if path else page
        assert target.exists(), link
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                link
            )
