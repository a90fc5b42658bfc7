import contextlib

import numpy as np
import pytest

from hke_jax import Study
from tests.scripted import groups_of, in_stages, tree_of

TREES = [tree_of(12, range(size)) for size in (2, 3, 4)]


@pytest.fixture
def calls():
    return []


@pytest.fixture
def strategy(calls):
    def update(key, state, evidence):
        calls.append(evidence.answers.size)
        return state + 1

    return in_stages(*TREES)._replace(update=update)


def after_a_round(folder, strategy):
    study = Study.create(folder, np.eye(12), strategy=strategy)
    study.tell([0, 1, 11], 2)
    study.ask(1)
    return study


@pytest.mark.parametrize("more", [0, 1])
def test_the_tree_of_a_closed_study_needs_no_model_though_nobody_read_it(
    tmp_path, strategy, more, monkeypatch
):
    with after_a_round(tmp_path, strategy) as study:
        study.tell(np.tile([0, 1, 10], (more, 1)), [2] * more)
    monkeypatch.delattr("hke_jax.study.learning.model.Model.blank")
    with Study.open(tmp_path, strategy=strategy) as study:
        assert groups_of(study.tree()) == groups_of(TREES[1 + more])


@pytest.mark.parametrize("case", ["many answers", "slow", "interrupted", "only told"])
def test_closing_starts_no_long_work(tmp_path, strategy, calls, case, monkeypatch):
    if case == "slow":
        monkeypatch.setattr("hke_jax.study.learning.learner._ROUND_SECONDS", -1)
    study, more = after_a_round(tmp_path, strategy), 300 if case == "many answers" else 1
    if case == "only told":
        study.close()
        study = Study.open(tmp_path, strategy=strategy)
    with contextlib.suppress(KeyboardInterrupt), study:
        study.tell(np.tile([0, 1, 10], (more, 1)), [2] * more)
        if case == "interrupted":
            raise KeyboardInterrupt
    assert calls == [1]
    with Study.open(tmp_path, strategy=strategy) as study:
        assert groups_of(study.tree()) == groups_of(TREES[2])


def test_a_study_closes_though_its_last_answers_cannot_be_learned(tmp_path, strategy):
    failing = strategy._replace(update=lambda key, state, evidence: [state][evidence.answers.size - 1])
    with after_a_round(tmp_path, failing) as study:
        study.tell([0, 1, 10], 2)
    with Study.open(tmp_path, strategy=strategy) as study:
        assert len(study.answers()) == 2
