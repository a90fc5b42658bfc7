"""Twenty simulated people answer `hke ask` at once over HTTP, at people's pace.

python -m benchmarks.answering                   how many of their screens does the model choose?
python -m benchmarks.answering --kill            with a kill -9 halfway: is any answer lost?
python -m benchmarks.answering --data=FOLDER     about its items.csv (id, text, label) and features.npy
"""

import argparse
import collections
import contextlib
import csv
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.messages import messages
from hke_jax import Screen, Study, VirtualParticipant
from hke_jax.data.writing import write_csv
from hke_jax.screens.kind import key_of
from hke_jax.storage.activity import responses
from hke_jax.storage.records import SCREEN, screen_of

_POLL_SECONDS = 0.6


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


def collection(folder: Path, data: Path | None) -> tuple[list[str], np.ndarray]:
    """The flags that name the items, and their classes."""
    if data is None:
        data, corpus = folder, messages(1500, 75)
        write_csv(
            data / "items.csv", ["text", "label"], zip(corpus.texts, corpus.classes.tolist(), strict=True)
        )
        np.save(data / "features.npy", corpus.features)
    with (data / "items.csv").open(encoding="utf-8", newline="") as file:
        classes = np.array([row["label"] for row in csv.DictReader(file)])
    return [f"--items={data / 'items.csv'}", f"--features={data / 'features.npy'}"], classes


def report_origins(study: Study, started: float) -> None:
    """No model chose a question without a forecast. A repeat counts as what it repeats."""
    rows = study.database.query(f"SELECT id, participant, repeats, forecast, time, {SCREEN} FROM screens")
    by_id, counts, holders = {row[0]: row for row in rows}, collections.Counter(), collections.Counter()
    for _, person, repeats, forecast, _, *screen in rows:
        origin = "random" if (by_id[repeats][3] if repeats else forecast) is None else "model"
        if repeats:
            counts["consistency" if by_id[repeats][1] == person else "agreement"] += 1
        else:
            holders[key_of(screen_of(*screen))] += 1
        counts[origin] += 1
    print(f"From the model: {counts['model']} of {len(rows)} questions, {counts['model'] / len(rows):.1%}")
    print(
        f"Repeated on purpose: {counts['agreement']} for agreement, {counts['consistency']} for consistency"
    )
    print(f"Otherwise asked twice: {sum(count > 1 for count in holders.values())}")
    if random := [row[4] - started for row in rows if row[2] is None and row[3] is None]:
        print(
            "The others came at: first {:.0f} s, median {:.0f} s, last {:.0f} s".format(
                *np.percentile(random, [0, 50, 100])
            )
        )


def crowd(folder: Path, flags: argparse.Namespace) -> None:
    items, classes = collection(folder, flags.data)
    participant = VirtualParticipant(np.unique(classes).tolist(), classes, noise=0.05)
    acknowledged: dict[str, list[Any]] = {f"simulated {number}": [] for number in range(flags.people)}
    timings: list[tuple[float, float]] = []
    trees = set()

    def answer_all(url: str, person: str, rng: np.random.Generator) -> None:
        time.sleep(rng.uniform(0, flags.arrival))
        state = call(url, "screen", person=person)
        while time.time() < started + flags.seconds:
            question = state["question"]
            screen = Screen(
                question["kind"],
                [item["id"] for item in question["items"]],
                question["examples"],
                question["offers"],
            )
            seconds = rng.uniform(0.5, 1.5) * question["reading"]
            due = time.monotonic() + seconds
            while due - time.monotonic() > _POLL_SECONDS:
                time.sleep(_POLL_SECONDS)
                trees.add(json.dumps(call(url, "news", person=person)["progress"]))
            time.sleep(max(due - time.monotonic(), 0))
            [answer] = participant.answer_screens([screen], rng)
            sent = time.monotonic()
            state = call(url, "reply", person=person, question=question["id"], answer=answer, seconds=seconds)
            timings.append((sent, time.monotonic()))
            acknowledged[person].append((screen, answer))

    with ThreadPoolExecutor(flags.people) as pool:
        with server(folder, *items, f"--kind={flags.kind}") as url:
            while flags.ready and not call(url, "news", person="owner")["model_ready"]:
                time.sleep(_POLL_SECONDS)
            started, rngs = time.time(), np.random.default_rng(flags.seed).spawn(flags.people)
            tabs = [pool.submit(answer_all, url, *each) for each in zip(acknowledged, rngs, strict=True)]
            wait(tabs, flags.seconds / 2 if flags.kill else None)
            killed = time.monotonic()
        with server(folder) if flags.kill else contextlib.nullcontext():
            restarted = time.monotonic()
            for tab in tabs:
                tab.result()

    with Study.open(folder / "study") as study:
        stored = {
            person: [(each.screen, each.answer) for each in responses(study.database, person)]
            for person in acknowledged
        }
        intact = sum(stored[person] == rows for person, rows in acknowledged.items())
        print(f"{len(timings)} answers acknowledged, {sum(map(len, stored.values()))} stored")
        print(f"{intact} of {flags.people} people have exactly their own answers, in order")
        report_origins(study, started)
    print(f"Trees that people saw: {len(trees - {'null'})}")
    waits = [end - sent for sent, end in timings if end < killed or sent > restarted]
    print(f"Reply with the next question, while the server was up: {summary(waits)}")
    if intact < flags.people:
        sys.exit("Answers were lost.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="by default, 1,500 generated messages")
    parser.add_argument("--kind", choices=["screens", "odd_one_out"], default="screens")
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument(
        "--seconds", type=float, default=300, help="from the moment that the address is printed"
    )
    parser.add_argument(
        "--arrival", type=float, default=5, help="everyone comes within so many seconds of it"
    )
    parser.add_argument("--ready", action="store_true", help="or of the moment that the first model is ready")
    parser.add_argument("--kill", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        crowd(Path(folder), parser.parse_args())


if __name__ == "__main__":
    main()
