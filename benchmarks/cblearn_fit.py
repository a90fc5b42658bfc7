"""Fits cblearn's estimators. It runs in an environment of its own, because cblearn needs NumPy 1:

    make .venv-cblearn/bin/python
    export HKE_CBLEARN_PYTHON=$PWD/.venv-cblearn/bin/python

`hke_jax.experiments.peer` calls it with a folder that holds `jobs.json`, and each job's `NUMBER.npy` of
`anchor, near, far` rows. It leaves `embedding_NUMBER.npy` there, and in `seconds.json` each job's
processor time and wall time.
"""

import json
import sys
import time
from pathlib import Path

import cblearn.embedding
import numpy as np


def main(folder: Path) -> None:
    seconds = []
    for number, job in enumerate(json.loads((folder / "jobs.json").read_bytes())):
        limit = {"max_iter": job["iterations"]} if job["iterations"] else {}
        make = getattr(cblearn.embedding, job["estimator"])
        estimator = make(n_components=job["dimension"], random_state=job["seed"], **limit)
        started = time.process_time(), time.perf_counter()
        estimator.fit(np.load(folder / f"{number}.npy"), n_objects=job["items"])
        seconds.append((time.process_time() - started[0], time.perf_counter() - started[1]))
        np.save(folder / f"embedding_{number}.npy", estimator.embedding_)
    (folder / "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
