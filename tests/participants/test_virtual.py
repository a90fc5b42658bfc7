import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hke_jax import InputError, Screen, VirtualParticipant

CONCEPTS = {"pets": ["cat", "dog", "fish"], "road": ["car"]}
CLASSES = ["cat", "cat", "dog", "fish", "car"]
CAT, KITTEN, DOG, FISH, CAR = range(5)
FEATURES = np.array([[0], [100], [1], [5], [0.1]])
ANCHORED = "anchored"


def shares(question, kind="odd_one_out", **options):
    """How often each position is chosen."""
    participant = VirtualParticipant(CONCEPTS, CLASSES, **options)
    choices = participant.answer([question] * 20_000, np.random.default_rng(0), kind)
    return np.bincount(choices, minlength=3) / len(choices)


@pytest.mark.parametrize("manner", ["exact", "appearance"])
@pytest.mark.parametrize(("pair", "odd"), [((CAT, KITTEN), DOG), ((CAT, DOG), CAR)])
def test_the_deepest_pair_stays_together_in_any_order_and_whatever_the_appearance(manner, pair, odd):
    questions = np.array(list(itertools.permutations([*pair, odd])))
    participant = VirtualParticipant(CONCEPTS, CLASSES, manner=manner, features=FEATURES)
    assert questions[range(6), participant.answer(questions, np.random.default_rng(0))].tolist() == [odd] * 6


@pytest.mark.parametrize(
    ("question", "options", "expected"),
    [
        ([CAT, DOG, FISH], {}, [1, 1, 1]),
        ([CAT, DOG, CAR], {"noise": 0.3}, [0.1, 0.1, 0.8]),
        ([CAT, DOG, CAR], {"noise": 1}, [1, 1, 1]),
        ([CAT, FISH, DOG], {"manner": "appearance", "features": FEATURES}, [0, 1, 0]),
        ([CAT, DOG, KITTEN], {"manner": "graded"}, np.exp([2, 4, 2])),
        ([CAT, DOG, CAR], {"kind": ANCHORED}, [0, 1, 0]),
        ([CAT, DOG, KITTEN], {"kind": ANCHORED}, [0, 0, 1]),
        ([CAR, CAT, KITTEN], {"kind": ANCHORED}, [0, 1, 1]),
        ([CAT, DOG, CAR], {"kind": ANCHORED, "noise": 0.3}, [0, 0.85, 0.15]),
        ([CAT, FISH, DOG], {"kind": ANCHORED, "manner": "appearance", "features": FEATURES}, [0, 0, 1]),
        ([CAT, DOG, CAR], {"kind": ANCHORED, "manner": "graded"}, [0, np.exp(2), 1]),
    ],
)
def test_choices_come_in_the_defined_proportions(question, options, expected):
    assert_allclose(shares(question, **options), np.divide(expected, np.sum(expected)), atol=0.015)


@pytest.mark.parametrize(
    ("question", "options", "cause"),
    [
        ([0, 1, 5], {}, "item 5"),
        ([0, 1, 2], {"kind": "pairs"}, "`kind`"),
        ([0, 1, 2], {"noise": 10}, "`noise`"),
        ([0, 1, 2], {"manner": "lazy"}, "`manner`"),
        ([0, 1, 2], {"misread": 2}, "`misread`"),
        ([0, 1, 2], {"misread": 0.1}, "misreads needs features"),
        ([0, 1, 2], {"manner": "appearance"}, "needs features"),
        ([0, 1, 2], {"manner": "appearance", "features": FEATURES[:4]}, "4 rows.* 5 items"),
    ],
)
def test_mistakes_are_named(question, options, cause):
    with pytest.raises(InputError, match=cause):
        shares(question, **options)


def screen_shares(screen, features=FEATURES, **options):
    participant = VirtualParticipant(CONCEPTS, CLASSES, features=features, **options)
    answers = participant.answer_screens([screen] * 3000, np.random.default_rng(0))
    return {answer: count / 3000 for answer, count in collections.Counter(map(tuple, answers)).items()}


@pytest.mark.parametrize(
    ("screen", "options", "expected"),
    [
        (Screen("triplet", (CAT, DOG, KITTEN)), {}, {(1,): 1}),
        (Screen("triplet", (CAR, DOG, CAT)), {}, {(0,): 1}),
        (Screen("triplet", (CAT, DOG, FISH)), {}, {(0, 1, 2): 1}),
        (Screen("triplet", (CAT, DOG, FISH)), {"manner": "graded"}, {(0, 1, 2): 1}),
        (Screen("triplet", (CAT, FISH, DOG)), {"manner": "appearance"}, {(1,): 1}),
        (
            Screen("triplet", (CAT, DOG, KITTEN)),
            {"manner": "graded"},
            {(0,): 0.107, (1,): 0.787, (2,): 0.107},
        ),
        (
            Screen("triplet", (CAT, DOG, CAR)),
            {"noise": 1},
            dict.fromkeys([(), (0,), (1,), (2,), (0, 1, 2)], 0.2),
        ),
        (Screen("check", (DOG, CAT, KITTEN, CAR), 3), {}, {(0, 3): 1}),
        (Screen("check", (DOG, CAT, KITTEN), 2), {}, {(1, 2): 1}),
        (Screen("check", (CAT, KITTEN), 1), {"noise": 0.4}, {(): 0.7, (0,): 0.1, (1,): 0.1, (0, 1): 0.1}),
    ],
)
def test_screens_are_answered_in_the_defined_proportions(screen, options, expected):
    assert screen_shares(screen, **options) == pytest.approx(expected, abs=0.03)


def test_three_of_one_class_are_all_alike():
    participant = VirtualParticipant(["a", "b"], list("aaab"))
    assert participant.answer_screens([Screen("triplet", (0, 1, 2))], np.random.default_rng(0)) == [[]]


def test_a_misread_item_is_taken_for_its_own_nearest_other_class():
    # The cat looks like the dog, the dog like the cat, and the kitten like the fish.
    features = 5 + np.array([[1, 0.6], [1, -0.6], [0.5, 1], [0.3, -1], [-2.8, 0]])
    options = {"features": features, "misread": 0.2}
    same = 2 * 0.2 * 0.8
    assert screen_shares(Screen("check", (CAT, DOG), 1), **options)[()] == pytest.approx(same, abs=0.03)
    assert screen_shares(Screen("check", (CAT, KITTEN), 1), **options)[()] == pytest.approx(0.64, abs=0.03)
    assert_allclose(shares([CAT, KITTEN, FISH], features=features, misread=1), [1 / 3] * 3, atol=0.02)
