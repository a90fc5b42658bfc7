import collections
import re

import jax
import numpy as np
import pytest

from hke_jax import Study, VirtualParticipant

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
