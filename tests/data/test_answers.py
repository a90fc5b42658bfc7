import itertools

import numpy as np
import pytest

from hke_jax import InputError
from hke_jax.screens.answers import (
    Answers,
    checked_choices,
    checked_questions,
    in_answer_order,
    question_keys,
)


def test_the_odd_item_goes_last_and_the_nearer_one_second():
    anchored = [False, False, False, True, True]
    rows = in_answer_order(np.tile([7, 8, 9], (5, 1)), np.array([0, 1, 2, 1, 2]), anchored)
    assert rows.tolist() == [[8, 9, 7], [7, 9, 8], [7, 8, 9], [7, 8, 9], [7, 9, 8]]


@pytest.mark.parametrize("anchored", [False, True])
def test_keys_are_equal_just_for_the_same_question(anchored):
    questions = np.array(list(itertools.permutations([0, 1, 2, 65_536, 999_999], 3)), np.int32)
    meanings = [(row[0] if anchored else None, frozenset(row)) for row in questions.tolist()]
    keys = question_keys(questions, anchored).tolist()
    assert len(set(keys)) == len(set(meanings)) == len(set(zip(keys, meanings, strict=True)))


def test_answers_keep_their_columns_together():
    answers = Answers.of([[0, 1, 2], [3, 4, 5]], anchored=[False, True], participant=4).take([1])
    assert [column.tolist() for column in answers] == [[[3, 4, 5]], [True], [4], [False], [True]]
    assert Answers.of([]).triplets.shape == (0, 3)


@pytest.mark.parametrize("given", [[0, 1, 4], [[0.0, 1.0, 4.0]], np.array([[0, 1, 4]], np.uint8)])
def test_whole_numbers_of_any_type_are_questions(given):
    np.testing.assert_array_equal(checked_questions(given, 5), np.array([[0, 1, 4]]), strict=True)


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([[0, 1, 2], [0, 1, 5]], "Question 1 names item 5; .* 0 to 4"),
        ([[0, -1, 2]], "item -1"),
        ([[0, 1, 2], [3, 1, 3]], "Question 1.* three different items"),
        ([[0, 1, 2.5]], "not 2.5"),
        ([[0, 1, None]], "not nan"),
        ([[0, 1, 2], [0, 1]], "whole numbers"),
        ([["cat", "dog", "van"]], "whole numbers"),
        ([[0, 1, 2, 3]], r"not \[1, 4\]"),
    ],
)
def test_bad_questions_are_named(questions, cause):
    with pytest.raises(InputError, match=cause):
        checked_questions(questions, 5)


@pytest.mark.parametrize(
    ("choices", "anchored", "cause"),
    [
        ([0, 3], False, "Answer 1 is 3; .* 0, 1 or 2"),
        ([-1, 0], False, "Answer 0 is -1"),
        ([1, 0], True, "Answer 1 is 0; .* 1 or 2"),
        (1, False, "need 2 answers"),
        ([0, 0.5], False, "not 0.5"),
    ],
)
def test_bad_choices_are_named(choices, anchored, cause):
    with pytest.raises(InputError, match=cause):
        checked_choices(choices, 2, anchored)
