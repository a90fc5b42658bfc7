"""How long a person waits for `hke ask`, and whether it loses answers. All answers are simulated.

    python benchmarks/answering.py crowd    20 people at once, over HTTP, with a kill -9 halfway
    python benchmarks/answering.py photos   one person in Chromium, on 2,000 photos of 12 megapixels

The photos need about 5 GB of temporary space, Playwright, and Chromium on PATH.
"""

import argparse
import contextlib
import http.client
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hke_jax import Study, VirtualParticipant
from hke_jax.data.shapes import draw_shapes

_POLL_SECONDS = 0.6

# From the key press to the first frame that holds the next question's pictures.
_TIME_THE_PAGE = """() => {
  const view = document.querySelector(".questions");
  let pressed;
  window.waits = [];
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  const shown = () => requestAnimationFrame(() => waits.push((performance.now() - pressed) / 1000));
  new MutationObserver(shown).observe(view, { attributeFilter: ["data-question"] });
}"""
_AWAIT_TIMING = "async count => { while (waits.length <= count) await new Promise(requestAnimationFrame) }"


@contextlib.contextmanager
def server(folder: Path, *flags: str) -> Iterator[str]:
    """The address of `hke ask`, which starts with empty caches and ends by kill -9."""
    command = [sys.executable, "-m", "hke_jax", "ask", f"--workdir={folder / 'study'}", *flags]
    environment = os.environ | {"HKE_CACHE_DIR": str(folder / "cache"), "TQDM_DISABLE": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("Open "))
        finally:
            process.kill()


def call(url: str, name: str, **arguments: Any) -> dict[str, Any]:
    """As the page does, sends the request until it gets a reply."""
    body, headers = json.dumps(arguments).encode(), {"Content-Type": "application/json"}
    while True:
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url.replace("/?", f"/api/{name}?"), body, headers)
            ) as response:
                return json.load(response)
        except urllib.error.HTTPError:
            raise
        except (OSError, http.client.HTTPException):
            time.sleep(0.5)


def summary(waits: list[float]) -> str:
    median, high, most = 1000 * np.percentile(waits, [50, 95, 100])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, most {most:.0f} ms ({len(waits)} answers)"


def model_share(study: Study) -> str:
    [(chosen, asked)] = study.database.query(
        "SELECT count(forecast), count(*) - count(repeats) FROM questions"
    )
    return f"{chosen} of {asked} new questions came from the model, and the rest were random"


def crowd(folder: Path, people: int, answers: int, thinking: float) -> None:
    participant = VirtualParticipant("shapes", draw_shapes()[1])
    acknowledged: dict[str, list[list[int]]] = {f"simulated {number}": [] for number in range(people)}
    timings: list[tuple[float, float]] = []

    def answer_all(url: str, person: str, rng: np.random.Generator) -> None:
        question = call(url, "question", person=person)["question"]
        for _ in range(answers):
            seconds = rng.uniform(0.5, 1.5) * thinking
            polls, rest = divmod(seconds, _POLL_SECONDS)
            for _ in range(int(polls)):
                time.sleep(_POLL_SECONDS)
                call(url, "progress", person=person)
            time.sleep(rest)
            items = [item["id"] for item in question["items"]]
            [odd] = participant.answer(items, rng).tolist()
            sent = time.monotonic()
            reply = call(url, "answer", person=person, question=question["id"], choice=odd, seconds=seconds)
            timings.append((sent, time.monotonic()))
            acknowledged[person].append([*np.delete(items, odd), items[odd]])
            question = reply["question"]

    with ThreadPoolExecutor(people) as pool:
        with server(folder, "--items=shapes", "--config.backbone=pixels") as url:
            rngs = np.random.default_rng(0).spawn(people)
            tabs = [pool.submit(answer_all, url, *each) for each in zip(acknowledged, rngs, strict=True)]
            while len(timings) < people * answers // 2 and not any(tab.done() for tab in tabs):
                time.sleep(0.01)
            killed = time.monotonic()
        with server(folder):
            restarted = time.monotonic()
            for tab in tabs:
                tab.result()

    with Study.open(folder / "study") as study:
        intact = sum(study.answers(person).tolist() == rows for person, rows in acknowledged.items())
        print(f"{len(timings)} answers acknowledged, {len(study.answers())} stored")
        print(f"{intact} of {people} people have exactly their own answers, in order")
        print(model_share(study))
    waits = [end - sent for sent, end in timings if end < killed or sent > restarted]
    print(f"Reply with the next question, while the server was up: {summary(waits)}")
    if intact < people:
        sys.exit("Answers were lost.")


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


def photos(folder: Path, count: int, answers: int, thinking: float) -> None:
    from playwright.sync_api import sync_playwright

    write_photos(folder / "photos", count)
    print(f"{count} photos, {sum(path.stat().st_size for path in folder.glob('photos/*')) / 1e9:.1f} GB")
    classes, rng = draw_shapes()[1], np.random.default_rng(0)
    participant = VirtualParticipant("shapes", np.resize(classes, count))
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        started = time.monotonic()
        with server(folder, f"--items={folder / 'photos'}") as url:
            page.goto(url)
            page.locator(".card img").first.wait_for()
            print(f"From the command to the first question's pictures: {time.monotonic() - started:.1f} s")
            page.evaluate(_TIME_THE_PAGE)
            for answered in range(answers):
                names = page.locator(".card img").evaluate_all("all => all.map(picture => picture.alt)")
                [odd] = participant.answer([int(Path(name).stem) for name in names], rng)
                time.sleep(rng.uniform(0.5, 1.5) * thinking)
                page.keyboard.press(str(odd + 1))
                page.evaluate(_AWAIT_TIMING, answered)
            print(f"From a key press to the next question's pictures: {summary(page.evaluate('waits'))}")
            print(f"At the end: {page.locator('.news').inner_text() or 'all items are encoded'}")
    with Study.open(folder / "study") as study:
        print(model_share(study))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["crowd", "photos"])
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--photos", type=int, default=2000)
    parser.add_argument("--answers", type=int, default=60, help="from each person")
    parser.add_argument("--thinking", type=float, default=2.0, help="mean seconds before an answer")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        part, size = (crowd, flags.people) if flags.part == "crowd" else (photos, flags.photos)
        part(Path(folder), size, flags.answers, flags.thinking)


if __name__ == "__main__":
    main()
