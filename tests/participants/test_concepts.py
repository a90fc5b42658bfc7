import json

import pytest

from hke_jax import InputError
from hke_jax.config import shipped_files
from hke_jax.participants.concepts import concept_tree


def named_groups(concepts, classes):
    tree, names = concept_tree(concepts, classes)
    return {tuple(tree.items_under(node).tolist()): name for node, name in enumerate(names) if node}


def test_objects_name_groups_and_lists_hold_siblings():
    concepts = {"pets": ["cat", {"dogs": ["pug", "lab"]}], "road": [["car", "van"], "bike"]}
    assert named_groups(concepts, ["cat", "pug", "lab", "car", "van", "bike", "cat"]) == {
        (0, 1, 2, 6): "pets", (0, 6): "cat", (1, 2): "dogs", (1,): "pug", (2,): "lab",
        (3, 4, 5): "road", (3, 4): "", (3,): "car", (4,): "van", (5,): "bike",
    }  # fmt: skip


def test_classes_with_no_items_drop_out():
    concepts = {"pets": ["cat", "dog"], "road": ["car"], "sea": ["ship"]}
    assert named_groups(concepts, ["cat", "car"]) == {(0,): "pets", (1,): "road"}


@pytest.mark.parametrize(
    ("written", "label"),
    [(3, "3"), ("3", 3), ("3", 3.0), (0.5, "0.5"), (" Cat", "cat"), ("café", "cafe\u0301")],
)
def test_a_class_is_found_however_it_is_spelt(written, label):
    assert named_groups([written, "other"], [label, label]) == {}
    assert named_groups({"group": [written], "rest": [7]}, [label, type(label)(7)]) == {
        (0,): "group",
        (1,): "rest",
    }


def test_classes_that_differ_only_in_case_stay_apart():
    assert named_groups(["a", "A"], ["A", "a"]) == {(0,): "A", (1,): "a"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "tree.json").write_text('[\r\n"猫",\r\n"Ø"]', encoding)
    assert named_groups(tmp_path / "tree.json", ["猫", "Ø"]) == {(0,): "猫", (1,): "Ø"}


@pytest.mark.parametrize("name", shipped_files("participants", ".json"))
def test_shipped_trees_load_by_name(name):
    def classes(content):
        if isinstance(content, str):
            return [content]
        parts = content.values() if isinstance(content, dict) else content
        return [leaf for part in parts for leaf in classes(part)]

    leaves = classes(json.loads(shipped_files("participants", ".json")[name].read_bytes()))
    tree, names = concept_tree(name, leaves)
    assert [names[node] for node in tree.node_of_item] == leaves


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Mend its JSON"),
        ('["cat",\n"dog"', "line 2"),
        ('{"pets": ["cat"], "pets": ["dog"]}', "two sibling groups are named 'pets'"),
        ('["cat", ["dog", "cat"]]', "'cat' stands twice"),
        ('["cat", "dog", null]', "holds None"),
        ('["cat", "dog", true]', "holds True"),
        ('["cat"]', "lacks the items' classes 'dog'"),
        ('["cat", "Dog", "DOG"]', "lacks the items' classes 'dog'"),
        pytest.param("[" * 1200 + "]" * 1200, "recursion|too deep", id="deep"),
        (None, "no participant .* cifar10_p1"),
    ],
)
def test_a_bad_tree_is_refused_with_its_cause(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "tree.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        concept_tree(tmp_path / "tree.json", ["cat", "dog"])
