"""Names that have no items yet, in a study of texts."""

import numpy as np
import pytest

from hke_jax import InputError, Study
from hke_jax.encoders.backbones import Backbone
from hke_jax.study.curation.name_matching import matched_names
from tests.scripted import node_of, scripted, tree_of

WORDS = "cat", "dog", "car", "van"
CATS, DOGS, CARS, VANS = (range(start, start + 4) for start in range(0, 16, 4))
TREE = tree_of(16, range(8), range(8, 16), CATS, DOGS, CARS, VANS)
CAT, DOG, CAR = ("pets", "a_cat"), ("pets", "a_dog"), ("road", "a_car")


def use_encoder(monkeypatch, encode):
    backbone = Backbone("words", lambda items, item: items.text(item), encode, 1000)
    monkeypatch.setattr("hke_jax.encoders.backbones.backbone_of", lambda spec, trusted=None: backbone)


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A text's features say which of the words it holds."""
    use_encoder(monkeypatch, lambda texts: np.float32([[w in text.split() for w in WORDS] for text in texts]))
    texts = [f"{word} {number}" for word in WORDS for number in range(4)]
    study = Study.create(tmp_path, texts, strategy=scripted(lambda evidence: TREE))
    study.set_labels({}, taxonomy=[CAT, DOG, CAR, ("road", "lorry")])
    return study


def node(study, items):
    return node_of(study.tree(), items)


def test_names_label_the_leaves_whose_texts_are_like_them(study):
    assert study.labels() == [CAT] * 4 + [DOG] * 4 + [CAR] * 4 + [()] * 4
    assert study.label_basis() == ["offered"] * 12 + ["inferred"] * 4
    stated = study.model("").evidence.stated
    assert stated.name_features[stated.names.index("a_dog")].tolist() == [0, 1, 0, 0]


def empty(study):
    return next(node for node, name in study.node_names().items() if name == "lorry")


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        (lambda study: study.move_item(4, node(study, CATS)), {4: CAT}),
        (lambda study: study.name_node(node(study, CATS), "Tom"), dict.fromkeys(CATS, ("pets", "Tom"))),
        (lambda study: study.merge_nodes([node(study, CATS), node(study, DOGS)]), dict.fromkeys(DOGS, CAT)),
        (lambda study: study.split_node(node(study, CATS), [0], "Tom"), {0: ("pets", "Tom")}),
        (lambda study: study.new_group([0], "Tom", node(study, range(8))), {0: ("pets", "Tom")}),
        (lambda study: study.set_labels({12: ("road",)}), dict.fromkeys(VANS, ("road",))),
        (lambda study: study.set_labels({0: ("pets",)}), {0: ("pets",)}),
        (
            lambda study: study.merge_nodes([empty(study), node(study, VANS)]),
            dict.fromkeys(VANS, ("road", "lorry")),
        ),
    ],
)
def test_an_edit_of_such_a_leaf_costs_no_other_item_its_label(study, edit, changed):
    expected = [changed.get(item, label) for item, label in enumerate(study.labels())]
    edit(study)
    assert study.labels() == expected
    study.tell([0, 1, 15], 2)
    assert study.labels() == expected


def test_names_hold_where_they_cannot_be_encoded(study, monkeypatch, caplog):
    def offline(texts):
        raise InputError("Cannot download the model; connect to the network.")

    vans = node(study, VANS)
    study.close()
    use_encoder(monkeypatch, offline)
    study = Study.open(study.workdir, strategy=scripted(lambda evidence: TREE))
    study.name_node(vans, "vans")
    study.tell([0, 1, 15], 2)
    assert study.labels()[12:] == [("vans",)] * 4 and "connect to the network" in caplog.text


@pytest.mark.parametrize(
    ("likeness", "expected"),
    [
        ([[0.8, 0.5], [0.7, 0.6]], [0, 1]),  # Both are likest the first name.
        ([[0.8, 0.1], [0.78, 0.1], [0.6, 0.1]], [0, 0, -1]),  # One concept in two leaves, and a neighbour.
        ([[0.8, 0.1], [0.7, 0.45]], [0, -1]),
        ([[0.3, 0.2]], [-1]),
    ],
)
def test_leaves_and_names_are_matched_one_to_one_first(likeness, expected):
    centres = np.c_[likeness, np.sqrt(1 - np.sum(np.square(likeness), axis=1))]
    assert matched_names(centres, np.eye(2, 3), np.ones(np.shape(likeness), bool)).tolist() == expected


def test_a_guessed_name_is_an_offer_until_it_is_accepted(study):
    assert study.name_node(node(study, CATS), "a_cat") and study.name_node(node(study, CATS), "a_cat") is None
    assert study.label_basis()[:8] == ["inferred"] * 4 + ["offered"] * 4
