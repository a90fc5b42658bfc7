"""Going on from what was played before gives just what playing from nothing does."""

import contextlib
import dataclasses
import json

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, Tree
from hke_jax.storage.records import Reply
from hke_jax.study.curation.laying import over_model
from hke_jax.study.curation.playing import Player
from hke_jax.study.curation.stated_groups import StatedGroups
from hke_jax.study.curation.tree_statements import SortedStatements
from tests.scripted import scripted
from tests.trees import random_tree

SIZE = 30
NAMES = ("ant", "Ant", "bee", "cow", "dog")


def drifting(evidence):
    own = random_tree([evidence.screens.size, evidence.labelled.size], 8, SIZE)
    return Tree.of(own.parent, own.node_of_item, confidence=0.8)


STRATEGY = scripted(drifting)._replace(reads_stated=True)


def do_something(study, rng):
    person, owner = (str(rng.choice(each)) for each in (["ann", "bob", "cy"], ["", "", "", "ann"]))
    items, tree = rng.choice(SIZE, 4, replace=False).tolist(), study.tree(owner)
    node, other = rng.integers(len(tree.parent), size=2).tolist()
    labels = [tuple(rng.choice(NAMES, rng.integers(1, 3)).tolist()) for _ in items]
    name, numbers = labels[0][0], [each.id for each in study.statements(owner)] or [0]
    earlier = numbers[-min(rng.geometric(0.3), len(numbers))]
    sort, check = Screen("sort", items, offers=[[each] for each in labels[::-1]]), Screen("check", items, 2)
    deeds = [
        *[lambda: study.tell_screens([sort], [labels], person)] * 3,
        lambda: study.tell_screens([sort], [labels], "program", source="model"),
        lambda: study.ledger.record(person, [Reply(check, [3], heading=labels[0])]),
        lambda: study.tell_screens([check], [[2]], person),
        *[lambda: study.name_node(node, name, owner)] * 2,
        lambda: study.name_node(node, "", owner),
        lambda: study.move_items(items[:2], node, owner),
        lambda: study.move_node(node, other, owner),
        lambda: study.new_group(items[: node % 3], name, node, owner),
        lambda: study.split_node(node, tree.items_under(node)[:1], name, owner),
        lambda: study.merge_nodes([node, other], owner),
        lambda: study.editor().delete(study.curated(owner), int(tree.sizes.argmin())),
        lambda: study.set_labels(dict(zip(items, labels, strict=True)), owner),
        *[lambda: study.take_back(earlier)] * 3,
        lambda: study.reaffirm(earlier),
        lambda: study.leave_out(items[0]),
        lambda: study.bring_back(study.left_out()),
        lambda: study.ask(1, owner),
        lambda: (study.include if study.excluded() else study.exclude)("bob"),
        lambda: study.rename_person(person, f"{person} {node}"),
        lambda: study.merge_people("cy", "ann") if node % 2 else study.separate_person("cy"),
    ]
    with contextlib.suppress(InputError):
        deeds[rng.integers(len(deeds))]()


def content(stated):
    arrays = {name: each.tolist() for name, each in vars(stated).items() if isinstance(each, np.ndarray)}
    groups = stated.groups
    meant = [groups.find((name,), was_offered) for name in NAMES for was_offered in (False, True)]
    return arrays, [*groups.items()], groups.retired, groups.labels(), meant, stated.refused, stated.meant


@pytest.mark.parametrize("seed", range(2))
def test_any_history_by_two_writers_adds_up_as_from_nothing(tmp_path, seed):
    rng = np.random.default_rng(seed)
    with (
        Study.create(tmp_path, np.arange(SIZE, dtype=float)[:, None], strategy=STRATEGY) as study,
        Study.open(tmp_path, strategy=STRATEGY) as other,
    ):
        for turn in range(60):
            do_something(other if rng.random() < 0.3 else study, rng)
            kept, weights = study.curation.record(""), {"ann": 0.1 + turn // 10 % 2}
            rows = SortedStatements().updated(study.curation.statements.all()).of("")
            assert vars(rows) == vars(kept.statements)
            fresh = [dataclasses.replace(kept, player=Player()) for _ in range(2)]
            assert content(kept.played()) == content(fresh[0].played())
            model, left_out = study.model(""), study.curation.left_out()
            one, two = (
                over_model("", each, left_out, model, lambda model, weights=weights: weights)
                for each in (kept, fresh[1])
            )
            assert content(one.stated) == content(two.stated)
            assert one.reliability == two.reliability


def test_each_further_edit_is_played_a_few_times_however_many_came_before(tmp_path, monkeypatch):
    applied, apply = [], StatedGroups.apply
    monkeypatch.setattr(StatedGroups, "apply", lambda self, row: (applied.append(row.id), apply(self, row)))
    with Study.create(tmp_path, np.arange(SIZE, dtype=float)[:, None], strategy=STRATEGY) as study:
        for item in range(SIZE):
            study.move_item(item, 1)
            study.take_back(study.name_node(1, "slip"))
            study.tree()
    assert np.bincount(applied).max() == 2


def test_known_labels_in_a_row_are_each_parsed_once(tmp_path, monkeypatch):
    parsed, loads = [], json.loads
    with Study.create(tmp_path, SIZE, strategy=STRATEGY) as study:
        monkeypatch.setattr(json, "loads", lambda text: (parsed.append(text), loads(text))[1])
        for item in range(SIZE):
            study.set_labels({item: NAMES[0]})
        assert sum('"homes"' in text for text in parsed) == SIZE - 1
