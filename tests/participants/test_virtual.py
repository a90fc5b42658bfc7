import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hke_jax import InputError, VirtualParticipant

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
def test_the_deepest_pair_stays_together_in_any_order_and_whatever_the_looks(manner, pair, odd):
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
        ([0, 1, 2], {"manner": "appearance"}, "needs features"),
        ([0, 1, 2], {"manner": "appearance", "features": FEATURES[:4]}, "4 rows.* 5 items"),
    ],
)
def test_mistakes_are_named(question, options, cause):
    with pytest.raises(InputError, match=cause):
        shares(question, **options)
