import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, VirtualParticipant
from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import seconds_of
from hke_jax.storage.records import Reply
from hke_jax.study.scheduler.pace import own_clock
from tests.scripted import in_stages, tree_of

CATS, DOGS, VANS = ("pets", "big cats"), ("pets", "dogs"), ("vans",)
SORT = Screen("sort", [0, 1, 2, 3], offers=[[CATS, DOGS], [CATS, "vans", DOGS], [DOGS, CATS], []])
CLASSES = ["big_cats", "dogs", "light_vans", "dogs"]


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, 60, strategy=in_stages(tree_of(60, range(30), range(30, 60)))) as study:
        yield study


def test_a_sort_is_stored_as_told_and_reaches_the_strategy(study):
    study.tell_screens([SORT, Screen("sort", [9])], [[CATS, list(DOGS), " vans ", None], ["vans"]], "ann")
    assert Study.open(study.workdir).screen_answers() == (
        [SORT, Screen("sort", [9], offers=[[]])],
        [[CATS, DOGS, VANS, None], [VANS]],
    )
    evidence = study.model("").evidence
    labels = [*evidence.stated.labels, None]
    assert evidence.labelled.item.tolist() == [0, 1, 2, 3, 9]
    assert [labels[group] for group in evidence.labelled.group] == [CATS, DOGS, VANS, None, VANS]
    assert [labels[group] for group in evidence.labelled.first_offer] == [CATS, CATS, DOGS, None, None]


def test_sorts_come_only_when_asked_for_and_offer_the_nearest_labels(study):
    study.set_labels({0: "low", 59: "high"})
    study.name_node(study.tree().node_of_item[1], "lower")
    assert {each.kind for each in study.ask_screens(20)} == {"triplet"}
    [sort] = study.ask_screens(1, kinds="sort")
    labels = study.labels()
    assert all(
        offered[0] == labels[item]
        for item, offered in zip(sort.items, sort.offers, strict=True)
        if labels[item]
    )
    assert any(sort.offers)


def test_an_item_that_the_only_person_was_unsure_of_is_not_asked_about_again(study):
    study.tell_screens([Screen("sort", range(48))], [[None] * 48])
    assert min(min(each.items) for each in study.ask_screens(30, kinds=("triplet", "sort"))) == 48


@pytest.mark.parametrize(
    ("screen", "answer", "cause"),
    [
        (Screen("sort", []), [], "Screen 1 shows 0 items"),
        (Screen("sort", range(49)), [None] * 49, "Screen 1 shows 49 items; a sort shows 1 to 48"),
        (Screen("sort", [0, 1], 1), ["a", "b"], "Screen 1 has 1 examples"),
        (Screen("sort", [0, 1], offers=[["a"]]), ["a", "b"], "as many lists of offers"),
        (Screen("sort", [0], offers=["a"]), ["a"], "bad offers for item 0"),
        (Screen("sort", [0], offers=[list("abcdef")]), ["a"], "up to 5 labels"),
        (Screen("sort", [7], offers=[[""]]), ["a"], "bad offer for item 7"),
        (Screen("check", [0, 1], 1, offers=[["a"], []]), [], "Screen 1 has offers"),
        (SORT, ["a"] * 3, "screen 1 has 3 labels.* 4 items"),
        (SORT, "abcd", "screen 1 is no list"),
        (SORT, None, "screen 1 is no list"),
        (SORT, {"a", "b", "c", "d"}, "screen 1 is no list"),
        (SORT, [0, 1, 2, 3], "bad label for item 0"),
        (SORT, ["a", " ", "a", "a"], "bad label for item 1.* none of them empty"),
        (SORT, ["a", (), "a", "a"], "bad label for item 1"),
        (SORT, ["a", {"b", "c"}, "a", "a"], "bad label for item 1"),
        (SORT, ["a", "a", "x" * 201, "a"], "item 2.* at most 200 characters"),
        (SORT, ["a", "a", "a", ["x"] * 51], "item 3.* at most 50 names"),
    ],
)
def test_a_bad_sort_or_answer_is_named_and_nothing_is_stored(study, screen, answer, cause):
    with pytest.raises(InputError, match=cause):
        study.tell_screens([SORT, screen], [[None] * 4, answer])
    assert study.screen_answers() == ([], [])


def test_the_virtual_participant_takes_the_offer_of_its_class_or_types_one_name():
    rng = np.random.default_rng(0)
    exact = VirtualParticipant({"pets": ["big_cats", "dogs"], "road": ["light_vans"]}, CLASSES)
    assert exact.answer_screens([SORT], rng) == [[CATS, DOGS, ("light vans",), ("dogs",)]]
    careless = VirtualParticipant(sorted(set(CLASSES)), CLASSES, overlook=0.1)
    labels = np.array([[each[-1] for each in row] for row in careless.answer_screens([SORT] * 2000, rng)])
    assert np.mean(labels != ["big cats", "dogs", "light vans", "dogs"], axis=0) == pytest.approx(
        [0, 0.1, 0.1, 0], abs=0.02
    )


def test_a_sort_costs_its_items_its_headings_and_what_is_moved():
    clock = Clock.of_texts(["word", "two words", "six words take one and half", "a b c d e f g h"])
    least = (1 + 1 + 1.5 + 2) + 2 * 0.5
    assert seconds_of(SORT, clock) == least
    picked, typed, typed_unoffered = 2 * 0.5 + 0.5, 0.5 + 8, 8
    assert seconds_of(SORT, clock, [CATS, DOGS, VANS, VANS]) == least + picked + typed + typed_unoffered


def test_a_persons_pace_is_found_for_each_act_and_a_break_decides_nothing():
    assumed, rng = Clock.of_pictures(4), np.random.default_rng(0)
    true = assumed._replace(reading=assumed.reading / 2, typing=20.0)
    answers = [[CATS, CATS, DOGS, None], [CATS, DOGS, VANS, VANS]] * 20
    replies = [Reply(SORT, each, seconds_of(SORT, true, each) * rng.lognormal(0, 0.1)) for each in answers]
    replies += [Reply(Screen("triplet", [0, 1, 2]), [], seconds) for seconds in [1.5] * 20 + [3600]]
    found = own_clock(assumed, replies)
    assert (found.reading[0], found.typing) == pytest.approx((0.5, 20), rel=0.15)
    assert own_clock(assumed, replies[40:60]).typing < 6  # Someone quick at one act is taken to be so at all.
