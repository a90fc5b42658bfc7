"""`hke ask` as a person runs it."""

import csv
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from hke_jax import Study, VirtualParticipant
from hke_jax.cli.main import main
from hke_jax.data.shapes import draw_shapes
from tests.browsing import chromium, press, shown_names

SHAPES = ["circle", "rectangle", "triangle"]


@pytest.fixture
def ask():
    """Starts the command, and returns its process and the address that it prints."""
    processes = []

    def ask(*flags):
        command = [sys.executable, "-m", "hke_jax", "ask", *flags]
        # A test run in the background would otherwise pass on its deafness to Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        signal.signal(signal.SIGINT, handler)
        return process, next(line.split()[1] for line in process.stdout if line.startswith("Open "))

    yield ask
    for process in processes:
        process.kill()
        process.communicate()


def write_shapes(folder):
    """Six pictures of each shape, in all colours, and each file's shape."""
    folder.mkdir()
    shape_of = {}
    for number, (image, kind) in enumerate(zip(*draw_shapes(), strict=True)):
        if number % 45 in range(0, 42, 7):
            Image.fromarray(image).save(folder / f"{number:03}.png")
            shape_of[f"{number:03}.png"] = kind.split()[-1]
    return shape_of


def test_from_a_folder_of_pictures_through_a_crash_to_labels(ask, tmp_path):
    shape_of, workdir = write_shapes(tmp_path / "pictures"), tmp_path / "study"
    names, rng, given = list(shape_of), np.random.default_rng(0), []
    participant = VirtualParticipant(SHAPES, list(shape_of.values()))

    def choose():
        shown = [names.index(name) for name in shown_names(page)]
        [odd] = participant.answer(shown, rng)
        given.append([*np.delete(shown, odd), shown[odd]])
        return str(odd + 1)

    server, url = ask(f"--items={tmp_path / 'pictures'}", f"--workdir={workdir}", "--config.backbone=pixels")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(url.partition("?")[0])

    with chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        for _ in range(20):
            press(page, choose())
        server.kill()
        server.wait()
        with Study.open(workdir) as study:
            assert study.answers().tolist() == given

        page.keyboard.press(choose())
        expect(page.get_by_text("The server is away")).to_be_visible()
        server, same_url = ask(f"--workdir={workdir}", "--budget=170")
        assert same_url == url
        while len(given) < 170:
            press(page, choose())

        page.get_by_role("button", name="See the tree").click()
        page.locator(".sheet[aria-busy=false]").wait_for(timeout=180_000)
        for shape in SHAPES[:2]:
            rows = page.locator(".node").filter(has=page.get_by_text("6 items", exact=True))
            picture = page.get_by_alt_text(next(name for name in names if shape_of[name] == shape))
            rows.filter(has=picture).get_by_role("textbox").fill(shape)
            page.keyboard.press("Enter")
        expect(page.get_by_text("12 of 18 items labelled")).to_be_visible()

    server.send_signal(signal.SIGINT)
    assert "Every answer is saved" in server.stdout.read() and server.wait() == 0
    with Study.open(workdir) as study:
        assert study.answers().tolist() == given
    main(["export", f"--workdir={workdir}"])
    with (workdir / "export" / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        labels = {row["item"]: row["label"] for row in csv.DictReader(file)}
    assert labels == {name: "" if shape == "triangle" else shape for name, shape in shape_of.items()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--items=shapes"], "give --workdir"),
        (["--workdir=new"], "give --items"),
        (["--workdir=new", "--items=shapes", "--budget=0"], "'budget' must be at least 1"),
        (["--workdir=new", "--items=shapes", "--config.dimension=0"], "'dimension' must be at least 1"),
        (["--workdir=new", "--items=shapes", "--config.dimention=3"], "config.dimention"),
        (["--workdir=old", "--seed=1"], "was started with seed=0, not 1"),
        (["--workdir=old", "--config.dimension=3"], "not 3; leave that setting out"),
        (["--workdir=old", "--port={busy}"], "choose another --port"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    Study.create("old", 5, {"strategy": "random"}).close()
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(SystemExit, match="2"):
        main(["ask", *(flag.format(busy=busy.getsockname()[1]) for flag in flags)])
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "new").exists()


def test_a_person_gets_the_configs_subsample_and_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    monkeypatch.setattr("hke_jax.ui.server.serve", lambda service, host, port: None)
    flags = [
        "--items=digits",
        "--config.items_per_class=2",
        "--config.strategy=points",
        "--config.backbone=pixels",
    ]
    for _ in range(2):
        main(["ask", f"--workdir={tmp_path}", *flags])
        assert len(Study.open(tmp_path).item_names) == 20


def test_a_broken_picture_is_named_once(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    monkeypatch.setattr("hke_jax.ui.server.serve", lambda service, host, port: None)
    write_shapes(tmp_path / "pictures")
    (tmp_path / "pictures/broken.jpg").write_text("no picture")
    flags = ["--config.strategy=points", "--config.backbone=pixels"]
    main(["ask", f"--items={tmp_path / 'pictures'}", f"--workdir={tmp_path / 'study'}", *flags])
    assert capsys.readouterr().err.count("broken.jpg") == 1
