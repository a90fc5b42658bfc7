import itertools

import numpy as np

from hke_jax.data.answer_files.reading import read_answers
from hke_jax.data.rankings import Rankings
from hke_jax.screens.answers import Answers


def test_a_file_s_trials_are_found_again_in_its_rows(tmp_path):
    lines = ["0,1,4,5,,", "0,2,1,2,3,4", "0,2,4,3,2,1", "0,1,1,2,,", "5,3,4,0,1,2"]
    (path := tmp_path / "trials.csv").write_text("\n".join(["query,n_select,ref1,ref2,ref3,ref4", *lines]))
    found = Rankings.among(read_answers([path]).answers)
    assert found.first_row.tolist() == [0] + [1] * 5 + [6] * 5 + [11] + [12] * 6
    assert found.options.tolist() == [2, *[4, 4, 4, 3, 3] * 2, 2, 4, 4, 4, 3, 3, 2]


def test_sorted_answers_to_single_questions_stand_alone():
    rng = np.random.default_rng(0)
    rows = np.array([row for row in itertools.permutations(range(30), 3) if rng.random() < 0.2])
    for answers in (Answers.of(rows, True), Answers.of([[0, 1, 2], [0, 1, 3], [0, 2, 3]]), Answers.of([])):
        assert np.sum(Rankings.among(answers).weights) >= 0.999 * answers.size
