import gc
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

from hke_jax import InputError, Study
from hke_jax.models.strategy import Status
from hke_jax.storage.activity import responses
from hke_jax.study.learning.model import Model
from hke_jax.study.people import comparison as people
from hke_jax.ui.service import Service
from tests.scripted import in_stages, tree_of
from tests.waiting import eventually

FLAT = in_stages(tree_of(12))


class Tab:
    """The calls that the page makes for one person."""

    def __init__(self, service, person="ann"):
        self.service, self.person = service, person
        self.call("screen")

    def call(self, name, **arguments):
        self.state = self.service.call(name, {"person": self.person, **arguments})

    def progress(self):
        return self.service.call("news", {"person": self.person})

    @property
    def items(self):
        return [item["id"] for item in self.state["question"]["items"]]

    def answer(self, choice, question=None):
        question, answer = question or self.state["question"]["id"], None if choice is None else [choice]
        self.call("reply", question=question, answer=answer, seconds=1.5)


def test_an_acknowledged_answer_is_on_disk_with_its_person_order_and_time(start):
    tab = Tab(start())
    shown = tab.items
    tab.answer(1)
    reopened = Study.open(tab.service.study.workdir)
    [stored] = responses(reopened.database, "ann")
    assert (stored.shown, stored.answer, stored.source, stored.seconds) == (shown, [1], "person", 1.5)


def test_a_request_sent_twice_is_one_answer_and_gets_the_same_reply(start):
    tab = Tab(start())
    asked = tab.state["question"]["id"]
    tab.answer(0)
    following = tab.state["question"]
    tab.answer(2, asked)
    assert (tab.state["answered"], tab.state["question"]) == (1, following)


def test_the_budget_ends_the_screens_and_refuses_no_answer_to_one_that_was_handed_out(start):
    tab = Tab(start(budget=1))
    asked = tab.state["question"]["id"]
    tab.answer(0)
    tab.call("take_back", reply=tab.state["last_reply"])
    tab.answer(1)
    assert tab.state["question"] is None
    spare = tab.service.study.ask(1, "ann")
    [waiting] = tab.service.study.ledger.waiting("ann")
    assert waiting.screen.items == tuple(spare[0])
    for question, count in ((asked, 1), (waiting.id, 2)):
        tab.answer(0, question)
        assert (len(tab.service.study.answers()), tab.state["question"]) == (count, None)


def test_undo_goes_back_step_by_step_and_a_late_duplicate_stays_dropped(start):
    tab = Tab(start())
    first, first_id = tab.items, tab.state["question"]["id"]
    tab.answer(0)
    second = tab.items
    tab.answer(None)
    skip = tab.state["last_reply"]
    for _ in range(2):
        tab.call("take_back", reply=skip)
    assert (tab.items, tab.state["answered"]) == (second, 1)
    tab.call("take_back", reply=tab.state["last_reply"])
    tab.answer(0, first_id)
    assert (tab.items, tab.state["answered"], tab.state["last_reply"]) == (first, 0, None)
    tab.answer(2)
    assert (tab.items, tab.service.study.answers().tolist()) == (second, [first])


def test_five_items_give_each_question_once_and_a_skip_teaches_nothing(start):
    tab, shown = Tab(start(5)), []
    while tab.state["question"]:
        shown.append(tuple(sorted(tab.items)))
        tab.answer(None if len(shown) <= 3 else 0)
    assert sorted(shown) == list(itertools.combinations(range(5), 3))
    assert tab.service.study.model("").evidence.answers.size == tab.state["answered"] == 7


def test_only_declared_checks_repeat_and_they_measure_consistency(start):
    service = start(checks=2)
    steady, fickle, shown = Tab(service, "ann"), Tab(service, "bob"), []
    for _ in range(80):
        shown.append(frozenset(steady.items))
        steady.answer(int(np.argmax(steady.items)))
        fickle.answer(0)
    assert len(set(shown)) == 78
    assert people.consistency(service.study, "ann") == (2, 2)
    assert people.consistency(service.study, "bob") == (0, 2)


def test_each_answer_stays_with_its_person_when_many_answer_at_once(start):
    service = start()

    def answer_ten(person):
        tab, given = Tab(service, person), []
        for _ in range(10):
            given.append(tab.items)
            tab.answer(2)
        return given

    names = ["ann", "bob", "Ø 猫", "x' OR '1'='1"]
    with ThreadPoolExecutor(4) as pool:
        given = list(pool.map(answer_ten, names))
    assert [service.study.answers(name).tolist() for name in names] == given


def test_a_reopened_tab_gets_its_own_question_and_cannot_touch_anothers(start):
    service = start()
    ann, bob = Tab(service), Tab(service, "bob")
    ann.answer(0)
    bob.answer(0, ann.state["question"]["id"])
    bob.call("take_back", reply=ann.state["last_reply"])
    assert Tab(service).state["question"] == ann.state["question"]
    assert (len(service.study.answers("ann")), len(service.study.answers("bob"))) == (1, 0)


def test_questions_come_while_the_model_is_stuck(start):
    entered, release = threading.Event(), threading.Event()

    def update(key, state, evidence):
        entered.set()
        release.wait()
        return state

    tab = Tab(start(strategy=FLAT._replace(update=update)))
    try:
        tab.answer(0)
        eventually(entered.is_set)
        for _ in range(15):
            tab.answer(0)
        assert tab.service.call("tree", {"owner": ""})["learning"]
    finally:
        release.set()
    assert tab.state["answered"] == 16


def test_the_newest_models_question_comes_first_with_its_forecast(start):
    def propose(key, state, evidence, request):
        return np.array([[0, 1, 2 + evidence.answers.size]])

    tab = Tab(start(200, in_stages(tree_of(200))._replace(propose=propose)))
    tab.answer(0)
    eventually(lambda: sorted(item["id"] for item in tab.progress()["upcoming"]) == [0, 1, 3])
    tab.answer(0)
    [waiting] = tab.service.study.ledger.waiting("ann")
    assert (sorted(tab.items), waiting.forecast) == ([0, 1, 3], [0.2, 0.3, 0.5])


@pytest.mark.parametrize(("together", "known"), [(False, 1), (True, 3)])
def test_questions_follow_a_persons_own_model_or_the_common_one(start, together, known):
    strategy = FLAT._replace(status=lambda state, evidence: Status(settled=evidence.answers.size == known))
    service = start(strategy=strategy, together=together)
    service.study.tell([[0, 1, 2], [0, 1, 3]], [2, 2], "bob")
    tab = Tab(service)
    assert eventually(lambda: tab.progress()["progress"])["steps"][0] == "answer"
    tab.answer(0)
    eventually(lambda: tab.progress()["progress"]["steps"] == ["name"])


def test_memory_and_compilations_stay_flat_over_many_small_rounds(start, caplog):
    tab = Tab(start(40, in_stages(tree_of(40))._replace(predict=None)))

    def models_alive_after(rounds):
        for _ in range(rounds):
            tab.answer(0)
            eventually(lambda: not tab.service.call("tree", {"owner": ""})["learning"])
        gc.collect()
        return sum(type(each) is Model for each in gc.get_objects())

    before = models_alive_after(5)
    jax.config.update("jax_log_compiles", True)  # Unlike the context manager, this reaches other threads.
    try:
        after = models_alive_after(200)
    finally:
        jax.config.update("jax_log_compiles", False)
    assert after <= before + 1 and "Compiling" not in caplog.text


def test_a_failing_model_is_reported_and_answering_goes_on(start):
    tab = Tab(start(strategy=FLAT._replace(update=lambda *arguments: 1 / 0)))
    tab.answer(0)
    assert "division by zero" in eventually(lambda: tab.progress()["trouble"])
    tab.answer(0)
    assert tab.state["answered"] == 2


def test_a_full_disk_is_not_acknowledged_and_loses_nothing(start):
    tab = Tab(start())
    tab.answer(0)
    database = tab.service.study.database
    database.query(
        "CREATE TRIGGER full BEFORE INSERT ON screens BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
    )
    with pytest.raises(InputError, match=r"Not saved.*disk is full"):
        tab.answer(1)
    assert len(tab.service.study.answers()) == 1
    database.query("DROP TRIGGER full")
    tab.answer(1)
    assert tab.state["answered"] == 2


def test_an_item_left_out_goes_at_once_and_does_not_return(start):
    tab = Tab(start(5))
    gone = tab.items[0]
    tab.service.call("leave_out_item", {"person": "ann", "item": gone})
    tab.call("screen")
    for _ in range(4):
        assert gone not in tab.items
        tab.answer(0)
    assert tab.state["question"] is None


def test_anchored_questions(start):
    tab = Tab(start(kind="anchored"))
    anchor, near, far = tab.items
    with pytest.raises(InputError, match="the farther item, 1 or 2"):
        tab.answer(0)
    tab.answer(2)
    assert tab.service.study.answers(kind="anchored").tolist() == [[anchor, near, far]]
    assert "more like the first" in tab.service.about()["question"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"answer": [3]},
        {"answer": [True]},
        {"question": 2**64},
        {"question": "1"},
        {"seconds": np.nan},
        {"person": " "},
        {"extra": 1},
    ],
)
def test_a_malformed_answer_is_refused(start, wrong):
    tab = Tab(start())
    good = {"person": "ann", "question": tab.state["question"]["id"], "answer": [0], "seconds": 1}
    with pytest.raises(InputError):
        tab.service.call("reply", good | wrong)
    assert len(tab.service.study.answers()) == 0


def test_a_budget_of_zero_is_named(tmp_path):
    with pytest.raises(InputError, match="'budget'"):
        Service(Study.create(tmp_path, 12, strategy=FLAT), budget=0)
