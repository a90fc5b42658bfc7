"""The calls behind the page's screens."""

import pytest

from hke_jax import InputError, Screen
from tests.scripted import in_stages, tree_of
from tests.ui.samples import line_up
from tests.waiting import eventually

TRIPLETS = [Screen("triplet", (first, 10, 11)) for first in range(8)]


def reply(service, answer, person="ann", **more):
    """Answers the screen that the person has before them."""
    question = service.call("screen", {"person": person})["question"]["id"]
    given = {"person": person, "question": question, "answer": answer, "seconds": 1.0}
    return service.call("reply", given | more)


@pytest.fixture
def listening(start, create):
    """A service of screens, and the requests that its strategy gets."""
    requests = []
    strategy = in_stages(tree_of(12))._replace(
        propose_screens=lambda key, state, evidence, request: requests.append(request) or []
    )
    return start(
        line_up(create(12, strategy), *TRIPLETS, person="ann"), kind="screens", together=False
    ), requests


def test_a_persons_own_times_replace_the_assumed_ones_for_them_alone(listening):
    service, requests = listening
    for _ in range(5):
        reply(service, [0], seconds=20.0)
    eventually(lambda: requests and requests[-1].clock.reading[0] == pytest.approx(20 / 3, rel=0.1))
    service.call("screen", {"person": "bob"})
    eventually(lambda: requests[-1].clock.reading[0] == 1)


def test_a_break_is_not_time_spent(listening):
    service, _ = listening
    reply(service, [0], seconds=30.0)
    assert reply(service, [0], seconds=3600.0)["seconds"] < 180


def test_an_unsure_item_teaches_nothing_and_is_not_asked_about_again(listening):
    service, requests = listening
    line_up(service.study, Screen("check", (0, 1, 2, 3), 1), person="ann")
    reply(service, [1, 2], unsure=[2])
    assert service.study.screen_answers() == ([Screen("check", (0, 1, 3), 1)], [[1]])
    eventually(lambda: requests and not requests[-1].askable[2])


@pytest.mark.parametrize(
    "wrong",
    [{"answer": [0, 1]}, {"answer": [3]}, {"answer": [0], "unsure": [3]}, {"answer": [], "seconds": -1}],
)
def test_an_impossible_reply_is_refused(listening, wrong):
    service, _ = listening
    with pytest.raises(InputError):
        reply(service, **wrong)
    assert service.study.screen_answers() == ([], [])
