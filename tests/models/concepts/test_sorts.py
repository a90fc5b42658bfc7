"""The default strategy on sorts. The studies have the shape of `test_screens`, which compiles once."""

import numpy as np
import pytest

from hke_jax import Screen, Study, VirtualParticipant, label_accuracy
from hke_jax.models.concepts.asking.sorts import by_heading
from tests.models.concepts.test_screens import CLASSES, CONCEPTS, EXACT, features, members

KINDS = ("triplet", "check", "sort")


def answer(study, participant, rounds, name="", kinds=KINDS):
    for _ in range(rounds):
        screens, rng = (
            study.ask_screens(2, name, kinds),
            np.random.default_rng(len(study.screen_answers()[0])),
        )
        study.tell_screens(screens, participant.answer_screens(screens, rng), name, source="simulated")


def label(study, labels, name="", source="simulated", offers=None):
    study.tell_screens(
        [Screen("sort", list(labels), offers=offers)], [list(labels.values())], name, source=source
    )


def share_right(study):
    return np.mean([given == (str(number),) for given, number in zip(study.labels(), CLASSES, strict=True)])


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, features(0.33)) as study:
        yield study


def test_checks_come_first_and_sorts_finish_with_a_true_estimate(study):
    assert np.isnan(study.status().accuracy) and "sort" not in {
        s.kind for s in study.ask_screens(1, kinds=KINDS)
    }
    answer(study, EXACT, 8)
    early = study.status()
    answer(study, EXACT, 14)
    status = study.status()
    assert share_right(study) > 0.98 and abs(status.accuracy - label_accuracy(study.tree(), CLASSES)) < 3
    assert status.gain < early.gain and status.gain <= 100 - status.accuracy + 1e-6


def test_one_label_names_a_leaf_and_is_then_offered_first(study):
    sure = {
        int(items[np.argmax(study.tree().confidence[items])]): str(n)
        for n in range(8)
        for items in [members(n)]
    }
    label(study, sure)
    assert share_right(study) > 0.75
    labels = study.labels()
    for screen in study.ask_screens(2, kinds=["sort"]):
        assert (
            np.mean(
                [
                    offered[0] == labels[item]
                    for item, offered in zip(screen.items, screen.offers, strict=True)
                ]
            )
            > 0.8
        )


@pytest.mark.parametrize("slip", [{"misread": 0.1}, {"overlook": 0.3}], ids=["misread", "overlook"])
def test_suspected_slips_are_asked_again(study, slip):
    answer(study, VirtualParticipant(CONCEPTS, CLASSES, features=features(0.33), **slip), 20, kinds=["sort"])
    assert share_right(study) > 0.96


def test_an_offer_left_standing_counts_for_less_than_a_label_that_was_picked(tmp_path):
    found = []
    for first in "01":
        with Study.create(tmp_path / first, features(0.33)) as study:
            label(study, {item: str(CLASSES[item]) for item in range(40)})
            item = int(members(0)[5:][np.argmax(study.tree().confidence[members(0)[5:]])])
            label(study, {item: "1"}, offers=[[first]])
            found.append(study.model("").tree.confidence[item])
    assert found[1] < found[0] < 1


def test_careless_sorters_are_found_and_a_program_gives_way(study):
    label(study, {item: str(CLASSES[item]) for item in range(48)}, "ann")
    rng, names = np.random.default_rng(0), [str(number) for number in range(8)]
    label(study, {item: rng.choice(names) for item in range(30, 78)}, "bo")
    for _ in range(3):
        screens = study.ask_screens(2, "cy", ["sort"])
        study.tell_screens(
            screens, [[o[0] if o else None for o in s.offers] for s in screens], "cy", source="simulated"
        )
    for _ in range(4):
        label(study, {0: "1"}, "program", "model")
    found, own = study.reliabilities(), study.model("").tree
    assert found["ann"] > 0.8 and max(found["bo"], found["cy"]) < 0.25
    own = own.without(own.suggested).node_of_item
    assert own[0] == own[8] != own[1]


def test_a_coin_on_the_items_of_checks_is_no_reliability_and_counts_in_the_common_rate(study):
    rng = np.random.default_rng(0)
    for _ in range(6):
        for name in ("ann", "bo", "coin"):
            screens = study.ask_screens(5, name, ["check"])
            odd = [[at for at in range(s.examples, len(s.items)) if rng.random() < 0.5] for s in screens]
            study.tell_screens(
                screens,
                odd if name == "coin" else EXACT.answer_screens(screens, rng),
                name,
                source="simulated",
            )
    assert study.reliabilities()["coin"] < 0.2 and 0.25 < study.model("").status.lapse_rate < 0.42


def test_examples_that_are_not_a_group_are_doubted_and_not_shown_again(study):
    [screen] = study.ask_screens(1, kinds=["check"])
    examples, before = list(screen.items[: screen.examples]), study.tree().confidence
    study.tell_screens([Screen("check", examples, len(examples))], [range(len(examples))])
    assert study.tree().confidence[examples].prod() < before[examples].prod() - 0.1
    assert not {item for s in study.ask_screens(8, kinds=["check"]) for item in s.items[: s.examples]} & {
        *examples
    }


def test_a_taxonomy_s_names_are_offered_before_any_item_has_them(study):
    study.set_labels({}, taxonomy=[("a",), ("b",), ("c",)])
    [screen] = study.ask_screens(1, kinds=["sort"])
    assert {*screen.offers[0]} == {("a",), ("b",), ("c",)}


def test_a_batch_s_items_under_one_heading_share_a_sort():
    offers = [[("cat",), ("dog",)], [("dog",)], [("dog",), ("cat",)], [("cat",)], []]
    check = Screen("check", [7, 8], 1)
    first, between, last = by_heading(
        [Screen("sort", [0, 1], offers=offers[:2]), check, Screen("sort", [2, 3, 4], offers=offers[2:])]
    )
    assert between == check
    assert first == Screen("sort", [0, 3], offers=[offers[0], offers[3]])
    assert last == Screen("sort", [1, 2, 4], offers=[offers[1], offers[2], offers[4]])
