import collections
import json

import numpy as np
import pytest

from hke_jax.config import shipped_files
from hke_jax.data.labels import load_labelled
from hke_jax.errors import InputError
from tests.picture_files import plain, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "x", {name: plain(0) for name in ("cat/1.png", "cat/2.png", "dog/1.png")})


def test_classes_come_from_the_items_own_source(tmp_path, folder):
    np.savez(tmp_path / "a.npz", images=np.zeros((3, 2, 2)), labels=[1, 1, 0], class_names=["dog", "cat"])
    (tmp_path / "a.csv").write_text("text,label\nmiaow,cat\npurr,cat\nwoof,dog\n,3 in all")
    for source in (folder, tmp_path / "a.npz", tmp_path / "a.csv"):
        assert load_labelled(source).classes.tolist() == ["cat", "cat", "dog"]
    assert load_labelled(folder / "cat").classes is None
    assert load_labelled(np.eye(3)).classes is None


@pytest.mark.parametrize(
    "content",
    [
        "7\n7\nb",
        "\ufeffLabel\r\n7.0\r\n\r\n7.0\r\nb\r\n",
        "dog/1.png,b\ncat/1.png,7\ncat/2.png,7\nother.png,c",
        "My labels\n\nnote;Class;File\nx;b;dog\\1.png\n;7,0;cat\\1.png\n;;\n;7;cat\\2.png",
        "cat/1.png\t7\ncat/2.png\t7\ndog/1.png\tb",
    ],
)
def test_label_files_as_people_save_them(tmp_path, folder, content):
    (tmp_path / "labels.csv").write_bytes(content.encode())
    assert load_labelled(folder, tmp_path / "labels.csv").classes.tolist() == ["7", "7", "b"]


def test_labels_in_an_array_file(tmp_path):
    np.save(tmp_path / "labels.npy", [[2.0], [0.0], [2.0]])
    assert load_labelled(3, tmp_path / "labels.npy").classes.tolist() == ["2", "0", "2"]
    np.savez(tmp_path / "labels.npz", labels=[1, 2, 2], class_names=["cat", "dog"])
    with pytest.raises(InputError, match="label 2 and 2 class names"):
        load_labelled(3, tmp_path / "labels.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb", "2 labels .* for 3 items"),
        ("cat/1.png,a\ndog/1.png,b", "no label for the item 'cat/2.png'"),
        ("cat/1.png,a\ncat/1.png,b", "two different labels"),
        ("a,b,c\nd,e,f", "none headed 'label'"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, folder, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        load_labelled(folder, tmp_path / "labels.csv")


def test_a_balanced_subsample_keeps_items_classes_and_features_together():
    whole, numbers = load_labelled("digits"), np.arange(1797)[:, None]
    items, classes, features = load_labelled("digits", per_class=4, features=numbers)
    rows = features[:, 0].astype(int)
    assert collections.Counter(classes.tolist()) == dict.fromkeys("0123456789", 4)
    np.testing.assert_array_equal(items.images, whole.items.images[rows])
    np.testing.assert_array_equal(classes, whole.classes[rows])
    assert items.images.max() == 255
    assert items.names == load_labelled("digits", per_class=4).items.names
    assert items.names != load_labelled("digits", per_class=4, seed=1).items.names


def test_the_shapes_are_distinct_and_their_classes_are_the_shipped_trees():
    items, classes, _ = load_labelled("shapes")
    tree = json.loads(shipped_files("participants", ".json")["shapes"].read_text())
    leaves = [leaf for shape in tree.values() for deformation in shape.values() for leaf in deformation]
    assert len(set(items.digests())) == 135
    assert collections.Counter(classes.tolist()) == dict.fromkeys(leaves, 5)
    ink = {name: (255 - items.images[classes == name]).sum() for name in leaves}
    assert ink["thin tall circle"] < ink["medium tall circle"] < ink["thick tall circle"]
