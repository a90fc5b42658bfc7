"""The labels say what people said, on sorts and on checks, whatever the model infers."""

import dataclasses
import shutil

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study
from hke_jax.core.lapses import RATES
from hke_jax.models.strategy import Status
from hke_jax.storage.records import Reply
from tests.scripted import groups_of, in_stages, node_of, scripted, tree_of

SIZE = 48
MILK, CREAM, KIWIS, PEPPERS = (range(start, start + 12) for start in range(0, SIZE, 12))
DAIRY = range(24)
TREE = tree_of(SIZE, MILK, CREAM, KIWIS, PEPPERS)
MIXED = tree_of(SIZE, DAIRY, KIWIS, PEPPERS)
FEATURES = np.arange(SIZE, dtype=float)[:, None]


@pytest.fixture
def study(tmp_path):
    return Study.create(tmp_path / "study", FEATURES, strategy=in_stages(TREE))


def sort(study, labels, person=None, offers=None, source="person"):
    screen = Screen("sort", list(labels), offers=offers and [offers] * len(labels))
    study.tell_screens([screen], [list(labels.values())], person, source=source)


def check(study, examples, kept, marked=(), person=None):
    items = [*examples, *kept, *marked]
    positions = range(len(items) - len(marked), len(items))
    study.tell_screens([Screen("check", items, len(examples))], [list(positions)], person)


def labelled(study, *path):
    return [item for item, label in enumerate(study.labels()) if label == path]


def named(study, name):
    [node] = [node for node, each in study.node_names().items() if each == name]
    return node


def test_a_label_names_its_leaf_and_its_basis_says_how_it_was_given(study):
    sort(study, {0: "milk", 12: ("dairy", "cream")})
    sort(study, {1: "milk", 13: "milk", 14: None}, offers=[("milk",)])
    sort(study, {24: "kiwi"}, "a program", source="model")
    assert labelled(study, "kiwi") == list(KIWIS) and labelled(study, "milk") == [*MILK, 13]
    basis = study.label_basis()
    assert [basis[item] for item in (0, 1, 14, 24)] == ["stated", "checked", "inferred", "model-labelled"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sour cream", ("dairy", "Sour cream")),
        (("DAIRY", "sour_cream"), ("dairy", "Sour cream")),
        ("Dairy", ("dairy",)),
        (("dairy", "sourcream", "light"), ("dairy", "Sour cream", "light")),
        ("other", ("other",)),
        (("fruit", "sour cream"), ("fruit", "sour cream")),
    ],
)
def test_a_typed_label_finds_the_group_that_it_means(study, typed, meant):
    sort(study, {12: ("dairy", "Sour cream"), 0: ("dairy", "other"), 24: ("fruit", "other")})
    sort(study, {13: typed})
    assert (study.labels()[13], study.labels()[12]) == (meant, ("dairy", "Sour cream"))


def test_old_answers_and_old_offers_follow_a_rename_a_move_and_a_merge(study):
    sort(study, {0: "mlk", 12: "cream", 24: "dairy"})
    identity = study.tree().id[named(study, "mlk")]
    study.name_node(named(study, "mlk"), "milk")
    study.move_node(named(study, "milk"), named(study, "dairy"))
    study.merge_nodes([named(study, "milk"), named(study, "cream")])
    sort(study, {36: "mlk", 37: "cream"}, offers=[("mlk",), ("cream",)])
    sort(study, {38: "cream"})
    assert [study.labels()[item] for item in (0, 12, 36, 37, 38)] == [("dairy", "milk")] * 4 + [("cream",)]
    assert study.tree().id[named(study, "milk")] == identity
    evidence = study.model("").evidence
    assert evidence.stated.id[evidence.labelled.group[[0, 1, 3, 4]]].tolist() == [identity] * 4


def test_labels_given_under_a_name_that_is_taken_back_stay_with_their_group(study):
    sort(study, {0: "milk"})
    rename = study.name_node(named(study, "milk"), "oat drink")
    sort(study, {12: "oat drink"})
    study.take_back(rename)
    assert study.labels()[12] == ("milk",) and list(study.node_names().values()) == ["milk"]


def test_an_undone_sort_leaves_no_trace(study):
    sort(study, {0: "milk"}, "ann")
    before = study.labels(), study.label_basis(), study.node_names()
    sort(study, {0: "cream", 24: "kiwi"}, "ann")
    assert study.labels() != before[0]
    study.ledger.undo("ann", study.log.last_answer("ann"))
    assert (study.labels(), study.label_basis(), study.node_names()) == before


def test_the_later_of_a_sort_and_an_edit_holds_but_a_program_outranks_nobody(study):
    sort(study, {0: "milk", 1: "milk", 12: "cream"})
    move = study.move_items([0, 2], named(study, "cream"))
    study.set_labels({3: "cream"})
    sort(study, {2: "milk", 3: "milk"})
    sort(study, {0: "kiwi", 1: "kiwi"}, source="model")
    assert [each[0] for each in study.labels()[:4]] == ["cream", "milk", "milk", "milk"]
    study.take_back(move)
    assert study.labels()[0] == ("milk",)


def test_peoples_last_labels_are_weighed_by_their_reliability(tmp_path):
    careful, careless = -1000 * np.asarray(RATES), -1000 * (1 - np.asarray(RATES))
    status = Status(lapse_fits=np.array([careful, careless, careless]))
    strategy = in_stages(TREE)._replace(status=lambda state, evidence: status)
    study = Study.create(tmp_path, FEATURES, strategy=strategy)
    sort(study, {0: "cream"}, "ann"), sort(study, {0: "milk"}, "ann")
    sort(study, {0: "kiwi"}, "bob"), sort(study, {0: "kiwi"}, "cy")
    assert (study.labels()[0], study.labels("bob")[0]) == (("milk",), ("kiwi",))
    study.exclude("ann")
    assert study.labels()[0] == ("kiwi",) and list(study.node_names().values()) == ["kiwi"]


def test_a_label_that_the_model_takes_for_a_slip_holds_with_little_confidence(tmp_path):
    def tree(evidence):
        ids = np.r_[evidence.stated.id, [-1] * 4][:5]
        return dataclasses.replace(TREE, id=ids, confidence=np.full(SIZE, 0.9))

    study = Study.create(tmp_path, FEATURES, strategy=scripted(tree)._replace(reads_stated=True))
    sort(study, {0: "milk", 12: "cream", 24: "milk"})
    assert labelled(study, "milk") == [*MILK, 24] and study.tree().is_leaf[named(study, "milk")]
    assert study.tree().confidence[[0, 1, 24]] == pytest.approx([0.9, 0.9, 0.1])


def test_a_strategy_that_reads_no_labels_gets_them_as_triplets(study):
    sort(study, {0: "milk", 1: "milk", 12: "cream"})
    assert {tuple(row) for row in study.model("").evidence.answers.triplets} == {(0, 1, 12), (1, 0, 12)}


@pytest.mark.parametrize("examples", [[11, 12], [0, 1]], ids=["seen", "inferred"])
def test_what_a_check_accepts_carries_the_name_and_what_it_marks_does_not(tmp_path, examples):
    study = Study.create(tmp_path, FEATURES, strategy=in_stages(MIXED))
    study.name_node(node_of(study.tree(), DAIRY), "milk")
    check(study, examples, kept=[2, 24], marked=[13, 23])
    assert labelled(study, "milk") == [item for item in range(25) if item not in (13, 23)]
    check(study, examples, kept=[23], marked=[24])
    assert labelled(study, "milk") == [item for item in DAIRY if item != 13]


def test_a_check_that_showed_a_name_holds_wherever_the_model_then_puts_its_examples(tmp_path):
    study = Study.create(tmp_path, FEATURES, strategy=in_stages(MIXED, tree_of(SIZE, range(4, 24))))
    study.name_node(node_of(study.tree(), DAIRY), "milk")
    study.ledger.record("", [Reply(Screen("check", (0, 1, 2, 20), 2), [3], heading=["milk"])])
    study.tell([0, 1, 40], 2)
    assert labelled(study, "milk") == [item for item in DAIRY if item not in (3, 20)]


def test_marks_beside_one_concept_put_nothing_out_of_a_group_of_several(tmp_path):
    study = Study.create(tmp_path, FEATURES, strategy=in_stages(tree_of(SIZE, DAIRY, MILK, CREAM)))
    study.name_node(node_of(study.tree(), DAIRY), "dairy")
    check(study, [5, 6], kept=[0], marked=[17, 23])
    assert labelled(study, "dairy") == list(DAIRY)


def test_inferred_members_have_no_vote(tmp_path):
    impure, pure = tree_of(SIZE, range(15), range(15, 24)), tree_of(SIZE, DAIRY, MILK, CREAM, range(6))
    study = Study.create(tmp_path, FEATURES, strategy=in_stages(impure, pure))
    study.name_node(node_of(study.tree(), range(15)), "milk")
    study.tell([12, 20, 0], 2)
    assert np.flatnonzero(study.model("").evidence.stated.seen_in > 0).tolist() == list(range(3, 11))
    for items, name in ((CREAM, "cream"), (range(6), "skimmed"), (DAIRY, "dairy")):
        study.name_node(node_of(study.tree(), items), name)
        study.tell([12, 20, 0], 2)
    assert labelled(study, "dairy", "cream") == list(CREAM)


def test_a_merge_that_was_learned_and_taken_back_is_forgotten(tmp_path):
    """This model never parts what it has once joined."""
    joined = tree_of(SIZE, MILK, CREAM, range(24, 48))
    strategy = in_stages(TREE)._replace(
        update=lambda key, state, evidence: state + evidence.stated.is_undivided.any(),
        tree=lambda state, evidence: joined if state.any() else TREE,
        reads_stated=True,
    )
    study = Study.create(tmp_path, FEATURES, strategy=strategy)
    study.name_node(node_of(study.tree(), PEPPERS), "pepper")
    merge = study.merge_nodes([named(study, "pepper"), node_of(study.tree(), KIWIS)])
    study.ledger.record("", [Reply(Screen("check", (29, 30, 24), 2), [], heading=["pepper"])])
    study.ask(1)
    study.take_back(merge)
    assert labelled(study, "pepper") == list(PEPPERS)


@pytest.mark.parametrize("is_split", [True, False])
def test_taking_back_a_split_or_a_merge_takes_back_the_name_of_its_result(study, is_split):
    edit = study.split_node(1, [10, 11]) if is_split else study.merge_nodes([1, 2])
    name = study.name_node(study.tree().node_of_item[11], "result")
    study.name_node(node_of(study.tree(), KIWIS), "kiwi")
    assert study.editor().dependents([edit]) == [name]
    study.take_back(edit)
    assert groups_of(study.tree()) == groups_of(TREE) and list(study.node_names().values()) == ["kiwi"]


def test_two_handles_never_give_one_identity_to_two_groups(tmp_path):
    page = Study.create(tmp_path, FEATURES, strategy=in_stages(TREE))
    script, seen = Study.open(tmp_path, strategy=in_stages(TREE)), page.curated()
    script.set_labels({0: "milk"})
    page.editor().name(seen, 1, "the first node")
    page.editor().name(seen, node_of(seen.tree, KIWIS), "kiwi")
    Study.open(tmp_path, strategy=in_stages(TREE)).set_labels({36: "pepper"})
    assert [script.labels()[item] for item in (0, 24, 36)] == [("milk",), ("kiwi",), ("pepper",)]


def test_an_edit_of_a_group_that_has_changed_since_it_was_seen_is_refused(study):
    study.name_node(node_of(study.tree(), PEPPERS), "pepper")
    seen = study.curated()
    study.merge_nodes([named(study, "pepper"), node_of(study.tree(), KIWIS)])
    with pytest.raises(InputError, match="an unnamed group is now “pepper”"):
        study.editor().name(seen, node_of(seen.tree, KIWIS), "kiwi")
    assert labelled(study, "pepper") == [*KIWIS, *PEPPERS]


@pytest.mark.parametrize("way", ["reopened", "snapshot", "reopened after a read"])
def test_the_labels_last_shown_are_kept_without_learning_until_the_next_answer(tmp_path, way):
    updates = []

    def update(key, state, evidence):
        updates.append(1)
        return np.full(1, len(updates))

    def tree(state, evidence):
        edge = 10 + int(state[0])
        return dataclasses.replace(tree_of(SIZE, range(edge), KIWIS), confidence=np.full(SIZE, edge / 17))

    strategy, folder = in_stages(TREE)._replace(update=update, tree=tree), tmp_path / "study"
    study = Study.create(folder, FEATURES, strategy=strategy)
    sort(study, {0: "milk", 47: "milk"})
    if way == "reopened after a read":
        study.close()
        study = Study.open(folder, strategy=strategy)
    shown = study.labels(), study.label_basis(), study.tree().confidence.tolist(), study.tree().id.tolist()
    study.snapshot(tmp_path / "copy") if way == "snapshot" else study.close()
    if way == "reopened":
        shutil.rmtree(folder / "checkpoints")
    again = Study.open(tmp_path / "copy" if way == "snapshot" else folder, strategy=strategy)
    assert (
        again.labels(),
        again.label_basis(),
        again.tree().confidence.tolist(),
        again.tree().id.tolist(),
    ) == shown
    assert len(updates) == 1 and not np.isnan(shown[2]).any()
    again.name_node(node_of(again.tree(), KIWIS), "kiwi")
    assert labelled(again, "milk") == [*range(11), 47] and labelled(again, "kiwi") == list(KIWIS)
    sort(again, {1: "milk"})
    assert len(labelled(again, "milk")) > 12


def test_a_group_that_sorts_have_used_outlasts_the_known_labels_that_made_it(study):
    known = study.set_labels({0: "mlk"})
    sort(study, {12: "mlk"})
    study.name_node(named(study, "mlk"), "milk")
    study.take_back(known)
    assert study.labels()[12] == ("milk",) and list(study.node_names().values()) == ["milk"]


def test_a_name_outlasts_a_split_that_takes_all_the_items_that_it_rested_on(study):
    study.editor().name(study.curated(), node_of(study.tree(), MILK), "milk", [9, 10])
    study.split_node(named(study, "milk"), [11], "cream")
    before = study.labels()
    study.tell([0, 1, 40], 2)
    assert study.labels() == before and (before[0], before[10]) == (("milk",), ("cream",))


@pytest.mark.parametrize("order", [("milk", "cream"), ("cream", "milk")])
def test_a_mark_outweighs_being_among_the_items_that_showed_a_merged_group(study, order):
    sort(study, {0: "milk", 12: "cream"})
    check(study, [0], kept=[], marked=[17])
    study.merge_nodes([named(study, name) for name in order])
    assert labelled(study, order[0]) == [item for item in DAIRY if item != 17]
