import pytest

from hke_jax import InputError
from hke_jax.data.items import Items, load_items, named_items
from hke_jax.data.known import Guess, read_known, read_labels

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
        ("item,label\na.png," + "x" * 201, "Line 2 .* at most 200"),
        ("item,label\na.png,bird\n", "Line 2 .* the taxonomy has twice"),
        ("item,label\na.png,\n", "no row with a label"),
        ("label,note\ncar,x\n", "no column headed 'item'"),
        ("a.png,car,x\n", "no column headed 'label'"),
    ],
)
def test_a_mistake_in_labels_is_refused_by_its_line(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(text), ITEMS, [BIRD, ("toy", "bird")])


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


TEXTS = Items("text", ["1", "2", "3", "4"], texts=["late", "torn", "twice", "twice"])
NAMED = Items("text", ["m1", "m2", "m3"], texts=["late", "torn", "wet"])
FILES = named_items(["0.jpg", "1.jpg", "2.jpg", "my yard.jpg"])
X, Y = ("x",), ("y",)


@pytest.mark.parametrize(
    ("items", "text", "labels"),
    [
        (TEXTS, "id,text,label\n2,late,x\n3,torn,y", {0: X, 1: Y}),
        (TEXTS, "id,message,label\n2,late,x\n3,torn,y", {0: X, 1: Y}),
        (TEXTS, "id,text,label\n1,late,x\n4,twice,y", {0: X, 3: Y}),
        (TEXTS, "id,text,label\n1,late,x\n2,torn since edited,y", {0: X, 1: Y}),
        (TEXTS, "text,label\ntwice,x\ntwice,y", {2: X, 3: Y}),
        (NAMED, "number,item,label,node\n0,torn,x,1", {1: X}),
        (NAMED, "id,text,label\nm2,edited,x", {1: X}),
        (load_items(["a", "b", "b"]), "item,label\nb,x\nb,x", {1: X, 2: X}),
        (load_items(["a", "b", "b"]), "item,label\nb (2),y\nb,x", {1: X, 2: Y}),
        (load_items(["a", "b", "b"]), "number,item,label,node,text\n1,b,x,1,b", {1: X}),
        (
            FILES,
            "id,image,label\n1,/data/upload/3/1a2b3c4d-2.jpg,x\n2,/data/upload/3/00ff00ff-0.jpg,y",
            {2: X, 0: Y},
        ),
        (FILES, "id,ocr,label\n1,/data/upload/3/1a2b3c4d-my_yard.jpg,x", {3: X}),
        (FILES, "image,label\n/data/local-files/?d=my%20yard.jpg,x", {3: X}),
        (named_items(["007", "010", "100", "200"]), "item,label\n7,x\n100,y\n200,y", {0: X, 2: Y, 3: Y}),
        (FILES, "id,url,label\n1,https://example.org/2.jpg?key=a/b,x", {2: X}),
        (FILES, "filename,label\n2_jpg.rf.0a1b2c.jpg,x", {2: X}),
        (NAMED, "text,label,answer\nlate,x,accept\ntorn,x,reject", {0: X}),
        (named_items(["007.png", "010.png"]), "item,label\n10,x", {1: X}),
        (NAMED, "id\tlabel\n[t]\t[t]\nm1\tx", {0: X}),
        (NAMED, "category,text,label\nx,late,TRUE\nx,torn,FALSE\ny,late,FALSE\ny,wet,TRUE", {0: X, 2: Y}),
        (NAMED, "text,label\nlate,True\ntorn,N/A", {0: ("True",)}),
        (NAMED, "Sub-Category,text,Category\ny,late,x\n,torn,y", {0: X + Y, 1: Y}),
        (NAMED, "text,Name,Tier 2,Tier 1\nlate,y,y,x", {0: X + Y}),
        (NAMED, "text,label\nlate,x > CD/DVD\ntorn,A/V", {0: ("x", "CD/DVD"), 1: ("A/V",)}),
        (NAMED, "text,label\nlate,x>y\ntorn,age>65", {0: X + Y, 1: ("age>65",)}),
        (
            NAMED,
            'text,label\nlate,C#\ntorn,"food, drink"\nwet,[other]',
            {0: ("C#",), 1: ("food, drink",), 2: ("[other]",)},
        ),
        (NAMED, 'text,label\nlate,"[{""taxonomy"": [[""x"", ""y""]]}]"\ntorn,[]', {0: X + Y}),
        (NAMED, """text,label\nlate,"{""choices"": [""x""]}"\ntorn,['y']""", {0: X, 1: Y}),
    ],
)
def test_the_exports_of_other_tools(write, items, text, labels):
    assert read_labels(write(text), items) == labels


@pytest.mark.parametrize(
    ("items", "text", "cause"),
    [
        (NAMED, "id,text,label\nm1,late,x\nm2,wet,y", "Line 3 .* in 'id'"),
        (TEXTS, "id,text,label\n1,of another collection,x", "'of another collection', which is none"),
        (FILES, "id,image,label\n1,other.jpg,x", "'other.jpg', which is none"),
        (named_items(["07", "007"]), "item,label\n7,x", "which is none"),
        (NAMED, "category,text,label\nx,late,1\nx,torn,0", "member=label"),
        (NAMED, "text,category,subcategory\nlate,x,y\ntorn,,z", "Line 3 .* none above it"),
        (NAMED, "text,label\nlate,x#y", "several labels joined by '#'"),
        (NAMED, "text,label\nlate,x; y", "several labels joined by ';'"),
        (NAMED, 'text,label\nlate,"x,y"', "several labels joined by ','"),
        (NAMED, "text,label\nlate,{x: y}", "JSON with no label"),
        (TEXTS, "number,item,label,node,text\n0,2,x,1,late", "Line 2 .* in 'text'"),
        (NAMED, "text,label\nlate,x|y", "several labels"),
        (NAMED, 'text,label\nlate,"x, y"\ntorn,x\nwet,y', "several labels joined by ','"),
        (NAMED, """text,label\nlate,"['x', 'y']\"""", "several labels in a JSON list"),
        (NAMED, 'text,label\nlate,"[{""taxonomy"": [[""x""], [""y""]]}]"', "several labels"),
        (NAMED, 'text,label\nlate,"[{""start"": 0}]"', "JSON with no label"),
    ],
)
def test_an_export_that_could_be_misread_is_refused(write, items, text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(text), items)


def test_each_remedy_of_those_refusals_works(write):
    path = write("category,text,label\nx,late,1\ny,torn,0")
    assert read_labels(path, NAMED, columns="member=label") == {0: X}
    assert read_labels(path, NAMED, columns="label=label") == {0: ("1",), 1: ("0",)}
    assert read_labels(path, NAMED, columns="label=category,member=") == {0: X, 1: Y}
    assert read_labels(write("text,level_1\nlate,x#y"), NAMED) == {0: ("x#y",)}
    assert read_labels(write("text,label\nlate,x#y"), NAMED, [("x#y",)]) == {0: ("x#y",)}
    assert read_labels(write("id,text,label\n1,other,x"), TEXTS, columns="item=id") == {0: X}


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("id,text,label\n2,late,x", "go by 'text', since the numbers in 'id'"),
        ("id,message,label\n1,of another collection,x", "no other column confirms"),
        ("text,label,is_right\nlate,x,False", "member=is_right"),
        ("text,label\nlate,x\ntorn,NA", "'NA' stands for no name"),
        ("text,category,intent\nlate,x,y", "not its 'intent'"),
    ],
)
def test_what_a_table_leaves_in_doubt_gets_a_notice(write, caplog, text, notice):
    assert read_labels(write(text), TEXTS) == {0: X}
    assert notice in caplog.text
