"""Twenty simulated people answer `hke ask` at once over HTTP, with a kill -9 halfway. Is any answer lost?

python -m benchmarks.answering
"""

import argparse
import contextlib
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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax import Study, VirtualParticipant
from hke_jax.data.shapes import draw_shapes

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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--answers", type=int, default=60, help="from each person")
    parser.add_argument("--thinking", type=float, default=2.0, help="mean seconds before an answer")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        crowd(Path(folder), flags.people, flags.answers, flags.thinking)


if __name__ == "__main__":
    main()
