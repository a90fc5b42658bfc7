"""How long a person waits on the page, in Chromium. All answers are simulated.

python -m benchmarks.page texts    screens about 3,000 generated messages, while the model learns
python -m benchmarks.page photos   the same about 2,000 photos of 12 megapixels, in 5 GB of temporary files
python -m benchmarks.page tree     the tree view, with 1,000 groups and 100,000 messages
python -m benchmarks.page people   the People view, with 300 people of 100 answers each
"""

import argparse
import collections
import contextlib
import io
import multiprocessing
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.answering import server, summary
from benchmarks.messages import Messages, messages, serve_true_tree
from hke_jax import Screen, Study, VirtualParticipant
from hke_jax.data.shapes import draw_shapes
from hke_jax.data.writing import write_csv
from hke_jax.experiments.tables import markdown_table
from hke_jax.storage.records import Question, Reply

_PATIENCE_MS = 600_000
_CROWD = 300
_CHECK_KEYS = "qwe", "12345678"

# From the key press to the first frame that holds the next screen, with its pictures decoded.
_TIME_THE_PAGE = """view => {
  let pressed;
  window.waits = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const shown = () => requestAnimationFrame(() => waits.push((performance.now() - pressed) / 1000));
  new MutationObserver(shown).observe(view, { attributeFilter: ["data-question"] });
}"""
_AWAIT_TIMING = "async count => { while (waits.length <= count) await new Promise(requestAnimationFrame) }"
# From a click on a button to the end of the first frame in which something matches the selector.
_TIME_A_CLICK = """async ([words, selector]) => {
  const started = performance.now();
  [...document.querySelectorAll("button")].find((button) => button.textContent === words).click();
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise(setTimeout);
  return (performance.now() - started) / 1000;
}"""
_HEADINGS = "entries => entries.map(entry => entry.closest('.group').querySelector('h2').textContent)"
_SHOWN = "stages => stages.map(stage => stage.firstChild.alt ?? stage.textContent)"


def write_photos(folder: Path, count: int) -> None:
    """Grainy enlargements of the shapes. Bytes after a JPEG's end make each file distinct to every cache."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    grain = rng.integers(-6, 7, (3000, 4000, 1), np.int16)
    images = draw_shapes()[0]
    for first, image in enumerate(images[:count]):
        pixels = np.asarray(Image.fromarray(image).resize((4000, 3000))) * np.float32(0.9) + 10 + grain
        Image.fromarray(pixels.astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        for number in range(first, count, len(images)):
            (folder / f"{number}.jpg").write_bytes(jpeg.getvalue() + rng.bytes(16))
    os.sync()


def _sort(page: Page, classes: np.ndarray) -> None:
    """Gives each wrongly placed item its label, and goes on until all have been in sight."""
    headings = page.locator(".entry").evaluate_all(_HEADINGS)
    for position, shown in enumerate(page.locator(".stage").evaluate_all(_SHOWN)):
        if headings[position] != (label := f"class {classes[_item(shown)]}"):
            page.locator(".entry .stage").nth(position).click()
            if label in (offers := page.locator(".choice .label").all_text_contents()):
                page.keyboard.press(str(offers.index(label) + 1))
            else:
                page.get_by_role("combobox").fill(label)
                page.keyboard.press("Shift+Enter")
    while not page.locator(".questions[aria-busy=false] .send").inner_text().startswith("Send"):
        page.keyboard.press("Enter")


def _item(shown: str) -> int:
    """Each item shows its number, in its text or its file's name."""
    return int(re.findall(r"\d+", shown)[0])


def answer(page: Page, classes: np.ndarray, answers: int, thinking: float) -> str:
    participant = VirtualParticipant(np.unique(classes).tolist(), classes)
    rng, ready = np.random.default_rng(0), page.locator(".questions[aria-busy=false]")
    ready.evaluate(_TIME_THE_PAGE)
    kinds = collections.Counter[str]()
    for answered in range(answers):
        time.sleep(rng.uniform(0.5, 1.5) * thinking)
        kinds[kind := ready.get_attribute("data-kind") or ""] += 1
        if kind == "sort":
            _sort(page, classes)
        else:
            items = list(map(_item, page.locator(".stage").evaluate_all(_SHOWN)))
            examples = page.locator(".examples .card").count()
            [odd] = participant.answer_screens([Screen(kind, items, examples)], rng)
        if kind == "check":
            page.keyboard.type("".join((_CHECK_KEYS[0][:examples] + _CHECK_KEYS[1])[each] for each in odd))
        page.keyboard.press(
            {0: "a", 3: "d"}.get(len(odd), str(sum(odd) + 1)) if kind == "triplet" else "Enter"
        )
        page.evaluate(_AWAIT_TIMING, answered)
    counts = ", ".join(f"{count} {kind}s" for kind, count in sorted(kinds.items()))
    return f"{summary(page.evaluate('waits'))}: {counts}"


def screens(page: Page, folder: Path, flags: list[str], classes: np.ndarray, *pace: float) -> None:
    started = time.monotonic()
    with server(folder, *flags) as url:
        page.goto(url)
        page.locator(".stage").first.wait_for()
        print(f"From the command to the first screen: {time.monotonic() - started:.1f} s")
        print(f"From a key press to the next screen: {answer(page, classes, *pace)}")
        print("At the end:", *page.locator(".questions > footer").inner_text().splitlines(), sep="\n  ")


def texts(page: Page, folder: Path, count: int | None, *pace: float) -> None:
    corpus = messages(count or 3000, 150)
    write_csv(folder / "texts.csv", ["text"], ([text] for text in corpus.texts))
    np.save(folder / "features.npy", corpus.features)
    flags = [f"--items={folder / 'texts.csv'}", f"--features={folder / 'features.npy'}"]
    screens(page, folder, flags, corpus.classes, *pace)


def photos(page: Page, folder: Path, count: int | None, *pace: float) -> None:
    write_photos(folder / "photos", count := count or 2000)
    screens(page, folder, [f"--items={folder / 'photos'}"], np.resize(draw_shapes()[1], count), *pace)


@contextlib.contextmanager
def _true_tree(folder: Path, corpus: Messages) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=serve_true_tree, args=(folder, corpus, listener, "token")
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/#token=token"
        finally:
            process.kill()


def tree(page: Page, folder: Path, count: int | None, *pace: float) -> None:
    corpus, rows = messages(count or 100_000, 1000), []
    shelf = page.locator(".shelf[aria-busy=false]")

    def button(name: str) -> Locator:
        return page.get_by_role("button", name=name).first

    @contextlib.contextmanager
    def step(name: str, *ends: Locator) -> Iterator[None]:
        started = time.perf_counter()
        yield
        for end in ends:
            while not end.count():
                time.sleep(0.01)
        rows.append([name, f"{time.perf_counter() - started:.2f} s"])

    def titled(words: str) -> Locator:
        return page.locator(".detail h2", has_text=words)

    with _true_tree(folder, corpus) as url:
        page.goto(url)
        page.get_by_text("items checked").wait_for()
        with step("open the tree, with its first items", shelf):
            button("Tree").click()
        with step("then the suggested names, the first time", page.locator(".node.proposed")):
            pass
        before = (summary_line := page.locator(".tree > header p")).inner_text()
        with step("take a suggested name", summary_line.filter(has_not_text=before)):
            page.keyboard.type("n\n")
        with step("scroll to the last group", page.locator(".node:last-child .sample:not(:empty)")):
            page.locator(".rows").evaluate(
                "rows => (rows.scrollTop = 1e6, new Promise(requestAnimationFrame))"
            )
        page.keyboard.press("Escape")
        for title, item in (("search, the first time", 1), ("search again", 2)):
            word = corpus.texts[item].split()[0]
            with step(title, titled(word), shelf):
                page.keyboard.type(f"/{word}\n")
        with step("find similar items", titled("Like"), shelf):
            button("Find similar items").click()
        with step("select 200 items and move them by name", page.get_by_text("Moved 200 items"), shelf):
            page.keyboard.press("a")
            page.get_by_text("200 items selected").wait_for()
            page.keyboard.type("mgroup 1\n")
        with step("take that back", page.get_by_text("Undone"), shelf):
            page.keyboard.press("u")
        with step("list the doubtful items", titled("Doubtful"), shelf):
            button("Doubtful").click()
        button("Download").click()
        with step("download the labels"), page.expect_download():
            button("labels.csv").click()
        page.keyboard.press("Escape")
        print(markdown_table([f"{len(corpus.texts):,} items", ""], rows), flush=True)
        button("Questions").click()
        print(f"From a key press to the next screen: {answer(page, corpus.classes, *pace)}")


def _write_crowd(workdir: Path, corpus: Messages) -> None:
    """Random checks, of which each person has four of their own again and four of the person's before."""
    rng, earlier = np.random.default_rng(0), []
    participant = VirtualParticipant(np.unique(corpus.classes).tolist(), corpus.classes, noise=0.1)
    with Study.create(workdir, corpus.features) as study, study.database.transaction():
        for person in range(_CROWD):
            name, ledger = f"simulated {person}", study.ledger
            drawn = (Screen("check", rng.choice(len(corpus.texts), 9, replace=False), 1) for _ in range(92))
            asked = ledger.show(name, map(Question, drawn))
            again, earlier = [*asked[:4], *earlier], asked[4:8]
            asked += ledger.show(name, (Question(each.screen, repeats=each.id) for each in again))
            marks = participant.answer_screens([each.screen for each in asked], rng)
            answered = zip(asked, marks, rng.lognormal(2, 0.5, len(asked)), strict=True)
            ledger.record(
                name, (Reply(q.screen, odd, seconds, q.id) for q, odd, seconds in answered), "simulated"
            )


def people(page: Page, folder: Path, count: int | None, *pace: float) -> None:
    _write_crowd(folder / "study", messages(count or 3000, 150))

    def report(name: str, button: str, end: str) -> None:
        print(f"{name}: {page.evaluate(_TIME_A_CLICK, [button, end]):.2f} s", flush=True)

    with server(folder) as url:
        page.goto(f"{url}&participant=owner")
        for _ in range(3):
            page.get_by_text("Questions", exact=True).click()
            page.locator(".questions[aria-busy=false]").wait_for()
            page.keyboard.press("-")  # A new reply, so that nothing comes from a cache.
            report(f"Open the view of {_CROWD} people", "People", f".people tbody tr:nth-child({_CROWD})")
        report("Sort it", "Speed", "th[aria-sort]")
        report("Download the answers", "Download the answers", ".people header button[aria-busy=false]")


def main() -> None:
    parts = {part.__name__: part for part in (texts, photos, tree, people)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--items", type=int)
    parser.add_argument("--answers", type=int, default=100)
    parser.add_argument("--thinking", type=float, default=2.0, help="mean seconds before an answer")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.set_default_timeout(_PATIENCE_MS)
        parts[flags.part](page, Path(folder), flags.items, flags.answers, flags.thinking)


if __name__ == "__main__":
    main()
