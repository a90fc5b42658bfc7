"""The page's edits: what they say was seen, and what they offer when they cannot be made."""

import contextlib

import pytest

from hke_jax import InputError, Screen, Study
from hke_jax.ui.service import Service
from tests.scripted import in_stages, tree_of
from tests.ui.test_trees import edit, latest

LOW, MIDDLE, HIGH = range(4), range(4, 8), range(8, 12)
THIRDS = tree_of(12, LOW, MIDDLE, HIGH)


@pytest.fixture
def service(start):
    return start(strategy=in_stages(THIRDS))


def saw(tree, *nodes):
    return {str(node): [tree["nodes"][node]["identity"], tree["nodes"][node]["name"]] for node in nodes}


def node_named(tree, name):
    return next(node["id"] for node in tree["nodes"] if node["name"] == name)


def name_examples(service, examples, label, shown=(), **more):
    arguments = {"person": "ann", "examples": list(examples), "label": label, "shown": list(shown)}
    return service.call("name_examples", arguments | more)


def test_edits_of_a_tree_that_was_not_the_newest_are_made_after_a_restart(start):
    strategy = in_stages(THIRDS, tree_of(12, range(7, 12), LOW, range(4, 7)))
    service = start(strategy=strategy)
    old = latest(service)["tree"]
    service.study.tell([0, 1, 11], 2)
    latest(service)
    with contextlib.closing(Service(Study.open(service.study.workdir, strategy=strategy))) as restarted:
        assert latest(restarted)["tree"]["version"] != old["version"]
        edit(restarted, old, "name", node=1, name="low", saw=saw(old, 1))
        edit(restarted, old, "name", node=3, name="high", saw={"3": [999, "", [8, 9, 10]]})
        edit(restarted, old, "move_items", items=[4], node=1, saw=saw(old, 1))
        edit(restarted, old, "leave_out_items", items=[5])
        assert restarted.study.labels() == [("low",)] * 5 + [()] * 2 + [("high",)] * 5
        with pytest.raises(InputError, match="an unnamed group is now “low”"):
            edit(restarted, old, "name", node=1, name="other", saw=saw(old, 1))


def test_a_twin_is_refused_with_its_node(service):
    tree = edit(service, latest(service)["tree"], "name", node=1, name="Sour cream")["tree"]
    for call, arguments in [
        ("name", {"node": 2, "name": "sour_cream"}),
        ("split", {"node": 2, "items": [4], "name": "sour cream"}),
        ("new_group", {"items": [4], "path": ["SOUR CREAM"]}),
    ]:
        reply = edit(service, tree, call, **arguments)
        assert (reply["edits"], reply["twin"]) == ([], node_named(tree, "Sour cream"))


def test_a_group_is_made_at_a_path_and_deleted_once_it_is_empty(service):
    tree = edit(service, latest(service)["tree"], "name", node=1, name="Alarm")["tree"]
    for _ in range(2):
        made = edit(service, tree, "new_group", items=[4], path=["alarm", "snooze", "long"])["tree"]
    assert service.study.labels()[4] == ("Alarm", "snooze", "long") and len(service.study.statements()) == 2
    with pytest.raises(InputError, match="Only an empty group"):
        edit(service, made, "delete_group", node=node_named(made, "snooze"))
    empty = edit(service, made, "move_items", items=[4], node=node_named(made, "Alarm"))["tree"]
    for _ in range(2):
        node = node_named(empty, "snooze")
        edit(service, empty, "delete_group", node=node, saw=saw(empty, node))
    assert list(service.study.node_names().values()) == ["Alarm"]
    assert service.study.statements()[-1].words == "Deleted “snooze”"


def test_a_conflict_is_settled_item_by_item(service):
    study = service.study
    study.set_labels({0: "low", 1: "low", 4: "middle", 5: "middle", 2: "middle", 3: "middle"})
    study.tell_screens([Screen("check", (0, 1, 2, 3), 2)] * 2, [[]] * 2)
    study.tell_screens([Screen("check", (4, 5, 2, 3), 2)] * 2, [[2, 3]] * 2)
    tree = latest(service)["tree"]
    [conflict] = tree["conflicts"]
    disputed = {each["id"]: each for each in conflict["items"]}[2]
    assert (disputed["label"], disputed["suggested"]) == (("middle",), ("low",))
    tree = edit(service, tree, "move_items", items=[2], node=disputed["suggested_node"])["tree"]
    assert 3 in tree["conflicts"][0]["placed"]
    tree = edit(service, tree, "confirm", items=tree["conflicts"][0]["placed"])["tree"]
    assert not tree["conflicts"] and study.labels()[2:4] == [("low",), ("middle",)]


def test_confirmed_items_stay_where_they_were(start):
    service = start(strategy=in_stages(THIRDS, tree_of(12, range(2, 12))))
    tree = edit(service, latest(service)["tree"], "confirm", items=[2, 3, 4])["tree"]
    service.study.tell([0, 1, 11], 2)
    homes = service.study.tree().node_of_item
    assert homes[2] == homes[3] != homes[4] and service.study.label_basis()[2:5] == ["stated"] * 3
    assert tree["progress"]["checked"] == 3


def test_a_check_names_its_group_or_joins_the_one_that_has_the_name(service):
    service.call("screen", {"person": "ann"})
    latest(service)
    name_examples(service, LOW[:3], ["fruit", "kiwi"])
    name_examples(service, MIDDLE[:3], ["Kiwi"])
    name_examples(service, HIGH[:3], ["pepper"])
    assert service.study.labels() == [("fruit", "kiwi")] * 8 + [("pepper",)] * 4
    assert name_examples(service, HIGH[:3], ["kiwi"], ["pepper"]) == {"edits": [], "twin": ("fruit", "kiwi")}
    with pytest.raises(InputError, match="an unnamed group is now “pepper”"):
        name_examples(service, HIGH[:3], ["tomato"])
    service.call("rename_label", {"person": "ann", "label": ["pepper"], "name": "Fruit", "merge": True})
    assert service.study.labels()[8] == ("fruit",)
