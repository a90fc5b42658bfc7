import numpy as np
import pytest

from hke_jax import InputError, ReplayedParticipant

RNG = np.random.default_rng(0)


def test_the_recorded_item_is_chosen_in_any_order():
    assert ReplayedParticipant([[4, 9, 2]]).answer([[2, 4, 9], [9, 2, 4], [9, 4, 2]], RNG).tolist() == [
        0,
        1,
        2,
    ]
    assert ReplayedParticipant([[4, 9, 2]], "anchored").answer([[4, 9, 2], [4, 2, 9]], RNG).tolist() == [1, 2]


def test_the_pool_hides_the_answers_and_holds_each_question_once():
    record = [[4, 9, 2], [4, 2, 9], [9, 4, 2]]
    assert ReplayedParticipant(record).questions.tolist() == [[2, 4, 9]]
    assert ReplayedParticipant(record, "anchored").questions.tolist() == [[4, 2, 9], [9, 2, 4]]


def test_people_who_disagreed_are_replayed_in_proportion():
    choices = ReplayedParticipant([[0, 1, 2]] * 3 + [[0, 2, 1]]).answer([[0, 1, 2]] * 2000, RNG)
    assert np.bincount(choices) / 2000 == pytest.approx([0, 0.25, 0.75], abs=0.03)


def test_a_question_outside_the_record_is_refused():
    with pytest.raises(InputError, match=r"\[9, 4, 2\].*pool="):
        ReplayedParticipant([[4, 9, 2]], "anchored").answer([[9, 4, 2]], RNG)
