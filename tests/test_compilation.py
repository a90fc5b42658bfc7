import collections
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

from hke_jax import Study, VirtualParticipant
from hke_jax.models.concepts import inference, learning

CLASSES = np.arange(200) % 4
FEATURES = np.eye(4)[CLASSES] + np.random.default_rng(0).normal(0, 0.1, (200, 4))


@pytest.mark.parametrize("strategy", ["default", "paper", "decorrelated", "points"])
def test_a_run_compiles_each_function_a_few_times(strategy, tmp_path, caplog):
    """No two of the 20 rounds have the same size, or the same number of answers before them."""
    settings = {"strategy": strategy, "steps": 2, "candidates": 200, "proposals_per_node": 50, "widths": "8"}
    study, participant = Study.create(tmp_path, FEATURES, settings), VirtualParticipant([0, 1, 2, 3], CLASSES)
    rng = np.random.default_rng(0)
    jax.clear_caches()
    with jax.log_compiles():
        for size in range(9, 29):
            questions = study.ask(size)
            study.tell(questions, participant.answer(questions, rng))
            study.tree()
    counts = collections.Counter(re.findall(r"Compiling (\S+)", caplog.text))
    # Growth would compile a function about 20 times; JAX's own helpers compile once for each use.
    assert counts and max(counts.values()) <= 8, counts


def test_a_rehearsal_stops_between_compilations_when_the_program_ends():
    script = """
import threading
from hke_jax.models.compiling import compiled, rehearse

def job():
    print(compiled(abs)(-1))
    began.set()
    threading.main_thread().join()
    print(compiled(abs)(-2))

began = threading.Event()
rehearse(job)
rehearse(lambda: print(compiled(abs)(-3)), delay=3600)
began.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "1\n") and "Traceback" not in done.stderr


def test_the_first_screens_need_no_full_step_and_a_rehearsal_readies_the_next(tmp_path, monkeypatch, caplog):
    rehearsals = []
    monkeypatch.setattr(learning, "rehearse", lambda job, delay=0: rehearsals.append(job))
    monkeypatch.setattr(learning, "_full_steps", set())
    study, participant = Study.create(tmp_path, FEATURES), VirtualParticipant([0, 1, 2, 3], CLASSES)
    with monkeypatch.context() as patch:
        patch.delattr(inference, "update")
        screens = study.ask_screens(5, kinds=("triplet", "check", "sort"))
    rehearsals.pop()()
    study.tell_screens(screens, participant.answer_screens(screens, np.random.default_rng(0)))
    caplog.clear()
    with jax.log_compiles():
        study.ask_screens(5, kinds=("triplet", "check", "sort"))
    assert not re.findall(r"Compiling (\S+)", caplog.text)
