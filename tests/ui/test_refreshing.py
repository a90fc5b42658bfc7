"""Screens that were chosen before the last answer, and screens that are asked again."""

import threading

import numpy as np
import pytest

from hke_jax import InputError, Screen
from hke_jax.storage.activity import responses
from tests.scripted import in_stages
from tests.ui.samples import FEATURES, THIRDS, line_up
from tests.waiting import eventually

CARD, REFUND = ("card",), ("refund",)


def answer(service, given, **more):
    """Returns the next screen."""
    asked = service.call("screen", {"person": "ann"})["question"]["id"]
    service.call("reply", {"person": "ann", "question": asked, "answer": given, "seconds": 1, **more})
    return service.study.ledger.waiting("ann")[-1]


@pytest.fixture
def stuck(start, create):
    """Makes a service whose model has proposed these screens after the first, and learns no more."""
    may_learn = threading.Event()

    def stuck(first, *proposed):
        strategy = in_stages(THIRDS)._replace(
            update=lambda key, state, evidence: (may_learn.wait(), state)[1],
            propose_screens=lambda *given: proposed,
        )
        service = start(line_up(create(24, strategy, FEATURES), first, person="ann"), kind="screens")
        eventually(lambda: service.call("screen", {"person": "ann"})["upcoming"])
        return service

    yield stuck
    may_learn.set()


def test_a_new_label_is_offered_at_once_and_no_labelled_item_is_asked_about_again(stuck):
    first = Screen("sort", (0, 8, 16), offers=[[CARD]] * 3)
    service = stuck(first, Screen("triplet", (3, 8, 20)), Screen("sort", (0, 1, 9, 16), offers=[[CARD]] * 4))
    following = answer(service, [CARD, REFUND, None])
    screen, forecast = following.screen, dict(zip(following.screen.items, following.forecast, strict=True))
    assert dict(zip(screen.items, screen.offers, strict=True)) == {1: (CARD, REFUND), 9: (REFUND, CARD)}
    assert forecast[9] is None and np.isfinite(forecast[1])


def test_refused_examples_do_not_come_back_and_accepted_items_are_not_sorted_next(stuck):
    again, other = Screen("check", (0, 8, 1, 5), 3), Screen("check", (16, 17, 2), 1)
    service = stuck(Screen("check", (0, 8, 16, 3), 3), again, other, Screen("sort", (2, 17, 18)))
    assert set(answer(service, [0, 1, 2]).screen.items) == set(other.items)
    marked = service.study.ledger.waiting("ann")[-1].screen.items.index(2)
    assert set(answer(service, [marked]).screen.items) == {2, 18}


@pytest.mark.parametrize("labels", [[[1, [""]]], [[9, ["a"]]], [[1, ["a"]], [1, ["b"]]]])
def test_a_bad_label_on_a_check_stores_nothing(start, create, labels):
    service = start(line_up(create(), Screen("check", (0, 1), 1), person="ann"), kind="screens")
    with pytest.raises(InputError):
        answer(service, [1], labels=labels)
    assert service.study.screen_answers() == ([], [])


def test_only_a_few_items_of_a_long_sort_are_asked_again(start, create):
    sorts = [Screen("sort", range(first, first + 30)) for first in range(25)]
    service = start(line_up(create(200), *sorts, person="ann"), kind="sort")
    for _ in sorts:
        repeat = answer(service, [CARD] * 30)
    assert repeat.repeats and len(repeat.screen.items) == 3
    answer(service, [CARD] * 3)
    assert list(responses(service.study.database, "ann"))[-1].purpose == "consistency"
