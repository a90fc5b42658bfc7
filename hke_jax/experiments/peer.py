"""cblearn as a baseline. It needs NumPy 1, so it runs in another Python, which `HKE_CBLEARN_PYTHON` names."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.errors import InputError
from hke_jax.screens.answers import Answers, Triplets

ABSENT = (
    "cblearn is skipped: in a clone of the project, set HKE_CBLEARN_PYTHON as benchmarks/cblearn_fit.py says."
)
_SCRIPT = Path(__file__).parents[2] / "benchmarks" / "cblearn_fit.py"


class Job(NamedTuple):
    """`iterations` of 0 leaves the estimator's own limit."""

    answers: Answers
    items: int
    estimator: str
    dimension: int
    seed: int = 0
    iterations: int = 0


class Fitted(NamedTuple):
    points: Float[np.ndarray, "items dim"]
    cpu_seconds: float
    seconds: float

    def accuracy(self, answers: Answers) -> float:
        """The percentage of answers whose pair is the nearest of those on offer."""
        a, b, c = self.points[answers.triplets.T]
        kept, second, third = (np.sum((x - y) ** 2, axis=1) for x, y in ((a, b), (a, c), (b, c)))
        return float(100 * np.mean((kept < second) & (answers.anchored | (kept < third))))


def _python() -> str | None:
    return shutil.which(os.environ.get("HKE_CBLEARN_PYTHON", ""))


def is_available() -> bool:
    return _SCRIPT.is_file() and _python() is not None


def _anchored_rows(answers: Answers) -> Triplets:
    """An odd-one-out answer says as much with either item of its pair as the anchor."""
    return np.r_[answers.triplets, answers.triplets[~answers.anchored][:, [1, 0, 2]]]


def fit_with_cblearn(jobs: Sequence[Job]) -> list[Fitted]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, job in enumerate(jobs):
            np.save(folder / f"{number}.npy", _anchored_rows(job.answers))
        (folder / "jobs.json").write_text(json.dumps([job._asdict() | {"answers": None} for job in jobs]))
        run = subprocess.run([str(_python()), _SCRIPT, folder], capture_output=True, text=True, check=False)
        if run.returncode:
            cause = run.stderr.strip().rpartition("\n")[2]
            raise InputError(f"cblearn failed ({cause}); check HKE_CBLEARN_PYTHON, or unset it.")
        seconds = json.loads((folder / "seconds.json").read_bytes())
        return [
            Fitted(np.load(folder / f"embedding_{number}.npy"), *times)
            for number, times in enumerate(seconds)
        ]
