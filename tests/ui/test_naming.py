import numpy as np
import pytest

from hke_jax.data.items import load_items
from hke_jax.ui.tree.naming import NameSuggester
from tests.picture_files import plain, write_folder
from tests.scripted import node_of, tree_of
from tests.ui.samples import TEXTS, THIRDS


def suggest(items, tree=THIRDS, names=()):
    items = load_items(items)
    is_minor = np.zeros(len(tree.parent), bool)
    return NameSuggester(items).suggest(tree, np.ones(len(items.names), bool), dict(names), is_minor)


def test_texts_are_named_by_the_words_that_set_them_apart():
    assert suggest([f"Hello bank, {text}" for text in TEXTS]) == ["", "lost card", "refund", "exchange rate"]


def test_very_many_texts_are_named_by_a_sample(monkeypatch):
    monkeypatch.setattr("hke_jax.ui.tree.naming._MOST_READ", 18)
    assert suggest(TEXTS) == ["", "lost card", "refund", "exchange rate"]


def test_no_name_is_suggested_twice_or_while_it_is_in_use():
    halves = tree_of(24, range(4), range(4, 8), range(8, 16), range(16, 24))
    names = suggest(TEXTS, halves, {node_of(halves, range(16, 24)): "Refund"})
    assert sorted(names) == ["", "", "", "", "lost card"]


def test_files_are_named_by_the_innermost_folder_that_sets_them_apart(tmp_path):
    folders = ["all/pets/cats", "all/pets/dogs", "all/road/vans"]
    files = {f"{folders[item // 8]}/{item:02}.png": plain(item) for item in range(24)}
    tree = tree_of(24, range(16), range(8), range(8, 16), range(16, 24))
    names = suggest(write_folder(tmp_path, files), tree)
    assert dict(zip(names, tree.sizes, strict=True)) == {"": 24, "pets": 16, "cats": 8, "dogs": 8, "vans": 8}


@pytest.mark.parametrize("items", [24, [f"same words {number}" for number in range(24)]])
def test_nothing_is_suggested_where_nothing_sets_a_group_apart(items):
    assert suggest(items) == [""] * 4
