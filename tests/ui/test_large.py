"""The page while labels take long: just after opening, and in a large collection."""

import threading

import pytest

from hke_jax import Screen, Study
from hke_jax.errors import NotYetError
from hke_jax.study.learning import background
from tests.scripted import in_stages, tree_of
from tests.ui.test_trees import HIGH_FIRST, LOW_FIRST, edit, latest
from tests.waiting import eventually


class Gate:
    """Holds up one function of a strategy, and counts the calls that have come."""

    def __init__(self):
        self.open, self.calls = threading.Event(), 0

    def before(self, function):
        def held(*arguments):
            self.calls += 1
            assert self.open.wait(60)
            return function(*arguments)

        return held


@pytest.fixture
def gate(start):
    yield (gate := Gate())
    gate.open.set()


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr("hke_jax.study.curation.curated.LARGE", 3)


def sizes(tree):
    return {node["name"]: node["size"] for node in tree["nodes"] if node["name"]}


@pytest.mark.parametrize("was_behind", [False, True])
def test_the_stored_labels_show_and_take_edits_before_any_model_is_ready(create, start, gate, was_behind):
    strategy = in_stages(LOW_FIRST, HIGH_FIRST)
    strategy = strategy._replace(init=gate.before(strategy.init))
    gate.open.set()
    study = create(strategy=strategy)
    study.name_node(1, "low")
    model = study.model("")
    study.tell_screens([Screen("sort", [11])], [["odd"]])
    if was_behind:
        study.curation.apply("", model)
    study.tell_screens([Screen("sort", [10])], [["odd"]])
    gate.open.clear()
    service = start(Study.open(study.workdir, strategy=strategy))
    reply = service.call("tree", {"owner": ""})
    tree = reply["tree"]
    assert reply["learning"] and sizes(tree) == {"low": 6, "odd": 2}
    [low] = [node["id"] for node in tree["nodes"] if node["name"] == "low"]
    assert len(edit(service, tree, "typical", nodes=[low])["items"][0]) == 6
    with pytest.raises(NotYetError):
        edit(service, tree, "items", listing={"like": 0})
    assert sizes(edit(service, tree, "move_items", items=[9], node=low)["tree"]) == {"low": 7, "odd": 2}
    gate.open.set()
    assert edit(service, latest(service)["tree"], "items", listing={"like": 0})["total"] == 12
    assert service.study.labels()[9:] == [("low",), ("odd",), ("odd",)]


def test_neither_screens_nor_the_tree_wait_for_the_labels_of_a_large_collection(start, gate, large):
    strategy = in_stages(LOW_FIRST, HIGH_FIRST)
    gate.open.set()
    service = start(strategy=strategy._replace(tree=gate.before(strategy.tree)))
    seen = latest(service)["tree"]
    gate.open.clear()
    for count in range(1, 4):
        question = service.call("screen", {"person": "ann"})["question"]
        service.call("reply", {"person": "ann", "question": question["id"], "answer": [0], "seconds": 1})
        eventually(lambda: service._background.learned[""].transcript.size == count)  # noqa: B023
    reply = service.call("tree", {"owner": ""})
    assert reply["learning"] and reply["tree"]["version"] == seen["version"]
    assert sizes(edit(service, seen, "name", node=1, name="low")["tree"]) == {"low": 6}
    assert sizes(service.call("tree", {"owner": ""})["tree"]) == {"low": 6}
    gate.open.set()
    assert latest(service)["tree"]["shape"] != seen["shape"]


def test_a_tree_that_took_long_does_not_replace_one_with_later_edits(start, monkeypatch):
    service = start(strategy=in_stages(LOW_FIRST))
    seen = latest(service)["tree"]
    views, model = service._background.lay.__self__, service._background.labelled[""]
    slow = views.of("", model)
    edit(service, seen, "name", node=1, name="low")
    monkeypatch.setattr(views, "of", lambda *_: slow)
    views._lay("", model)
    assert sizes(views.at_hand("").outline) == {"low": 6}


def test_a_large_collection_is_seldom_labelled_while_nobody_looks(start, gate, large, monkeypatch):
    monkeypatch.setattr(background, "_UNWATCHED_SHARE", 1e-9)
    monkeypatch.setattr(background, "_WATCHED_SECONDS", 0)
    strategy = in_stages(tree_of(12))
    gate.open.set()
    service = start(strategy=strategy._replace(tree=gate.before(strategy.tree)))
    latest(service)

    def checked():
        return (service.call("news", {"person": "ann"})["progress"] or {}).get("checked")

    for item in range(3):
        service.study.tell_screens([Screen("sort", [item])], [["odd"]], "ann")
        eventually(lambda: checked() == item + 1)  # noqa: B023
    assert gate.calls == 1
    monkeypatch.setattr(background, "_WATCHED_SECONDS", 5)
    latest(service)
    assert gate.calls == 2
