"""People who do not look: what the study makes of them, whatever its strategy."""

import numpy as np
import pytest

from hke_jax import Screen, Study
from hke_jax.storage.records import Question, Reply
from hke_jax.study.people import comparison as people
from hke_jax.study.people.reliability import tree_score
from tests.scripted import scripted, tree_of

CLASSES = np.arange(120) // 20
GROUPS = [np.flatnonzero(np.equal(CLASSES, each)) for each in range(6)]
TRUE = tree_of(120, *GROUPS)
MERGED = tree_of(120, range(40), *GROUPS[2:])
MIXED = tree_of(120, *(range(first, 120, 6) for first in range(6)))


def checks(rng, count=80):
    """Three examples, six more of their class, and two of the next."""
    for group in rng.integers(6, size=count):
        own, other = (rng.permutation(GROUPS[each % 6]) for each in (group, group + 1))
        yield Screen("check", [*own[:9], *other[:2]], 3)


def sorts(rng):
    """One item in ten stands under a wrong label."""
    for items in rng.permutation(120).reshape(-1, 12):
        first = CLASSES[items] + (rng.random(12) < 0.1)
        yield Screen(
            "sort", items, offers=[[str((each + step) % 6) for step in (0, -1, 1, 2, 3)] for each in first]
        )


def marking(share):
    return lambda screen, rng: (3 + np.flatnonzero(rng.random(8) < share)).tolist()


def exact(screen, rng, classes=CLASSES):
    own = classes[list(screen.items)]
    return list(map(str, own)) if screen.kind == "sort" else np.flatnonzero(own != own[0]).tolist()


def picking(screen, rng):
    return [offered[rng.integers(5)] for offered in screen.offers]


def study_of(folder, make_screens, seed=0, **minds):
    study, rng = (
        Study.create(folder, 120, strategy=scripted(lambda evidence: TRUE)),
        np.random.default_rng(seed),
    )
    for name, mind in minds.items():
        screens = list(make_screens(rng))
        study.tell_screens(screens, [mind(screen, rng) for screen in screens], name)
    return study


def score(study, person):
    return tree_score(study.curated(), study.log.transcript(person))


@pytest.mark.parametrize(
    ("make_screens", "mind"),
    [(checks, marking(0.5)), (checks, marking(0.1)), (checks, marking(0)), (sorts, picking)],
    ids=["a coin", "seldom marks", "never marks", "sorts at random"],
)
def test_whoever_does_not_look_is_at_chance_and_differs_from_nobody(tmp_path, make_screens, mind):
    with study_of(tmp_path, make_screens, ann=exact, bo=exact, cy=mind) as study:
        for _ in ("counted", "excluded"):
            found = study.reliabilities()
            assert found["ann"] > 0.9 and found["cy"] < 0.15
            assert score(study, "ann") == 1 and score(study, "cy") < 0.1
            assert people.disagreements({"ann": TRUE, "cy": MIXED}, study) == []
            study.exclude("cy")


@pytest.mark.parametrize("make_screens", [checks, sorts])
def test_a_lapsing_person_is_measured_and_their_slips_are_no_differences(tmp_path, make_screens):
    def lapsing(screen, rng):
        return (exact if rng.random() < 0.6 else marking(0.5) if screen.examples else picking)(screen, rng)

    def both(rng):
        return [screen for _ in range(1 if make_screens is checks else 6) for screen in make_screens(rng)]

    with study_of(tmp_path, both, ann=exact, cy=lapsing) as study:
        assert [study.reliabilities()["cy"], score(study, "cy")] == pytest.approx([0.6, 0.6], abs=0.15)
        halved = tree_of(120, *np.arange(120).reshape(-1, 10))
        assert people.disagreements({"ann": TRUE, "cy": halved}, study) == []


@pytest.mark.parametrize("make_screens", [checks, sorts])
def test_a_real_difference_is_found_with_both_its_sides(tmp_path, make_screens):
    with study_of(
        tmp_path, make_screens, ann=exact, bo=lambda *given: exact(*given, CLASSES.clip(1))
    ) as study:
        found = people.differences({"ann": TRUE, "bo": MERGED}, study)
        assert sorted(found) == [("ann", 1, {"bo": 1}), ("ann", 2, {"bo": 1})]
        assert 0.5 < score(study, "bo") < 1


def test_sorts_are_compared_item_by_item_and_through_a_rename(tmp_path):
    def answer(person, screen, labels, **notes):
        [question] = study.ledger.show(person, [Question(screen, **notes)])
        study.ledger.record_once(person, Reply(screen, [(each,) for each in labels], 1.0, question.id))
        return question.id

    with study_of(tmp_path, sorts, ann=exact) as study:
        first = answer("ann", Screen("sort", range(4)), "0000")
        study.name_node(int(study.tree().node_of_item[0]), "zero")
        answer("bo", Screen("sort", range(4)), ["zero", "Zero", "zero", "1"], repeats=first)
        assert people.records(study)["bo"].agreement == (3, 4)
        assert (score(study, "ann"), score(study, "bo")) == (1, pytest.approx((3 / 4 - 1 / 5) / (4 / 5)))
