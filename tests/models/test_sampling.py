import collections
import itertools

import numpy as np
import pytest

from hke_jax.models.sampling import draw_triplets, fill_request
from hke_jax.models.strategy import Request
from hke_jax.screens.answers import question_keys

NONE = np.zeros((0, 3), int)


def filled(size, askable, seen=NONE, proposed=NONE, anchored=False):
    request = Request(
        size,
        ("anchored" if anchored else "odd_one_out",),
        np.array(askable, bool),
        question_keys(seen, anchored),
        [],
        None,
    )
    return fill_request(np.random.default_rng(0), request, np.array(proposed))


def test_every_ordered_triple_is_drawn_as_often():
    drawn = draw_triplets(np.random.default_rng(0), np.array([2, 3, 5, 7]), 24_000)
    counts = collections.Counter(map(tuple, drawn.tolist()))
    assert set(counts) == set(itertools.permutations([2, 3, 5, 7], 3))
    assert all(900 < count < 1100 for count in counts.values())


def test_allowed_proposals_come_first_and_in_order():
    seen, repeated, malformed, left_out = [2, 1, 0], [3, 5, 4], [1, 1, 2], [0, 1, 6]
    proposed = [seen, [3, 4, 5], repeated, malformed, left_out, [0, 1, -2], [0, 1, 7], [0, 1, 3]]
    questions = filled(5, [1] * 6 + [0], np.array([[0, 1, 2]]), proposed)
    assert questions.shape == (5, 3)
    assert questions[:2].tolist() == [[3, 4, 5], [0, 1, 3]]


@pytest.mark.parametrize(("anchored", "total"), [(False, 35), (True, 105)])
def test_every_question_comes_once_and_then_none(anchored, total):
    seen = NONE
    while len(questions := filled(4, [0] + [1] * 7, seen, anchored=anchored)):
        assert len(questions) == min(4, total - len(seen))
        seen = np.r_[seen, questions]
    assert len({(row[0] * anchored, frozenset(row)) for row in seen.tolist()}) == len(seen) == total
    assert seen.min() == 1


@pytest.mark.parametrize(("items", "count"), [(0, 0), (2, 0), (3, 1), (1_000_000, 10)])
def test_too_few_items_and_too_many_to_list(items, count):
    assert filled(10, np.ones(items)).shape == (count, 3)
