import dataclasses
import json
import threading

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study
from hke_jax.report.provenance import Provenance
from hke_jax.ui.service import Service
from tests.scripted import in_stages, scripted, tree_of
from tests.waiting import eventually

LOW_FIRST = tree_of(12, range(6), range(6, 12))
HIGH_FIRST = tree_of(12, range(5, 12), range(5))


def latest(service, name="tree"):
    news, arguments = ("tree_news", {"owner": ""}) if name == "tree" else (name, {})
    eventually(lambda: not service.call(news, arguments)["learning"])
    return service.call(name, arguments)


def edit(service, tree, call, **arguments):
    return service.call(call, {"owner": "", "version": tree["version"], **arguments})


def test_an_edit_means_the_tree_that_was_seen(start):
    service = start(strategy=in_stages(LOW_FIRST, HIGH_FIRST))
    seen = latest(service)["tree"]
    service.study.tell([0, 1, 11], 2)
    assert latest(service)["tree"]["shape"] != seen["shape"]
    after = edit(service, seen, "name", node=1, name="low")["tree"]
    assert (after["shape"], after["progress"]["labelled"]) == (seen["shape"], 6)
    assert service.study.labels() == [("low",)] * 6 + [()] * 6
    assert latest(service)["tree"]["progress"]["labelled"] == 6


def test_a_tree_on_show_outlasts_any_number_of_newer_ones(start, monkeypatch):
    monkeypatch.setattr("hke_jax.ui.tree.views._MOST_KEPT", 2)
    service = start(strategy=in_stages(*(tree_of(12, range(size)) for size in range(2, 7))))
    seen = latest(service)["tree"]
    for _ in range(4):
        service.study.tell([0, 1, 11], 2)
        eventually(lambda: not edit(service, seen, "tree")["learning"])
    assert len(edit(service, seen, "items", listing={"node": 1})["items"]) == 2


def test_a_name_sent_twice_is_one_name(start):
    service = start(strategy=in_stages(LOW_FIRST))
    seen = latest(service)["tree"]
    for _ in range(2):
        edit(service, seen, "name", node=1, name="low")
    assert service.study.labels()[0] == ("low",)


def test_a_version_outlasts_a_restart_unless_the_tree_has_changed(start):
    strategy = in_stages(LOW_FIRST, HIGH_FIRST)
    service = start(strategy=strategy)
    seen = latest(service)["tree"]
    restarted = Service(Study.open(service.study.workdir, strategy=strategy))
    latest(restarted)
    assert len(edit(restarted, seen, "items", listing={"node": 2})["items"]) == 6
    service.study.tell([0, 1, 11], 2)
    restarted = Service(Study.open(service.study.workdir, strategy=strategy))
    latest(restarted)
    with pytest.raises(InputError, match="has changed"):
        edit(restarted, seen, "name", node=1, name="low")


def test_items_moved_together_teach_nothing_false_and_can_be_taken_back(start):
    service = start(strategy=in_stages(LOW_FIRST))
    seen = latest(service)["tree"]
    moved = edit(service, seen, "move_items", items=[2, 3], node=2)
    assert [node["size"] for node in moved["tree"]["nodes"]] == [12, 4, 8]
    taught = service.study.learner.advance("").evidence.answers.triplets
    assert len(taught) == 6 and service.study.tree().pair_depths(taught).tolist() == [[0, 0, 1]] * 6
    assert edit(service, moved["tree"], "withdraw", edits=moved["edits"])["tree"] == seen
    assert service.study.model("").evidence.answers.size == 0


def test_an_edit_has_its_author_and_a_conflict_waits_for_a_choice(start):
    service = start(strategy=in_stages(LOW_FIRST))
    edit(service, latest(service)["tree"], "move_items", items=[0, 1], node=2, author="ann")
    assert [each.author for each in service.study.statements()] == ["ann"]
    service.study.tell_screens([Screen("check", (6, 7, 8, 0, 1), 3)], [[3]])
    seen = latest(service)["tree"]
    [conflict] = seen["conflicts"]
    after = edit(service, seen, "release", edit=conflict["edit"], items=conflict["placed"])["tree"]
    assert (after["conflicts"], [node["size"] for node in after["nodes"]]) == ([], [12, 5, 7])


def test_a_very_large_node_shows_its_surest_items_and_its_largest_groups(start, monkeypatch):
    monkeypatch.setattr("hke_jax.ui.tree.view._MANY", 10)
    groups = [range(2), *np.arange(2, 26).reshape(8, 3)]
    tree = dataclasses.replace(tree_of(26, *groups), confidence=np.linspace(0.5, 1, 26))
    seen = latest(service := start(26, in_stages(tree)))["tree"]
    [examples] = edit(service, seen, "typical", nodes=[0])["items"]
    assert sorted(item["id"] for item in examples) == [group[-1] for group in groups[1:]]
    listed = edit(service, seen, "item_numbers", listing={"first": "typical"})["items"]
    assert listed == list(range(26))[::-1]


def test_changes_count_from_a_persons_own_last_visit_also_after_a_restart(start):
    def changed(service, person, visit):
        return edit(service, latest(service)["tree"], "visit", person=person, visit=visit)["items"]

    service = start(strategy=in_stages(LOW_FIRST, HIGH_FIRST))
    assert changed(service, "ann", 1) == changed(service, "bob", 1) == 0
    service.study.tell([0, 1, 11], 2)
    assert changed(service, "ann", 1) == changed(service, "ann", 2) == 0
    assert changed(start(service.study), "bob", 2) == changed(service, "bob", 2) == 1


def test_a_download_just_after_an_exclusion_is_of_the_tree_without_that_person(start):
    may_learn = threading.Event()
    trees = scripted(lambda evidence: HIGH_FIRST if evidence.answers.size == 2 else LOW_FIRST)
    service = start(strategy=trees._replace(update=lambda key, state, evidence: state + may_learn.wait()))
    study = service.study
    may_learn.set(), study.tell([0, 1, 11], 2, "ann"), study.tell([0, 2, 11], 2, "bob"), latest(service)
    earlier = study.curated()
    may_learn.clear(), study.exclude("bob")
    is_learning, stale = service.call("tree", {"owner": ""})["learning"], Provenance.of(study, earlier)
    may_learn.set()
    assert is_learning and (stale.excluded, stale.answers.total()) == ([], 2)
    assert stale.summary()[0].startswith("This is not the newest result")
    document = json.load(service.fetch("download", {"name": "tree.json"}).content)
    assert (document["excluded"], document["answers"]) == (["bob"], {"person": 1})
    assert np.bincount(document["node_of_item"]).tolist() == [0, 6, 6]


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        ("new_group", {"items": [0, 1], "name": "", "parent": 0}),
        ("new_group", {"items": [], "name": "later", "parent": 0}),
        ("split", {"node": 1, "items": [0, 1], "name": "part"}),
        ("merge", {"nodes": [1, 2]}),
        ("move_node", {"node": 1, "parent": 2}),
        ("move_items", {"items": [0], "node": 2}),
        ("leave_out_items", {"items": [0]}),
    ],
)
def test_an_edit_that_is_sent_twice_is_made_once(start, call, arguments):
    seen = latest(service := start(strategy=in_stages(LOW_FIRST)))["tree"]
    first, second = (edit(service, seen, call, **arguments)["tree"] for _ in range(2))
    assert first["version"] == second["version"] != seen["version"]
    assert len(service.call("history", {"owner": ""})["entries"]) == 1
