"""Many people at once."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hke_jax import Screen
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.screens.kind import key_of
from hke_jax.storage.activity import responses
from hke_jax.study.people import comparison as people
from tests.scripted import in_stages, tree_of
from tests.waiting import eventually

SIZE = 200
CROWD = [f"person {number}" for number in range(20)]


class Chooser:
    """A model that proposes the same checks to anybody, but for those that it is told are pending."""

    def __init__(self):
        self.requests, self.may_learn, self.is_learning = [], threading.Event(), threading.Event()
        self.may_learn.set()
        self.strategy = in_stages(tree_of(SIZE))._replace(update=self.update, propose_screens=self.propose)

    def update(self, key, state, evidence):
        self.is_learning.set()
        self.may_learn.wait()
        return state + 1

    def propose(self, key, state, evidence, request):
        self.requests.append((evidence.screens.size, request))
        taken = {
            key_of(each)
            for each in [
                *request.pending,
                *(Screen("check", row[row >= 0], 1) for row in evidence.screens.items),
            ]
        }
        checks = (Screen("check", items, 1) for items in itertools.combinations(range(SIZE), 3))
        new = (
            each for each in checks if key_of(each) not in taken and request.askable[list(each.items)].all()
        )
        return list(itertools.islice(new, request.size))


class Tab:
    def __init__(self, service, person):
        self.service, self.person = service, person
        self.state = service.call("screen", {"person": person})

    @property
    def screen(self):
        question = self.state["question"]
        return Screen(question["kind"], [item["id"] for item in question["items"]], question["examples"])

    def poll(self):
        return self.service.call("news", {"person": self.person})

    def answer(self, marked=(), **more):
        reply = {"question": self.state["question"]["id"], "answer": list(marked), "seconds": 1.0, **more}
        self.state = self.service.call("reply", {"person": self.person, **reply})


@pytest.fixture
def chooser(start):  # It ends before the service, which waits for the model.
    yield (chooser := Chooser())
    chooser.may_learn.set()


@pytest.fixture
def service(start, chooser):
    service = start(SIZE, chooser.strategy, kind="screens", checks=0)
    eventually(lambda: not service.call("tree", {"owner": ""})["learning"])
    return service


def shown(study):
    """Each screen's person, whether the model chose it, its key, and the person whose screen it repeats."""
    rows = study.database.query(
        "SELECT id, participant, (SELECT participant FROM screens WHERE id = own.repeats) FROM screens AS own"
    )
    questions = [study.ledger.asked(person, number) for number, person, _ in rows]
    return [
        (row[1], q.forecast is not None, key_of(q.screen), row[2])
        for row, q in zip(rows, questions, strict=True)
    ]


def test_twenty_newcomers_each_get_a_different_screen_of_the_models_at_once(service):
    with ThreadPoolExecutor(8) as pool:
        tabs = list(pool.map(lambda person: Tab(service, person), CROWD))
    assert len({key_of(tab.screen) for tab in tabs}) == 20
    assert [is_models for _, is_models, _, _ in shown(service.study)] == [True] * 20


def test_until_the_first_model_is_ready_checks_set_an_item_beside_its_nearest(start, chooser):
    def init(key, items):
        chooser.is_learning.set()
        return np.zeros(chooser.may_learn.wait())

    chooser.may_learn.clear()
    service = start(
        np.arange(SIZE, dtype=float)[:, None], chooser.strategy._replace(init=init), kind="screens"
    )
    eventually(chooser.is_learning.is_set)
    screens = [Tab(service, person).screen for person in CROWD]
    assert {(each.kind, each.examples, len(each.items), np.ptp(each.items)) for each in screens} == {
        ("check", 1, 9, 8)
    }
    assert not any(is_models for _, is_models, _, _ in shown(service.study))


def test_the_queue_is_refilled_while_the_model_is_stuck(service, chooser):
    chooser.may_learn.clear()
    tabs = [Tab(service, person) for person in CROWD]
    tabs[0].answer()
    eventually(chooser.is_learning.is_set)
    for tab in tabs * 8:
        eventually(lambda tab=tab: any(item["id"] == 0 for item in tab.poll()["upcoming"]))
        tab.answer()
    _, from_model, keys, _ = zip(*shown(service.study), strict=True)
    assert len(set(keys)) == len(keys) == 181 and sum(from_model) >= 0.9 * len(keys)
    assert {learned for learned, _ in chooser.requests} == {0}


def test_what_is_out_with_anybody_is_pending_for_all(service, chooser):
    ann, bob = Tab(service, "ann"), Tab(service, "bob")
    answered = ann.screen
    ann.answer()
    request = eventually(lambda: next((each for learned, each in chooser.requests if learned == 1), None))
    assert {ann.screen, bob.screen} <= set(request.pending) and answered not in request.pending


def test_a_few_screens_are_shared_on_purpose_and_measure_agreement(service):
    tabs = {name: Tab(service, name) for name in ("ann", "bob")}
    for _ in range(40):
        for tab in tabs.values():
            tab.answer([tab.screen.items.index(max(tab.screen.items))])
    rows = shown(service.study)
    assert (
        sorted((person, first) for person, _, _, first in rows if first)
        == [("ann", "bob")] * 2 + [("bob", "ann")] * 2
    )
    assert len({key for _, _, key, _ in rows}) == len(rows) - 4
    record = people.records(service.study)["ann"]
    assert (record.agreement, record.consistency) == ((4, 4), (0, 0))
    assert [each.purpose for each in responses(service.study.database, "ann")].count("agreement") == 2


def test_a_shared_screen_does_not_take_the_place_of_a_consistency_check(start):
    service = start(40, kind="screens", checks=1)
    ann, bob = Tab(service, "ann"), Tab(service, "bob")
    bob.answer()
    for _ in range(27):
        ann.answer()
    record = people.records(service.study)["ann"]
    assert (record.agreement, record.consistency) == ((1, 1), (1, 1))


@pytest.mark.parametrize("kind", ["screens", "odd_one_out"])
def test_random_questions_are_shared_only_when_none_are_left_also_after_a_restart(start, kind):
    first = start(
        5, in_stages(tree_of(5))._replace(propose=lambda *arguments: 1 / 0), kind=kind, together=True
    )
    ann, seen = Tab(first, "ann"), []
    for _ in range(4):
        ann.answer([0])
    first.close()
    bob = Tab(start(first.study, kind=kind, together=True), "bob")
    while bob.state["question"]:
        seen.append(key_of(bob.screen))
        bob.answer([0])
    purposes = [each.purpose for each in responses(first.study.database, "bob")]
    assert purposes == ["learning"] * 5 + ["agreement"] * 4
    assert len({*seen, key_of(ann.screen)}) == 10


def test_an_excluded_person_goes_on_and_takes_nothing_from_the_others(service):
    ann, careless = Tab(service, "ann"), Tab(service, "careless")
    for tab in (ann, ann, careless):
        tab.answer()
    service.study.exclude("careless")
    before = len(shown(service.study))
    for _ in range(5):
        careless.answer()
        assert not careless.poll()["upcoming"]
    later = [(is_models, first) for _, is_models, _, first in shown(service.study)[before:]]
    assert later == [(False, "ann")] * 2 + [(False, None)] * 3
    records = people.records(service.study)
    assert (records["careless"].agreement, records["ann"].agreement) == ((2, 2), (0, 0))


def test_an_unsure_item_gets_a_second_opinion_and_no_third(service, chooser):
    def is_askable(learned):
        return eventually(lambda: [each for count, each in chooser.requests if count == learned])[-1].askable[
            1
        ]

    ann, bob = Tab(service, "ann"), Tab(service, "bob")
    ann.answer(unsure=[ann.screen.items.index(1)])
    assert is_askable(1)
    eventually(lambda: 1 not in [item["id"] for item in ann.poll()["upcoming"]])
    bob.answer(unsure=[bob.screen.items.index(1)])
    assert not is_askable(2)


def test_shared_screens_are_chosen_at_the_pace_of_those_who_are_answering(service, chooser):
    for tab, seconds in (
        (Tab(service, "ann"), 20.0),
        (Tab(service, "bob"), 40.0),
        (Tab(service, "cy"), 90.0),
    ):
        for _ in range(3):
            tab.answer(seconds=seconds)
    eventually(lambda: chooser.requests[-1][1].clock.reading[0] == pytest.approx(40 / 3, rel=0.25))


def test_without_together_each_person_has_their_own_models_screens(start, chooser):
    service = start(SIZE, chooser.strategy, kind="screens", together=False)
    service.study.tell_screens([Screen("check", (0, 1, 2), 1)], [[]], "ann")
    bob = Tab(service, "bob")
    eventually(lambda: sorted(item["id"] for item in bob.poll()["upcoming"]) == [0, 1, 2])


def test_forced_triplets_come_from_a_model_while_the_learner_is_stuck(start, chooser):
    service = start(SIZE, chooser.strategy)
    eventually(lambda: not service.call("tree", {"owner": ""})["learning"])
    chooser.may_learn.clear()
    Tab(service, "ann").answer([0])
    eventually(chooser.is_learning.is_set)
    newcomer = Tab(service, "bob")

    def chosen_by_a_model():
        newcomer.answer([0])
        return service.study.ledger.waiting("bob")[0].forecast

    for _ in range(15):
        eventually(chosen_by_a_model)


def test_short_sorts_stand_in_until_texts_are_encoded(start, monkeypatch):
    monkeypatch.setattr("hke_jax.study.learning.background.Background._submit", lambda *job: None)
    service, shown = start(14, kind="screens"), []
    service.study.catalogue.spec = BackboneSpec("text", "a slow model")
    question = service.call("screen", {"person": "ann"})["question"]
    while question["kind"] == "sort":
        shown += [item["id"] for item in question["items"]]
        reply = {"question": question["id"], "answer": ["some"] * len(question["items"]), "seconds": 1}
        question = service.call("reply", {"person": "ann", **reply})["question"]
    assert set(shown) == set(range(14)) and len(shown) == 14


def test_questions_go_on_when_a_sort_has_labelled_every_item_and_no_model_knows(start):
    chooser = Chooser()
    service = start(SIZE, chooser.strategy, kind="screens")
    eventually(lambda: service.call("news", {"person": "ann"})["model_ready"])
    chooser.may_learn.clear()
    try:
        sorts = [Screen("sort", items) for items in np.arange(SIZE).reshape(-1, 40)]
        service.study.tell_screens(sorts, [["some"] * 40] * len(sorts), "ann")
        assert service.call("screen", {"person": "ann"})["question"]["kind"] == "triplet"
    finally:
        chooser.may_learn.set()
