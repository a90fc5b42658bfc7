import pytest

from hke_jax import InputError
from hke_jax.data.items import Items, named_items
from hke_jax.data.known import Guess, read_known, read_labels
from hke_jax.data.taxonomy import read_taxonomy

ITEMS = named_items(["a.png", "=b.png", "3", "Ø 猫.png"])
BIRD, CAR = ("animal", "bird"), ("car",)
TAXONOMY = [("animal",), BIRD, ("animal", "cat"), CAR]


@pytest.fixture
def write(tmp_path):
    def write(text, name="known.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "item,label\na.png,animal/bird\n=b.png,\n3,car\na.png,animal/bird\n",
        "\ufeffMy labels\r\n\r\nLABEL;Note;File\r\nanimal > bird;x;a.png\r\n;;\r\ncar;;3.0\r\n",
        "a.png\tanimal/bird\n3\tcar\n",
        "name,level_2,level_1\na.png,bird,animal\n3,,car\n",
        "number,label\na.png,bird\n3,car\n",
    ],
)
def test_labels_as_people_save_them(write, text):
    assert read_labels(write(text), ITEMS, TAXONOMY) == {0: BIRD, 2: CAR}


def test_a_tab_inside_a_label_divides_nothing(write):
    assert read_labels(write('item,label\n3,"toy\tcar"\n'), ITEMS) == {2: ("toy car",)}


def test_a_text_stands_for_every_item_that_has_it(write):
    items = Items("text", ["x1", "x2", "x3"], texts=["same  words", "other", "same words"])
    assert read_labels(write("id,text,label\n7,same words,car\n"), items) == {0: CAR, 2: CAR}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,label\n\na.png,car\nc.png,car\n", "Line 4 .* 'c.png', which is none"),
        ("item,label\na.png,car\n3,car\na.png,van\n", "Line 4 .* another label than line 2"),
        ("item,label\n,car\n", "Line 2 .* none of the study's items"),
        ("item,label,level_1\na.png,car,van\n", "Line 2 .* make them agree"),
        ("item,label\na.png," + "x" * 201, "Line 2 .* over 200"),
        ("item,label\na.png,bird\n", "Line 2 .* the taxonomy has twice"),
        ("item,label\na.png,\n", "no row with a label"),
        ("label,note\ncar,x\n", "no column headed 'item'"),
        ("a.png,car,x\n", "no column headed 'label'"),
    ],
)
def test_a_mistake_in_labels_is_refused_by_its_line(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(text), ITEMS, [BIRD, ("toy", "bird")])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '{"animal": ["bird", "cat"], "car": null}'),
        ("t.JSON", '[{"name": "animal", "children": [{"name": "bird"}, "cat"]}, "car"]'),
        ("t.txt", "animal\n  bird\n\n  cat  \ncar\n"),
        ("t.md", "- animal\r\n\t- bird\r\n\t- cat\r\n- car"),
        ("t.txt", "animal/bird\nanimal > cat\ncar\n"),
        ("t.txt", "animal\tbird\nanimal\tcat\ncar\n"),
        ("t.csv", "Our names\nCategory;Subcategory\nanimal;bird\n;cat\ncar;\n"),
        ("t.csv", "animal\nanimal,bird\nanimal,cat\ncar\n"),
        ("t.csv", "Level 2,Owner,Level 1\nbird,Ann,animal\ncat,Bo,animal\n,Ann,car\n"),
        ("t.csv", "id,intent,domain,description\n1,bird,animal,It flies\n2,cat,animal,\n3,,car,\n"),
        ("t.csv", "Category,Kind\nanimal,bird\nanimal,cat\ncar,\n"),
        (
            "t.csv",
            "number,item,label,level_1,level_2\n0,a,,,\n1,b,x,animal,bird\n2,c,x,animal,cat\n3,d,x,car,",
        ),
        ("t.json", '[["animal", "bird"], "animal/cat", ["car"]]'),
        ("t.csv", "path\nanimal/bird\nanimal/cat\ncar\n"),
        ("t.csv", "sep=;\nanimal;bird\nanimal;cat\ncar\n"),
        ("t.csv", "```csv\nanimal,bird\nanimal,cat\ncar\n```\n"),
        ("t.md", "```text\nanimal\n  bird\n  cat\ncar\n```\n"),
        ("t.md", "## animal\n- bird\n- cat\n\n## car\n"),
        ("t.md", "# animal\n## bird\n## cat\n# car\n"),
    ],
)
def test_a_taxonomy_in_each_form(write, caplog, name, text):
    assert read_taxonomy(write(text, name)) == TAXONOMY
    assert not caplog.text


def test_what_may_be_a_title_above_bare_rows_is_named_and_kept(write, caplog):
    assert read_taxonomy(write("Our names\n\nanimal,bird\nanimal,cat\n", "t.csv"))[0] == ("Our names",)
    assert "Line 1 of" in caplog.text and "'Our names', is taken as a name" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.json", '{"animal": ["bird",]}', "not JSON .*line 1"),
        ("t.json", '{"animal": true}', "true where a name belongs"),
        ("t.json", '{"parent": [-1], "node_of_item": [0]}', "a study's tree"),
        ("t.txt", "\n", "holds no names"),
        ("t.csv", "name,parent\nbird,animal\n", "Line 1 .* list of parents"),
    ],
)
def test_a_mistake_in_a_taxonomy_is_named(write, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_taxonomy(write(text, name))


def test_a_name_that_reads_like_a_title_stays_a_name(write):
    assert read_taxonomy(write("account,name\naccount,class\n", "t.csv"))[1:] == [
        ("account", "name"),
        ("account", "class"),
    ]


def test_likely_slips_are_named_and_kept(write, caplog):
    taxonomy = write("caf\u00e9\ncafe\u0301\ncar\n", "t.txt")
    assert read_known(ITEMS, write("item,label\n3,car\n"), taxonomy).taxonomy == [("caf\u00e9",), CAR]
    assert not caplog.text
    assert read_known(ITEMS, write("item,label\n3,Car\n"), taxonomy).labels == {2: ("Car",)}
    assert "added to it: 'Car'." in caplog.text and "different groups: 'Car', 'car'." in caplog.text


@pytest.mark.parametrize("cell", ["TV/radio", "media/TV/radio", "media > TV/radio"])
def test_a_slash_inside_a_name_of_the_taxonomy_divides_nothing(write, cell):
    known = read_known(ITEMS, write(f"item,label\n3,{cell}\n"), write("media\n  TV/radio\n", "t.txt"))
    assert known.labels == {2: ("media", "TV/radio")}


@pytest.mark.parametrize(
    ("row", "label", "is_guess"),
    [
        ("car,inferred,car,car", CAR, True),
        ("car,model-labelled,car,car", CAR, True),
        ("car,checked,car,car", CAR, False),
        ("animal/bird,inferred,car,car", BIRD, False),
        ("van,inferred,van,car", CAR, False),
        ("car,offered,van,van", CAR, False),
        ("car,offered,car,car", None, False),
    ],
)
def test_an_exports_guesses_stay_guesses_unless_they_were_edited(write, row, label, is_guess):
    path = write(f"item,label,basis,exported_label,level_1\na.png,{row}\n3,car,stated,car,car\n")
    found = read_labels(path, ITEMS).get(0)
    assert (found, isinstance(found, Guess)) == (label, is_guess)
