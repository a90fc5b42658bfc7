"""The examples of today's manual and of the released one, on small files of the names that they use."""

import json
import os
import re
import shlex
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
from hke_jax.experiments import tables
from hke_jax.models.sampling import draw_triplets
from tests.chat_mock import chat_endpoint
from tests.tiny_models import write_bert, write_dinov2

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
RELEASED = Path(__file__).with_name("released_examples.md").read_text("utf-8")
SMALL = {
    "run": ["--budget=24", "--config.first_round=12", "--config.steps=2"],
    "race": ["--minutes=2", "--seeds=1"],
}


def steps(page):
    """Each command, and each other block of code, with its language."""
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                yield language, shlex.join(shlex.split(line, comments=True))
        else:
            yield language, code


def stands_alone(code, page):
    """Whether it is a command that needs none of the page's other steps, and that none of them needs."""
    if code.startswith(("hke run", "hke race")):
        shares_a_study = any(page.count(workdir) > 1 for workdir in re.findall(r"--workdir=\S+", code))
        return not shares_a_study and not re.search(r"\w:[a-z]", code)
    return code.startswith(("make ", "pip ", "hke reproduce "))


def examples():
    """Series of steps, by name. One that several pages show is there once."""
    _, *released = re.split(r"<!-- (\w+) -->", RELEASED)
    pages = {path.stem: text for path, text in PAGES.items()}
    pages |= {f"released_{name}": text for name, text in zip(released[::2], released[1::2], strict=True)}
    names = {}
    for name, page in pages.items():
        alone = [step for step in steps(page) if stands_alone(step[1], page)]
        names.setdefault(tuple(step for step in steps(page) if step not in alone), name)
        names |= {(step,): step[1] for step in alone}
    return {name: example for example, name in names.items() if example}


EXAMPLES = examples()


@pytest.fixture
def user_folder(tmp_path, monkeypatch):
    """What the pages take a reader to have. Tiny models and drawn shapes stand in for downloads."""
    monkeypatch.chdir(tmp_path)
    for folder in ("dinov2", "bert", "photos/birds", "new_photos", "data"):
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
    for name in ("new.jpg", "new_photos/new.jpg"):
        Image.fromarray(images[0]).save(name)
    classes = np.resize(["cat", "bird", "horse", "deer", "ship", "truck"], len(images))
    np.savez("photos.npz", images=images, labels=classes)
    Path("tree.json").write_text(json.dumps(np.unique(classes).tolist()))
    responses = draw_triplets(rng, np.arange(48), 60)
    np.savetxt("responses.csv", responses, "birds/%d.jpg", ",", header="a,b,odd", comments="")
    Path("messages.csv").write_text(
        "id,text\n17,I lost my card\n18,Where is my refund?\n19,a pin\n20,a card\n"
    )
    Path("new_messages.csv").write_text("text\nmy card\n")
    with chat_endpoint(monkeypatch):
        yield classes


class PartsChosen(Exception):
    pass


def check_reproduction(arguments, monkeypatch):
    """Stops once the flags and the parts' names have been accepted: tests/experiments runs the trials."""

    def choose(*names, chosen=tables.chosen):
        raise PartsChosen(chosen(*names))

    monkeypatch.setattr(tables, "chosen", choose)
    with pytest.raises(PartsChosen):
        main(arguments)


def run_command(line, monkeypatch):
    mock = os.environ["CHAT_URL"].removesuffix("/chat/completions")
    program, *arguments = shlex.split(re.sub(r"--endpoint=\S+", f"--endpoint={mock}", line))
    if program == "hke" and arguments[0] == "reproduce":
        check_reproduction(arguments, monkeypatch)
    elif program == "hke":
        small = SMALL.get(arguments[0], [])
        if any(argument.startswith("--minutes") for argument in arguments):
            small = ["--minutes=2", *small[1:]]
        main([*arguments, *small])
    elif program == "make":  # CI runs the tests' targets in full.
        subprocess.run([program, "--dry-run", *arguments], cwd=ROOT, check=True, capture_output=True)
    elif program == "pip":  # test_installation.py installs with the dependencies.
        command = [sys.executable, "-m", "pip", *arguments, "--dry-run", "--no-deps"]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    else:
        pytest.fail(f"No test runs `{line}`.")


@pytest.mark.manual
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, user_folder, monkeypatch):
    if name.endswith("results"):
        Study.create("study", "photos").close()
        Study.create("notes", ["a red cat", "a blue dog", "a red car", "a cat"]).close()
    if name.endswith("labels"):
        known, taxonomy, *_ = (code for language, code in EXAMPLES[name] if language == "text")
        Path("known.csv").write_text(known), Path("names.txt").write_text(taxonomy)
    names = {}
    for language, code in EXAMPLES[name]:
        match language:
            case "sh":
                run_command(code, monkeypatch)
            case "python" if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
                sys.modules.pop(Path(file[1]).stem, None)  # Another page may have a file of this name.
            case "python":
                exec(code, names)
            case "json":
                VirtualParticipant(json.loads(code), user_folder)
            case "csv":
                Path("texts.csv").write_text(code + code.splitlines()[-1].replace("1", "2") + "\n")
                assert load_items("texts.csv").kind == "text"
            case _:
                assert language == "text"
    if name.endswith("api"):
        assert len(Study.open("first").answers()) == 120


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", PAGES[page]):
        path, heading = urllib.parse.urldefrag(link)
        target = page.parent / path if path else page
        assert target.exists(), link
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                link
            )
