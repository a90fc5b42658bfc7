"""Renaming people, merging them, and taking a merge back."""

import contextlib

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study
from hke_jax.storage import renaming
from hke_jax.storage.database import Database
from hke_jax.storage.names import Names, lookalikes
from hke_jax.study.people.comparison import people
from tests.scripted import node_of, scripted, tree_of
from tests.studies import put

LOW, MIDDLE, HIGH = range(4), range(4, 8), range(8, 12)
STRATEGY = scripted(lambda evidence: tree_of(12, LOW, MIDDLE, HIGH))
TABLES = ("answers", "screens")


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path / "study", 12, strategy=STRATEGY) as study:
        for number, person in enumerate(["ann", "bob", "cy"] * 2):
            put(study, person, [number, 10, 11], [0])
            study.tell_screens([Screen("triplet", (number, 8, 9))], [[]], person)
        yield study


def record(study):
    return {table: study.database.query(f"SELECT * FROM {table}") for table in TABLES}


def counts(study):
    return {person: study.log.transcript(person).size for person in people(study)}


def name(study, items, text, person):
    return study.name_node(node_of(study.tree(person), items), text, person)


def test_a_rename_takes_answers_tree_statements_exclusion_and_model_along(study):
    name(study, MIDDLE, "middle", "ann"), study.leave_out(11, author="ann"), study.exclude("ann")
    for _ in range(3):
        study.tell(study.ask(1, "ann"), [0], "ann")

    def of(person):
        read = study.answers(person), study.tree(person).id, study.model(person).state
        return [each.tolist() for each in read], study.labels(person), study.screen_answers(person)

    before, common = of("ann"), study.model("").state
    study.rename_person("ann", "  Ann   Lee ")
    assert of("Ann Lee") == before and study.model("").state == common
    assert (people(study), study.excluded()) == (["Ann Lee", "bob", "cy"], ["Ann Lee"])
    assert {each.author for each in study.statements("Ann Lee")} == {"Ann Lee"}


def test_a_former_name_leads_to_its_person_until_it_is_given_to_another(study):
    anns, bobs = study.answers("ann").tolist(), study.answers("bob").tolist()
    name(study, LOW, "low", "ann")
    study.rename_person("ann", "spare")
    study.tell([[0, 1, 2]], [2], "ann")
    assert study.answers("spare").tolist() == study.answers("ann").tolist() == [*anns, [0, 1, 2]]
    study.rename_person("bob", "ann"), study.rename_person("spare", "bob")
    assert (study.answers("ann").tolist(), study.labels("ann")[0], study.labels("bob")[0]) == (
        bobs,
        (),
        ("low",),
    )
    assert Names(study.database).current("spare") == "bob"


def test_a_change_by_another_process_reaches_what_is_cached(study):
    name(study, LOW, "low", "ann")
    assert counts(study) == {"ann": 4, "bob": 4, "cy": 4} and study.labels("bob")[0] == ()
    with contextlib.closing(Database.open(study.workdir)) as other:
        renaming.merge(other, "ann", "bob")
    assert counts(study) == {"bob": 8, "cy": 4} and study.labels("bob")[0] == ("low",)
    assert study.model("bob").transcript.size == 8


def test_the_groups_of_merged_trees_stay_distinct(study):
    """Both trees have given the same identities to their groups."""
    study.set_labels({0: ("small", "zero")}, "ann"), study.set_labels({11: ("large", "eleven")}, "bob")
    study.new_group([5, 6], "five and six", participant="ann")
    labels = {person: study.labels(person) for person in ("ann", "bob")}
    study.merge_people("ann", "bob")
    merged = study.labels("bob")
    assert [merged[item] for item in (0, 5, 11)] == [
        ("small", "zero"),
        ("five and six",),
        ("large", "eleven"),
    ]
    assert len(np.unique(study.tree("bob").id)) == len(study.tree("bob").id)
    study.separate_person("ann")
    assert {person: study.labels(person) for person in labels} == labels


@pytest.mark.parametrize("order", [("ann", "bob"), ("bob", "ann")])
def test_merges_are_taken_back_in_any_order(study, order):
    before = record(study)
    study.merge_people("ann", "bob"), study.merge_people("bob", "cy")
    assert counts(study) == {"cy": 12}
    for person in order:
        study.separate_person(person)
    assert record(study) == before and not Names(study.database).former()


def test_what_was_taken_back_during_a_merge_stays_so(study):
    statement = name(study, LOW, "low", "ann")
    study.merge_people("ann", "bob")
    for kind in ("odd_one_out", "check", "triplet"):
        for reply in list(study.ledger.replies("bob", [kind]))[:1]:
            study.ledger.undo("bob", reply)
    study.take_back(statement)
    study.tell([[0, 1, 2]], [2], "bob")
    study.separate_person("ann")
    assert counts(study) == {"ann": 2, "bob": 5, "cy": 4}
    assert [each.stands for each in study.statements("ann")] == [False] and not study.statements("bob")


@pytest.mark.parametrize("excluded", [["ann"], ["bob"], ["ann", "bob"]])
def test_a_merged_person_is_excluded_if_either_was(study, excluded):
    list(map(study.exclude, excluded))
    study.merge_people("ann", "bob")
    assert (study.excluded(), study.model("").transcript.size) == (["bob"], 4)
    study.separate_person("ann")
    assert study.excluded() == excluded


def test_a_merge_can_be_taken_back_after_its_name_was_used_again(study):
    before = counts(study)
    (
        study.exclude("bob"),
        study.exclude("ann"),
        study.merge_people("ann", "bob"),
        study.rename_person("bob", "ann"),
    )
    assert study.excluded() == ["ann"]
    with pytest.raises(InputError, match="rename them first"):
        study.separate_person("ann")
    study.rename_person("ann", "bob"), study.separate_person("ann")
    assert counts(study) == before and Names(study.database).current("ann") == "ann"


@pytest.mark.parametrize(
    ("method", "names", "words"),
    [
        ("rename_person", ("ann", "bob"), "merge the two"),
        ("rename_person", ("ann", " "), "give one"),
        ("rename_person", ("Ann", "dee"), "Nobody is called 'Ann'"),
        ("rename_person", ("", "dee"), "Nobody is called"),
        ("merge_people", ("ann", "dee"), "Nobody is called 'dee'"),
        ("merge_people", ("ann", "ann"), "name two people"),
        ("separate_person", ("ann",), "is merged into another"),
    ],
)
def test_a_mistake_changes_nothing(study, method, names, words):
    before = study.database.changes()
    with pytest.raises(InputError, match=words):
        getattr(study, method)(*names)
    assert study.database.changes() == before


def test_a_merge_that_fails_midway_changes_nothing(study, monkeypatch):
    before = record(study)
    monkeypatch.setattr(renaming, "_record", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        study.merge_people("ann", "bob")
    assert record(study) == before and counts(study)["ann"] == 4


def test_a_snapshot_from_before_a_merge_is_replaced(study, tmp_path):
    name(study, LOW, "low", "cy"), study.snapshot(tmp_path / "drive")
    study.merge_people("cy", "ann"), study.snapshot(tmp_path / "drive")
    with Study.open(tmp_path / "drive", strategy=STRATEGY) as copy:
        copy.separate_person("cy")
        assert counts(copy) == {"ann": 4, "bob": 4, "cy": 4}


def test_lookalikes_differ_only_in_case_or_spacing():
    others = ["Ann Lee", "ANNLEE", "ann\u00a0lee", "Anne Lee", "ann lee", "Änn Lee"]
    assert lookalikes("ann lee", others) == others[:3]
