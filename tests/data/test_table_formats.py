"""One table in every format, wherever a table is taken."""

import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from hke_jax import InputError, read_taxonomy
from hke_jax.data.answer_files.reading import read_answers
from hke_jax.data.features import features_of
from hke_jax.data.items import load_items
from hke_jax.data.known import read_labels
from hke_jax.data.labels import load_labelled
from tests.picture_files import plain, tones, write_folder

pytestmark = pytest.mark.oldest

TEXTS = {"ID": [7, 8, 9, 10], "Text": ["2020-01-01", None, "Ø 猫", "NA"], "label": ["a/b", "c", "c", "a"]}
FILES = ("csv", "parquet", "feather", "jsonl", "json", "xlsx")


class Dataset:
    """As much of Hugging Face's as is used."""

    def __init__(self, table):
        self._table = table

    def __len__(self):
        return len(self._table)

    def with_format(self, kind):
        assert kind == "arrow"
        return self._table


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def saved(columns, form, folder):
    table, path = pa.table(columns), folder / f"table.{form}"
    records = table.to_pylist()
    in_memory = {
        "pandas": pd.DataFrame(columns),
        "arrow": table,
        "dataset": Dataset(table),
        "records": records,
    }
    writers = {
        "csv": lambda: pd.DataFrame(columns).to_csv(path, index=False),
        "parquet": lambda: parquet.write_table(table, path),
        "feather": lambda: feather.write_feather(table, path),
        "jsonl": lambda: path.write_text("\n\n".join(map(json.dumps, records))),
        "json": lambda: path.write_text(json.dumps(records)),
        "xlsx": lambda: write_workbook(
            path, data=[["Our data"], [], [*columns], *([*r.values()] for r in records)]
        ),
    }
    if form in writers:
        writers[form]()
    return in_memory.get(form, path)


@pytest.mark.parametrize("form", [*FILES, "pandas", "arrow", "dataset", "records"])
def test_items_known_labels_and_a_taxonomy(form, tmp_path):
    items, classes, _ = load_labelled(saved(TEXTS, form, tmp_path))
    assert (items.names, items.texts) == (["7", "9", "10"], ["2020-01-01", "Ø 猫", "NA"])
    assert classes.tolist() == ["a/b", "c", "a"]
    known = saved({"item": [10, 7, 9], "label": ["x/y", "z", None]}, form, tmp_path)
    assert read_labels(known, items) == {2: ("x", "y"), 0: ("z",)}
    names = saved({"id": [1, 2], "name": ["x", "y"], "parent_id": [None, 1]}, form, tmp_path)
    assert read_taxonomy(names) == [("x",), ("x", "y")]


@pytest.mark.parametrize("form", FILES)
def test_answers_and_classes(form, tmp_path):
    path = saved({"odd": [2, None, 0], "a": [0, 1, 3], "b": [1, 2, 2]}, form, tmp_path)
    assert read_answers([path]).answers.triplets.tolist() == [[0, 1, 2], [3, 2, 0]]
    path = saved({"text": ["b", "a"], "class": [1, 0]}, form, tmp_path)
    assert load_labelled(["a", "b"], path).classes.tolist() == ["0", "1"]


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "pandas"])
def test_pictures_by_their_paths(form, tmp_path, caplog, monkeypatch):
    write_folder(tmp_path / "photos", {"a.png": plain(1), "b.png": plain(2)})
    monkeypatch.chdir(tmp_path if form == "pandas" else tmp_path / "photos")
    paths = [f"photos/{name}.png" for name in ("b", "gone", "a", "b")]
    items = load_items(saved({"image": paths, "size": [1, 2, 3, 4]}, form, tmp_path))
    assert (items.names, tones(items)) == (["b.png", "a.png"], [2, 1])
    assert items.table.names == ["b.png", None, "a.png", "b.png"] and "photos/gone.png" in caplog.text


@pytest.mark.parametrize("form", ["parquet", "pandas", "dataset"])
def test_pictures_as_bytes(form, tmp_path, caplog):
    images = [{"bytes": plain(1), "path": "x/a.png"}, {"bytes": plain(2), "path": None}, None]
    items = load_items(saved({"text": ["p", "q", "r"], "img": images}, form, tmp_path))
    assert (items.names, tones(items)) == (["a.png", "1.png"], [1, 2]) and "not 'text'" in caplog.text
    source = saved({"id": ["u", "v"], "text": ["p", "q"], "raw": [plain(1), b"damaged"]}, form, tmp_path)
    assert load_items(source).names == ["u.png"] and load_items(source, "text=text").texts == ["p", "q"]


@pytest.mark.parametrize(
    ("columns", "roles", "forms"),
    [
        ({"id": ["u", "v"], "vec": [[1.0, 2], [3, 4]]}, "", ["parquet", "jsonl", "pandas"]),
        ({"id": ["u", "v"], "text": ["p", "q"], "embedding": [[1.0, 2], [3, 4]]}, "", ["parquet"]),
        ({"id": ["u", "v"], "x": [1, 3], "y": [2.0, 4.0], "label": [0, 1]}, "", ["parquet", "pandas"]),
        ({"id": ["u", "v"], "d1": [1, 3], "d2": [2, 4], "size": [5, 6]}, "features=d*", ["csv", "xlsx"]),
        ({"id": ["u", "v"], "vec": [[1.0, 2], [3, 4]]}, "features=vec", ["csv"]),
    ],
)
def test_features(columns, roles, forms, tmp_path):
    for form in forms:
        items = load_items(saved(columns, form, tmp_path), roles)
        assert (items.names, items.features.tolist()) == (["u", "v"], [[1, 2], [3, 4]])


def test_a_frame_of_numbers_is_a_matrix_whatever_its_titles():
    assert load_items(pd.DataFrame(np.eye(3), columns=["text", "name", "class"])).features.shape == (3, 3)
    assert load_items(pd.DataFrame(np.eye(3))).names == ["0", "1", "2"]


def test_an_index_names_the_items_unless_it_counts_them(tmp_path):
    series = pd.Series(["a", 1984, "c"], ["columns", "y", "z"])
    assert (load_items(series).names, load_items(series).texts) == ([*series.index], ["a", "1984", "c"])
    assert load_items(series.to_frame("anything")).names == [*series.index]
    assert load_items(pd.Series(["a", "b"])).names == ["a", "b"]
    assert load_items(pd.Series([np.ones(2), np.zeros(2)], [5, 3])).names == ["5", "3"]
    frame = pd.DataFrame({"id": ["u", "v", "w"], "text": ["a", "b", "c"], "key": [4, 5, 9]})
    assert load_items(frame.iloc[[2, 0]]).names == ["w", "u"]
    frame.set_index("key").to_parquet(tmp_path / "t.parquet")
    assert load_items(tmp_path / "t.parquet").names == ["4", "5", "9"]


def test_hugging_face_s_numbered_classes_have_their_names():
    info = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
    table = pa.table(
        {"text": ["a", "b", "c"], "label": [1, -1, 0]}, metadata={"huggingface": json.dumps(info)}
    )
    assert read_labels(Dataset(table), load_items(table)) == {0: ("pos",), 2: ("neg",)}


def test_of_several_sheets_the_one_with_the_table_is_read_and_the_others_named(tmp_path, caplog):
    path = write_workbook(
        tmp_path / "t.xlsx", notes=[["Title"], ["x"]], data=[[], [None, "id", "text"], [None, 1, "a"]]
    )
    assert load_items(path).texts == ["a"] and "'data' is read, and not 'notes'" in caplog.text
    with pytest.raises(InputError, match="Row 3 of"):
        read_labels(write_workbook(path, data=[[], ["item", "label"], ["z", "x"]]), load_items(["a"]))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (pd.DataFrame({"subject": ["a"], "body": ["b"]}), "--columns=text=TITLE.* 'subject', 'body'"),
        (pd.DataFrame({"features": [[1.0], [1.0, 2.0]]}), "Row 2 .* among the features in 'features'"),
        (pd.DataFrame({"x": [1.0, None], "y": [1, 2]}), "NaN or infinity in row 1"),
        (pd.DataFrame({"image": [np.zeros((2, 2)), object()]}), "no column of pictures"),
        (pd.DataFrame({"image": ["gone.png"]}), "no file that exists"),
        ({"text": ["a"], "id": [1, 2]}, "Cannot make a table"),
        (type("Splits", (dict,), {"with_format": None})(), "give a split"),
    ],
)
def test_a_table_without_items_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        load_items(source)


@pytest.mark.parametrize("name", ["x.parquet", "x.feather", "x.jsonl", "x.json", "x.xls", "x.ods"])
def test_a_damaged_table_is_named(tmp_path, name):
    (tmp_path / name).write_text('{"text": "cut')
    with pytest.raises(InputError, match=re.escape(name)):
        load_items(tmp_path / name)


def test_features_and_classes_go_with_numbered_files_only_by_name(tmp_path):
    folder = write_folder(tmp_path / "x", {f"{number}.png": plain(number) for number in (1, 2, 10)})
    items, features = load_items(folder), np.array([[1.0], [2], [10]])
    (tmp_path / "labels.txt").write_text("a\nb\nc")
    for read in (
        lambda: features_of(items, features),
        lambda: load_labelled(folder, tmp_path / "labels.txt"),
    ):
        with pytest.raises(InputError, match=r"'10\.png' before '2\.png'"):
            read()
    np.savez(tmp_path / "named.npz", features=features, names=["1.png", "2.png", "10.png"])
    table = saved({"file": [1, 2, 10], "size": [1, 2, 10]}, "csv", tmp_path)
    for source in (tmp_path / "named.npz", table, pd.DataFrame(features, [1, 2, 10])):
        assert features_of(items, source).ravel().tolist() == tones(items) == [1, 10, 2]
    listed = load_items([folder / f"{number}.png" for number in (1, 2, 10)])
    assert features_of(listed, features).ravel().tolist() == tones(listed)
    with pytest.raises(InputError, match=r"0 rows for the item '10\.png'"):
        features_of(items, saved({"file": ["1.png", "2.png"], "size": [1, 2]}, "csv", tmp_path))


def test_texts_come_before_paths_and_the_other_column_is_named(caplog):
    assert load_items({"image": ["a.png"], "description": ["a cat"]}).texts == ["a cat"]
    assert "are 'description', not 'image'" in caplog.text


def test_records_on_lines_may_have_the_ending_json(tmp_path):
    (tmp_path / "t.json").write_text('{"text": "a"}\n{"text": 1984}\n')
    assert load_items(tmp_path / "t.json").texts == ["a", "1984"]


def test_a_column_of_mixed_objects_has_its_gaps():
    frame = pd.DataFrame({"text": [pd.NA, "nan", np.nan, 1984, None]}, dtype=object)
    assert load_items(frame).texts == ["nan", "1984"]
    assert load_items(frame).table.table.arrow()["text"].to_pylist() == [None, "nan", None, "1984", None]
