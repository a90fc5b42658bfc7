"""Several people, and programs, in one study. It has the shape of `test_screens`, which compiles once."""

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, VirtualParticipant, label_accuracy, node_f1
from hke_jax.screens.kind import key_of
from tests.models.concepts.test_screens import CLASSES, CONCEPTS, EXACT, features, members, together

RANDOM = VirtualParticipant(CONCEPTS, CLASSES, noise=1)
OTHERWISE = VirtualParticipant([[0, 1, 5], [2, 6], [3, 4, 7]], CLASSES)
COARSER = VirtualParticipant([0, 1, 2], np.array([0, 1, 0, 1, 0, 2, 2, 2])[CLASSES])


class Habit:
    def __init__(self, marked):
        self.marked = marked

    def answer_screens(self, screens, rng):
        return [self.marked for _ in screens]


def answer(study, people, rounds, source="simulated"):
    rng = np.random.default_rng(len(study.screen_answers()[0]))
    for _ in range(rounds):
        for name, screens in {name: study.ask_screens(10, name) for name in people}.items():
            study.tell_screens(screens, people[name].answer_screens(screens, rng), name, source=source)


def check(study, name, examples, others, marked, source="simulated"):
    screen = Screen("check", [*examples, *others], len(examples))
    odd = range(len(examples), len(screen.items)) if marked else []
    study.tell_screens([screen], [odd], name, source=source)


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, features(0.33)) as study:
        yield study


def test_careless_people_are_found_and_do_no_harm(study):
    answer(study, {"ann": EXACT, "bo": EXACT, "cy": RANDOM, "di": Habit([]), "ed": Habit([0])}, 8)
    found = study.reliabilities()
    assert min(found["ann"], found["bo"]) > 0.9 and max(found["cy"], found["di"], found["ed"]) < 0.25
    assert label_accuracy(study.tree(), CLASSES) > 97
    screens, _ = study.screen_answers()
    assert len({key_of(screen) for screen in screens}) == len(screens) == 400
    for name in ("bo", "cy", "di", "ed"):
        study.exclude(name)
    assert study.reliabilities() == pytest.approx(found, abs=0.2)


def test_someone_who_steadily_sees_things_otherwise_or_at_another_grain_is_reliable(study):
    answer(study, {"ann": EXACT, "bo": EXACT, "cy": EXACT, "di": OTHERWISE, "ed": COARSER}, 8)
    assert min(study.reliabilities().values()) > 0.7
    assert label_accuracy(study.tree(), CLASSES) > 97


def test_someone_who_answers_alone_at_random_is_unreliable(study):
    answer(study, {"ann": RANDOM}, 5)
    lapse_rate, settled = status = study.status("ann")
    assert status.reliability < 0.25 and lapse_rate > 0.5 and not settled
    assert np.isnan(study.status("nobody").reliability)


def test_an_excluded_person_leaves_no_trace_in_the_common_tree_and_keeps_their_answers(study):
    answer(study, {"ed": COARSER}, 12)
    check(study, "ann", members(7)[:3], members(7)[3:6], marked=False)
    assert together(study, members(0), members(2))
    study.exclude("ed")
    assert study.excluded() == ["ed"] and not together(study, members(0), members(2))
    assert len(study.screen_answers("ed")[0]) == 120 and study.status("ed").reliability > 0.7
    assert node_f1(study.tree("ed"), COARSER.tree) == 100
    study.include("ed")
    assert study.excluded() == [] and together(study, members(0), members(2))
    with pytest.raises(InputError, match="Nobody has answered under the name 'Ed'"):
        study.exclude("Ed")


def test_one_answer_of_a_person_outweighs_many_of_a_program(study):
    answer(study, {"program": EXACT}, 10, "model")
    item, own, other = members(0)[-1], members(0), members(1)
    for turn in range(6):
        check(study, "program", other[3 * turn :][:3], [item], marked=False, source="model")
        check(study, "program", own[3 * turn :][:3], [item], marked=True, source="model")
    assert together(study, [item], other)
    check(study, "ann", own[20:23], [item], marked=False)
    assert together(study, [item], own)


def test_a_person_parts_what_a_program_has_joined(study):
    answer(study, {"program": VirtualParticipant(list(range(1, 8)), CLASSES.clip(1))}, 15, "model")
    assert together(study, members(0), members(1))
    # Over six seeds it takes 6 to 12 rounds.
    answer(study, {"ann": EXACT}, 16)
    assert label_accuracy(study.tree(), CLASSES) > 95
