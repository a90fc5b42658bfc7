"""`hke ask` as a person runs it."""

import csv
import shutil
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from hke_jax import Config, Screen, Study, VirtualParticipant
from hke_jax.cli.main import main
from hke_jax.data.shapes import draw_shapes
from hke_jax.ui.answering.asking import resume
from tests.browsing import PATIENCE_MS, button, chromium, download, open_tree, press, shown_names

SHAPES = ["circle", "rectangle", "triangle"]
_QUICK = ["--config.strategy=points", "--config.backbone=pixels"]
_COMPILING_MS = 240_000


@pytest.fixture
def ask():
    """Starts the command, and returns its process and the address that it prints."""
    processes = []

    def ask(*flags, program=("-m", "hke_jax")):
        command = [sys.executable, *program, "ask", *flags]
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
    """Eight pictures of each shape, in all colours, and each file's shape."""
    shape_of = {}
    for number, (image, kind) in enumerate(zip(*draw_shapes(), strict=True)):
        if number % 45 in range(0, 45, 6):
            name = f"{kind.split()[-1]}/{number:03}.png"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name)
            shape_of[name] = kind.split()[-1]
    return shape_of


@pytest.fixture
def served(monkeypatch, tmp_path):
    """Runs the command up to its server, and returns what the page would be told."""
    about = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hke_jax.cli.runtime.start_jax", lambda: None)
    monkeypatch.setattr(
        "hke_jax.ui.server.serving.serve", lambda service, host, port: about.append(service.about())
    )
    return lambda *flags: main(["ask", "--workdir=study", *flags]) or about.pop()


def test_from_a_folder_of_pictures_through_a_crash_to_downloaded_labels(ask, tmp_path):
    shape_of, workdir = write_shapes(tmp_path / "pictures"), tmp_path / "study"
    names, rng, given = sorted(shape_of), np.random.default_rng(0), []
    participant = VirtualParticipant(SHAPES, [shape_of[name] for name in names])

    def mark():
        """Makes the simulated participant's marks, and returns the key that sends them."""
        if not (shown := shown_names(page)):
            labels = {}
            for entry in page.locator(".entry").all():
                name = entry.locator("img").get_attribute("alt")
                entry.locator("img").click()
                page.keyboard.type(f"{shape_of[name]}\n")
                labels[names.index(name)] = (shape_of[name],)
            given.append(labels)
            while "Show" in page.locator(".send").inner_text():
                press(page, "Enter")
            return "Enter"
        items, examples = list(map(names.index, shown)), page.locator(".examples .card").count()
        screen = Screen("check" if examples else "triplet", items, examples)
        [odd] = participant.answer_screens([screen], rng)
        given.append((screen, sorted(odd)))
        if not examples:
            return str(odd[0] + 1) if len(odd) == 1 else "d" if len(odd) else "a"
        press(page, *(("qwe"[:examples] + "12345678")[position] for position in odd))
        return "Enter"

    def stored():
        with Study.open(workdir) as study:
            return [
                dict(zip(screen.items, answer, strict=True)) if screen.kind == "sort" else (screen, answer)
                for screen, answer in zip(*study.screen_answers(), strict=True)
            ]

    server, url = ask(f"--items={tmp_path / 'pictures'}", f"--workdir={workdir}", "--config.backbone=pixels")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(url.partition("#")[0] + "api/about", b"{}")

    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(_COMPILING_MS)
        page.goto(url)
        page.get_by_text("items checked").wait_for()
        for _ in range(8):
            press(page, mark())
        key = mark()
        server.kill()
        server.wait()
        page.keyboard.press(key)
        expect(page.get_by_text("The server is away. Not sent yet: 1 answer.")).to_be_visible()
        page.goto("about:blank")
        assert stored() == given[:8]

        server, same_url = ask(f"--workdir={workdir}", "--budget=20")
        assert same_url == url
        page.goto(url)
        page.get_by_text("items checked").wait_for()
        while len(given) < 20:
            press(page, mark())
        expect(page.get_by_text("That was the last one")).to_be_visible()

        # Whatever the model has made of so few answers, a search and a move put it right.
        open_tree(page)
        for shape in SHAPES:
            page.keyboard.type(f"/{shape}\n")
            expect(page.locator(".detail .facts")).to_contain_text("8 items")
            page.keyboard.press("a")
            expect(page.locator(".selected")).to_have_text("8 items selected")
            page.keyboard.press("m")
            page.locator("dialog input").fill(shape)
            page.keyboard.press("Enter")
            expect(page.locator(".notice")).to_contain_text(f"“{shape}”")
        button(page, "Download").click()
        downloaded = download(page, "labels.csv")

    server.send_signal(signal.SIGINT)
    assert "Every answer is saved" in server.stdout.read() and server.wait() == 0
    assert stored() == given
    main(["export", f"--workdir={workdir}"])
    for content in (downloaded, (workdir / "export" / "labels.csv").read_bytes()):
        rows = csv.DictReader(content.decode("utf-8-sig").splitlines())
        assert {row["item"]: row["label"] for row in rows} == shape_of


def test_ctrl_c_does_not_wait_for_a_model_that_cannot_be_stopped(ask, tmp_path):
    stuck = """if True:
        import threading, hke_jax.cli.main, hke_jax.study.learning.background
        hke_jax.study.learning.background.Background.close = lambda self: threading.Event().wait()
        hke_jax.cli.main.main()"""
    server, url = ask("--items=digits", f"--workdir={tmp_path}", *_QUICK, program=("-c", stuck))
    urllib.request.urlopen(url).close()
    server.send_signal(signal.SIGINT)
    assert server.wait(PATIENCE_MS / 1000) == 0


def test_a_study_keeps_the_flags_that_shape_its_screens(served):
    def shown(*flags):
        about = served(*flags)
        return about["kind"], about["budget"], about["question"]

    Study.create("study", 5, {"strategy": "random"}).close()
    assert shown() == ("screens", None, Config.question)
    flags = ["--kind=anchored", "--budget=20", "--question=Which is nearer?", "--checks=1", "--together"]
    assert shown(*flags) == shown() == ("anchored", 20, "Which is nearer?")
    with Study.open("study") as study:
        assert resume(study) == ("anchored", 20, 1, True)
    # Under words that ask for the nearer item, each pick of the odd one would mean its opposite.
    assert shown("--kind=odd_one_out") == shown() == ("odd_one_out", 20, Config.question)
    assert shown("--kind=anchored", "--unlimited") == shown() == ("anchored", None, "Which is nearer?")


def test_a_study_of_format_1_goes_on_with_forced_triplets(served):
    Path("study").mkdir()
    shutil.copy(Path(__file__).parents[1] / "study" / "format_1.sqlite", "study/study.sqlite")
    assert served()["kind"] == served()["kind"] == "odd_one_out"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--items=shapes"], "give --workdir"),
        (["--workdir=new"], "give --items"),
        (["--workdir=new", "--items=shapes", "--budget=0"], "'budget' must be at least 1"),
        (["--workdir=new", "--items=shapes", "--config.dimension=0"], "'dimension' must be at least 1"),
        (["--workdir=new", "--items=shapes", "--config.dimention=3"], "config.dimention"),
        (["--workdir=old", "--budget=5", "--unlimited"], "leave out one of the two"),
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


def test_a_person_gets_the_configs_subsample_and_keeps_it(served):
    for _ in range(2):
        served("--items=digits", "--config.items_per_class=2", *_QUICK)
        assert len(Study.open("study").item_names) == 20


def test_a_broken_picture_is_named_once(served, capsys):
    write_shapes(Path("pictures"))
    Path("pictures/broken.jpg").write_text("no picture")
    served("--items=pictures", *_QUICK)
    assert capsys.readouterr().err.count("broken.jpg") == 1
