import os
import struct
import zlib

import numpy as np
import pytest

from hke_jax.data import arrays, files
from hke_jax.data.items import load_items
from hke_jax.errors import InputError
from tests.picture_files import plain, tones, write_folder, write_zip

pytestmark = pytest.mark.oldest

packings = pytest.mark.parametrize(
    "pack",
    [write_folder, write_zip, lambda path, contents: write_zip(path, contents, top="My photos/")],
    ids=["folder", "zip", "zipped folder"],
)


@packings
def test_only_the_items_load_and_one_line_names_the_rest(tmp_path, caplog, pack):
    clutter = ["._a.jpg", ".DS_Store", "README.md", "Thumbs.db", "__MACOSX/b.png"]
    items = load_items(pack(tmp_path / "x", dict.fromkeys(clutter, plain(0)) | {"a.jpg": plain(9, "JPEG")}))
    assert (items.kind, items.names) == ("picture", ["a.jpg"])
    [line] = caplog.messages
    assert all(name.split("/")[0] in line for name in clutter)


@packings
def test_names_stay_distinct_unchanged_and_in_one_order(tmp_path, pack):
    names = ["1.png", "10.png", "50%.png", "<b>.png", "=1+1.png", "B.PNG", "a#1.png", "a+b.png", "cat.png"]
    names += ["cat/1.png", "dog/1.png", "f.png", "Ø 猫.png", "e\u0301.png"]
    items = load_items(pack(tmp_path / "x", {name: plain(names.index(name)) for name in reversed(names)}))
    assert items.names == names
    assert tones(items) == list(range(len(names)))


@packings
def test_a_corrupt_picture_and_a_pixel_bomb_are_named_and_left_out(tmp_path, caplog, pack):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    bomb = plain(0)[:12] + header + struct.pack(">I", zlib.crc32(header)) + plain(0)[33:]
    contents = {"bomb.png": bomb, "cut.png": plain(1)[:45], "good.png": plain(2), "text.jpg": b"<html>"}
    assert load_items(pack(tmp_path / "x", contents)).names == ["good.png"]
    assert all(part in caplog.text for part in ("bomb.png (too many pixels)", "cut.png", "text.jpg"))


def test_links_are_followed_but_loops_pipes_and_studies_are_not(tmp_path):
    folder = write_folder(tmp_path / "x", {"a.png": plain(1), "run/study.sqlite": b"", "run/a.png": plain(1)})
    (folder / "linked").symlink_to(write_folder(tmp_path / "other", {"b.png": plain(2)}))
    (folder / "loop").symlink_to(folder)
    (folder / "nowhere.png").symlink_to(tmp_path / "absent")
    os.mkfifo(folder / "pipe.png")
    assert load_items(folder).names == ["a.png", "linked/b.png"]


@packings
def test_clips_are_served_as_they_are(tmp_path, pack):
    items = load_items(pack(tmp_path / "x", {"a.WAV": b"one", "b.mp3": b"two", "cover.png": plain(0)}))
    assert (items.kind, items.names) == ("audio", ["a.WAV", "b.mp3"])
    with items.open(1) as clip:
        assert clip.read() == b"two"


def test_one_picture_and_a_list_of_paths_load_in_the_order_given(tmp_path):
    write_folder(tmp_path, {"a/x.png": plain(1), "b/x.png": plain(2)})
    assert tones(load_items(tmp_path / "a/x.png")) == [1]
    assert tones(load_items([tmp_path / "b/x.png", str(tmp_path / "a/x.png")])) == [2, 1]


def test_large_uncompressed_files_that_differ_in_one_byte_have_different_digests(tmp_path):
    first = plain(0, "BMP", (600, 600))
    second = first[:200_000] + b"\1" + first[200_001:]
    one, two, copy = load_items(
        write_folder(tmp_path, {"a.bmp": first, "b.bmp": second, "c.bmp": first})
    ).digests()
    assert one == copy != two


def test_a_zip_bomb_is_refused_from_its_directory(tmp_path):
    path = write_zip(tmp_path / "bomb", {"a.png": plain(0)})
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 3 << 30)
    path.write_bytes(content)
    with pytest.raises(InputError, match="unpacks to more than 100 times its size"):
        load_items(path)


def test_limits_of_count_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ITEMS", 2)
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 100)
    with pytest.raises(InputError, match="more than 2 files"):
        load_items(write_folder(tmp_path, {f"{tone}.png": plain(tone) for tone in range(3)}))
    np.savez_compressed(tmp_path / "large.npz", images=np.zeros((3, 8, 8)))
    with pytest.raises(InputError, match="give a sample"):
        load_items(tmp_path / "large.npz")


@pytest.mark.parametrize(
    "values",
    [np.uint8([0, 51, 255]), [0, 0.2, 1], [0.0, 51.0, 255.0], [0, 51, 255], np.uint16([0, 13107, 65535])],
)
def test_images_of_any_type_become_the_same_bytes(values):
    images = load_items(np.reshape(values, (3, 1, 1))).images
    assert (images.dtype, images.shape, images.ravel().tolist()) == (np.uint8, (3, 1, 1, 1), [0, 51, 255])


def test_array_files(tmp_path):
    images, features = np.arange(12, dtype=np.uint8).reshape(3, 2, 2, 1), np.eye(3)
    np.save(tmp_path / "features.npy", features)
    np.savez(tmp_path / "unnamed.npz", images)
    np.savez(tmp_path / "all.npz", Images=images, features=features, names=["a", "a", "b"], labels=[0, 1, 1])
    np.testing.assert_array_equal(load_items(tmp_path / "features.npy").features, features)
    np.testing.assert_array_equal(load_items(tmp_path / "unnamed.npz").images, images)
    items = load_items(str(tmp_path / "all.npz")).subset([1, 2])
    assert (items.names, tones(items)) == (["a (2)", "b"], [4, 8])
    np.testing.assert_array_equal(items.features, features[1:])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[0, 1], [2, np.nan], [4, 5]], "NaN or infinity in row 1"),
        (np.full((3, 2), 1e300), "NaN or infinity in row 0"),
        (np.zeros((5, 3, 32, 32)), "channels last"),
        (-np.ones((5, 8, 8, 3)), "negative values"),
        ([[1, 2], [3]], "differ in shape"),
        ([1, 2, 3], r"shape \(3,\)"),
        (None, "Cannot make items"),
        (10**12, "between 3 and 1,000,000"),
        (["x" * 20_001], "shorten"),
        (["a\ud800", "b"], "lone surrogate"),
        ("digit", "There is no digit"),
        ("", "No items are given"),
    ],
)
def test_mistakes_name_their_cause(source, message):
    with pytest.raises(InputError, match=message):
        load_items(source)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.zip", "x.xlsx", "x.csv", "x.txt"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        load_items(write_folder(tmp_path, {name: b"PK\3\4\xff\xfe"}) / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffred, ripe\r\n\r\n  Ø 猫 \r\nfig\r\n"),
        ("a.csv", "text\nred, ripe\nØ 猫\nfig"),
        ("a.csv", '"red, ripe",,\nØ 猫,,\nfig,,'),
        ("a.csv", 'price,text\n1,"red, ripe"\n2,Ø 猫\n,\n3,fig\n4,\n'),
        ("a.CSV", "\ufeffText;\nFruit of 2020;\n\n Text ;Price\nred, ripe;1,5\nØ 猫;2\nfig;3"),
        ("a.tsv", "Sentence\tprice\nred, ripe\t1\nØ 猫\t2\nfig"),
    ],
)
def test_texts_as_people_save_them(tmp_path, name, content):
    items = load_items(write_folder(tmp_path, {name: content.encode()}) / name)
    assert items.kind == "text"
    assert items.names == [items.text(item) for item in range(3)] == ["red, ripe", "Ø 猫", "fig"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nc,d", "none headed 'text'"),
        ("id,text\n1,red, ripe", "put quotes"),
        ('text\n"a\nb', "its quotes"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_items(write_folder(tmp_path, {"a.csv": content.encode()}) / "a.csv")


def test_repeated_texts_get_distinct_names():
    assert load_items(["a", "a", "a (2)", "a"]).names == ["a", "a (3)", "a (2)", "a (4)"]


class Column:
    """Like a pandas Series: an array of objects to NumPy, and not indexed from 0."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self._values, object)


@pytest.mark.parametrize("container", [list, tuple, Column, lambda texts: Column([[each] for each in texts])])
def test_texts_come_from_any_column_and_a_missing_one_is_refused_by_its_row(container):
    assert load_items(container(["nan", 1984, "None"])).texts == ["nan", "1984", "None"]
    for missing in (float("nan"), None, object()):
        with pytest.raises(InputError, match=r"^Row 1, counting from 0.*\(2 of 4 rows"):
            load_items(container(["a", missing, "b", missing]))


def test_a_blank_string_keeps_its_row_with_a_notice(caplog):
    assert load_items(["a", "", "b", " "]).texts == ["a", "", "b", " "]
    assert "Row 1, counting from 0, is blank (2 of 4 rows" in caplog.text
    with pytest.raises(InputError, match=r"Row 0.*give each row a path"):
        load_items(["", "a.png"])


def test_arrays_of_strings_are_texts_and_arrays_of_other_objects_features():
    for dtype in (str, np.dtypes.StringDType()):
        assert load_items(np.array(["a", "b"], dtype)).texts == ["a", "b"]
    assert load_items(Column([[1, 0.5], [True, 2]])).features.tolist() == [[1, 0.5], [1, 2]]


@pytest.mark.parametrize(("value", "dtype"), [(3e38, np.float32), (-1e20, np.float32), (1e38, float)])
def test_features_whose_squares_would_overflow_are_refused_by_their_row(value, dtype):
    with pytest.raises(InputError, match=r"over 1e\+15 in row 2.*scale them down"):
        load_items(np.array([[1, 2], [3, 1e14], [5, value]], dtype))


def test_names_that_are_not_utf8_are_called_so(tmp_path, caplog):
    path = write_zip(tmp_path / "a", {"caf?.png": plain(1)})
    path.write_bytes(path.read_bytes().replace(b"caf?", b"caf\x82"))
    with pytest.raises(InputError, match=r"names in .* are not UTF-8.*unpack it"):
        load_items(path)
    folder = write_folder(tmp_path / "unpacked", {"caf\udc82.png": plain(1)})
    with pytest.raises(InputError, match="not UTF-8"):
        load_items(folder)
    assert load_items(write_folder(folder, {"a.png": plain(2)})).names == ["a.png"]
    assert "until renamed in UTF-8" in caplog.text
