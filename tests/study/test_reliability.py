"""With a strategy that says nothing of lapses, reliability comes from its forecasts of held-out answers."""

import numpy as np

from hke_jax import Screen, Study, VirtualParticipant
from hke_jax.models.sampling import draw_triplets
from tests.scripted import scripted, tree_of

CLASSES = np.arange(30) % 3


def flat(evidence):
    return tree_of(30)


def by_votes(state, evidence, questions, anchored):
    """The odd item is opposite the pair of classes that has most often been kept together."""
    kept = np.ones((3, 3))
    np.add.at(kept, tuple(CLASSES[evidence.answers.triplets[:, :2]].T), 1)
    chances = (kept + kept.T)[CLASSES[questions[:, [1, 0, 0]]], CLASSES[questions[:, [2, 2, 1]]]] ** 3
    return chances / chances.sum(axis=1, keepdims=True)


def test_reliability_needs_only_predictions_and_outlasts_exclusion(tmp_path):
    rng = np.random.default_rng(0)
    with Study.create(tmp_path, 30, strategy=scripted(flat)._replace(predict=by_votes)) as study:
        for name, noise in {"ann": 0, "bo": 0, "cy": 1}.items():
            questions = draw_triplets(rng, np.arange(30), 200)
            study.tell(questions, VirtualParticipant([0, 1, 2], CLASSES, noise).answer(questions, rng), name)
        for _ in range(2):
            found = study.reliabilities()
            assert min(found["ann"], found["bo"]) > 0.9 and found["cy"] < 0.25
            study.exclude("cy"), study.exclude("bo")
        assert study.model("").evidence.answers.size == 200 and len(study.answers()) == 600
    with Study.open(tmp_path, strategy=scripted(flat)) as study:
        assert study.excluded() == ["bo", "cy"]


def test_a_programs_answer_gives_way_to_a_persons_on_the_same_screen(tmp_path):
    with Study.create(tmp_path, 30, strategy=scripted(flat)) as study:
        study.tell_screens(
            [Screen("triplet", [0, 1, 2]), Screen("triplet", [3, 4, 5])], [[0], [0]], source="model"
        )
        study.tell([[2, 1, 0]], [0], "ann")
        assert study.model("").evidence.answers.triplets[:, 2].tolist() == [3, 2]
        assert study.model("").evidence.programs == (0,) and len(study.answers("model")) == 2
