import json

import pytest

from hke_jax import InputError, read_taxonomy

TAXONOMY = [("animal",), ("animal", "bird"), ("animal", "cat"), ("car",)]


@pytest.fixture
def write(tmp_path):
    def write(text, name):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '{"animal": ["bird", "cat"], "car": null}'),
        ("t.JSON", '[{"name": "animal", "children": [{"name": "bird"}, "cat"]}, "car"]'),
        ("t.txt", "animal\n  bird\n\n  cat  \ncar\n"),
        ("t.md", "- animal\r\n\t- bird\r\n\t- cat\r\n- car"),
        ("t.txt", "animal/bird\nanimal/cat\ncar\n"),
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
        ("t.txt", "# animal\nbird\ncat\n# car\n"),
        ("t.txt", "# Version: 2\n# By: us\nanimal > bird\n# more\nanimal > cat\ncar"),
        ("t.txt", "# Our names\nanimal\n  bird\n  cat\ncar"),
        ("t.csv", "# Version: 2\nanimal,bird\nanimal,cat\ncar"),
        ("t.txt", "# Version: 2\n1 - animal\n30 - animal > bird\n4 - animal > cat\n7 - car"),
        (
            "t.txt",
            "gid://s/a   : animal\ngid://s/a-1 : animal > bird\ngid://s/a-2: animal > cat\ngid://s/c : car",
        ),
        ("t.txt", "animal\n..bird\n..cat\ncar"),
        ("t.txt", "animal>bird\nanimal>cat\ncar"),
        ("t.txt", "animal\n-- bird\n--cat\ncar"),
        ("t.csv", "name\nanimal\n\u2014 bird\n\u2014 cat\ncar"),
        ("t.txt", ".\n├── animal/\n│   ├── bird\n│   └── cat\n└── car\n\n4 directories, 0 files"),
        ("t.txt", "animal\n|-- bird\n`-- cat\ncar"),
        ("t.txt", "1. animal\n1.1 bird\n1.2 cat\n2. car"),
        ("t.md", "- **animal**\n  1. bird\n  2. cat\n- **car**"),
        ("t.yaml", '---\nanimal:\n- bird\n- "cat"\ncar:'),
        (
            "t.tsv",
            "Ids\t\t\tTiers\nUnique ID\tParent\tName\tTier 1\tTier 2\n"
            "2\t1\tbird\tanimal\tbird\n3\t1\tcat\tanimal\tcat\n4\t\tcar\tcar",
        ),
        ("t.csv", "7,animal,bird\n3,animal,cat\n9,car,"),
        ("t.csv", "name,parent\nbird,animal\ncat,animal\ncar,"),
        ("t.csv", "Parent;Child\nanimal;bird\nanimal;cat\n;car"),
        ("t.csv", "idx,name,note,parent_leaf_id\n0,animal,x,\n1,bird,y,0.0\n2,cat,z,0.0\n3,car,,"),
        ("t.csv", "category_id,parent_category_id,category_name\n1,0,animal\n2,1,bird\n3,1,cat\n4,0,car"),
        ("t.csv", "id,name,path\n1,bird,animal > bird\n2,cat,animal > cat\n3,car,car"),
        (
            "t.json",
            json.dumps(
                {
                    "items": [
                        {"value": "animal", "children": [{"value": "bird"}, {"value": "cat"}]},
                        {"value": "car"},
                    ]
                }
            ),
        ),
        (
            "t.json",
            json.dumps(
                [
                    {"id": 1, "name": "animal", "child_ids": [2, 3]},
                    {"id": 2, "name": "bird"},
                    {"id": 3, "name": "cat"},
                    {"id": 4, "name": "car"},
                ]
            ),
        ),
        (
            "t.json",
            json.dumps(
                {
                    "info": {},
                    "categories": [
                        {"id": 1, "name": "bird", "supercategory": "animal"},
                        {"id": 2, "name": "cat", "supercategory": "animal"},
                        {"id": 3, "name": "", "supercategory": "car"},
                    ],
                }
            ),
        ),
        (
            "t.jsonl",
            '{"id": "a", "label": "animal"}\n{"id": "b", "label": "bird", "parentId": "a"}\n'
            '{"id": "c", "label": "cat", "parentId": "a"}\n{"id": "d", "label": "car"}',
        ),
    ],
)
def test_a_taxonomy_in_each_form(write, caplog, name, text):
    assert read_taxonomy(write(text, name)) == TAXONOMY
    assert not caplog.text


@pytest.mark.parametrize("title", ["Our names", "Our names,Their parts"])
def test_what_may_be_a_title_above_bare_rows_is_named_and_kept(write, caplog, title):
    assert read_taxonomy(write(f"{title}\n\nanimal,bird\nanimal,cat\n", "t.csv"))[0] == ("Our names",)
    assert "Line 1 of" in caplog.text and "'Our names', is taken as a name" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.json", '{"animal": ["bird",]}', "not valid JSON .*line 1"),
        ("t.json", '{"animal": true}', "true} where a name belongs"),
        ("t.json", '{"parent": [-1], "node_of_item": [0]}', "a study's tree"),
        ("t.txt", "\n", "holds no names"),
        ("t.json", '{"name": null, "children": [{"name": "a"}]}', "where a name belongs"),
        ("t.json", '{"0": "cat", "1": "dog"}', "where a name belongs"),
        ("t.json", '{"LabelName": "a", "Subcategory": [{"LabelName": "b"}]}', "where a name belongs"),
        ("t.json", '[{"name": "a", "kids": [{"name": "b"}]}]', "where a name belongs"),
        ("t.json", '{"a": {"children": ["b"]}}', "where a name belongs"),
        ("t.json", '[["a", "b"], ["a", "c"], ["b", "d"]]', "'b' on both sides"),
        ("t.txt", "n1 n2\nn1 n3\nn2 n4", "'n2' on both sides"),
        ("t.txt", "a\tb\na\tc\nb\td", "'b' on both sides"),
        ("t.csv", "b,a\nc,a\nd,b", "'b' on both sides"),
        ("t.csv", "cat,It purrs\ndog,It barks\nvan,It rolls", "No two rows"),
        ("t.csv", "cat,pets\ndog,pets\nvan,road", "No two rows"),
        ("t.txt", "pets::cats\npets::dogs", "begin alike, as with 'pets::'"),
        ("t.txt", "n1 n2\nn1 n3", "begin alike"),
        ("t.csv", "level,name\n1,pets\n2,cats", "'level', which may be levels or not"),
        ("t.csv", "Code,Tier,Words\nA1,Tier 1,Arts\nA2,Tier 2,Books", "No two rows"),
        ("t.json", '[{"name": "pets", "subs": ["cats"]}]', "where a name belongs"),
        ("t.yaml", "pets:\n  cats:\n  dogs: ~", "Line 3 .* markup"),
        ("t.txt", "cat: It purrs\ndog: It barks", "more than a name"),
        ("t.csv", "category,owner\nanimal,Ann", "'owner', which may be levels or not"),
        ("t.csv", "id,name,parent_id\n1,a,\n2,b,7", "the id '7', which no row has"),
        ("t.csv", "id,name,parent_id\n1,a,2\n2,b,1", "form a circle"),
        ("t.csv", "id,name,parent_id\n1,a,\n1,b,\n2,c,1", "an id of its own"),
        ("t.nwk", "((cats,dogs)pets,(vans)road);", "Line 1 .* markup"),
        ("t.txt", '<View>\n  <Choice value="pets"/>\n</View>', "Line 1 .* markup"),
        ("t.txt", '{"pets": ["cats"]}', "Line 1 .* markup"),
        ("t.dot", "digraph {\n  a -> b\n}", "Line 1 .* markup"),
        ("t.yaml", "pets: [cats, dogs]\nroad:\n  - vans", "Line 1 .* markup"),
        ("t.yaml", "- name: pets\n  children:\n  - cats", "Line 1 .* markup"),
        ("t.md", "| a | b |\n|---|---|\n| c | d |", "Line 1 .* markup"),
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


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("t.txt", "Audio > CD/DVD Players\nAudio > Food, Drink", ("Audio", "CD/DVD Players")),
        ("t.txt", "age\n  > 65\n  -5 to 5\n  .NET", ("age", "> 65")),
        ("t.txt", "credit card\ncard lost\nnew pin", ("card lost",)),
        ("t.txt", "lost card\nnew card\nold card", ("new card",)),
        ("t.csv", "pets,cats\nroad,vans\nfood,figs", ("road", "vans")),
        ("t.txt", "disks\n2.5 inch drives\n3.5 inch drives", ("2.5 inch drives",)),
        ("t.txt", "sad\n*special\n🙂", ("*special",)),
        ("t.txt", "sad\n🙂", ("🙂",)),
        ("t.json", '[{"id": 1, "name": "a", "children": ["b"]}]', ("a", "b")),
        ("t.json", '[{"name": "a", "owner": "me", "synonyms": ["b"]}]', ("a",)),
        ("t.txt", "tench, Tinca tinca\ngoldfish, Carassius", ("tench, Tinca tinca",)),
        ("t.json", '[{"id": 1, "label": "b/c", "path": ["a", "b/c"]}]', ("a", "b/c")),
        ("t.json", '{"name": ["first", "last"]}', ("name", "last")),
        ("t.csv", "name,parent\nx,a\nx,b", ("b", "x")),
        ("t.csv", "family,genus,species\nFelidae,Felis,catus", ("Felidae", "Felis", "catus")),
    ],
)
def test_names_stay_whole(write, name, text, label):
    assert label in read_taxonomy(write(text, name))


def test_a_slash_in_a_file_of_arrows_gets_a_notice_where_it_may_be_a_path(write, caplog):
    assert ("animal/bird",) in read_taxonomy(write("animal/bird\nanimal > cat", "t.txt"))
    assert "'animal/bird' is one name" in caplog.text


def test_a_rare_slash_among_names_gets_a_notice(write, caplog):
    assert ("CD", "DVD") in read_taxonomy(write("a\nb\nc\nd\nCD/DVD", "t.txt"))
    assert "'CD/DVD' is read as a path" in caplog.text


PAIRS = ["pets,cats", "pets,dogs", "wild,foxes", "wild,wolves"]


def headless(tmp_path, form, extras):
    (path := tmp_path / "names.csv").write_text(
        "\n".join(form.format(*pair.split(","), extra) for pair, extra in zip(PAIRS, extras, strict=True))
    )
    return read_taxonomy(path)


@pytest.mark.parametrize(
    ("form", "extras"),
    [
        ("{0},{1},{2}", [12, 7, 7, 130]),
        ("{0},{2},{1}", [101, 102, 201, 202]),
        ("{2},{0},{1},0.{2}", [1, 2, 3, 4]),
    ],
)
def test_ids_and_counts_beside_headless_levels_are_left_out(tmp_path, form, extras):
    assert headless(tmp_path, form, extras) == headless(tmp_path, "{0},{1}", extras)


@pytest.mark.parametrize(
    ("form", "extras", "column"),
    [
        ("{0},{1},{2}", ["furry", "loyal", "sly", "rare"], 3),
        ("{0},{1},{2}", ["", "ask Ann whether to keep", "", ""], 3),
        ("{0},{1},{2}", ["", 12, "", ""], 3),
        ("{0},{1},{2}", ["A1", "A2", "B1", "B2"], 3),
        ("{0},{2},{1}", ["Kept at home.", "Kept at home.", "Not tame.", "Not tame."], 2),
        ("{2},{0},{1}", [12, 7, 7, 130], 1),
    ],
)
def test_a_headless_column_that_may_be_no_level_is_refused(tmp_path, form, extras, column):
    with pytest.raises(InputError, match=f"in column {column}, which tells no rows apart"):
        headless(tmp_path, form, extras)


def test_numbers_that_tell_headless_rows_apart_are_a_level(tmp_path):
    assert ("pets", "kept", "2") in headless(tmp_path, "{0},kept,{2}", [1, 2, 1, 2])
    assert ("2021", "foxes", "a") in headless(tmp_path, "{2},{1},a\n{2},{1},b", [2020, 2020, 2021, 2021])
