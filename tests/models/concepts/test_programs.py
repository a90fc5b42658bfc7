"""What a person's corrections say of a program's other labels. The study has the shape of `test_screens`."""

import numpy as np
import pytest

from hke_jax import Study, label_accuracy
from tests.models.concepts.test_screens import CLASSES, EXACT, features, members
from tests.models.concepts.test_sorts import answer, label, share_right

# It joins class 1 to class 0, and gives half of class 2 a name of its own.
SAID = np.where(CLASSES == 1, "0", CLASSES.astype("U9"))
SAID[members(2)[::2]] = "other"


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, features(0.2)) as study:
        for items in np.array_split(np.arange(len(SAID)), 8):
            label(study, {item: SAID[item] for item in items}, "program", "model")
        yield study


def test_a_few_corrections_part_what_it_joined_and_join_what_it_parted(study):
    assert study.labels() == [(each,) for each in SAID] and set(study.label_basis()) == {"model-labelled"}
    shown = [*members(0)[:2], *members(1)[:4], *members(2)[:8:2]]
    label(study, {item: str(CLASSES[item]) for item in shown}, "ann")
    assert share_right(study) > 0.98
    basis = np.array(study.label_basis())
    assert set(basis[members(1)[4:]]) == {"inferred"} and set(basis[members(3)]) == {"model-labelled"}


def test_one_correction_is_taken_for_a_slip(study):
    label(study, {(item := int(members(3)[0])): "4"}, "ann")
    assert [at for at, each in enumerate(study.labels()) if each != (SAID[at],)] == [item]


def test_the_person_is_sent_to_its_mistakes(study):
    before = label_accuracy(study.tree(), CLASSES)
    answer(study, EXACT, 2, "ann", ["sort"])
    assert before < 90 and label_accuracy(study.tree(), CLASSES) > 95
