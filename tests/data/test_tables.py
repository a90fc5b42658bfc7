"""Tables of texts and of labels: their columns' roles, and what could be misread."""

import pytest

from hke_jax import InputError, Study
from hke_jax.data.items import Items, load_items, named_items
from hke_jax.data.known import read_labels
from hke_jax.data.labels import load_labelled
from tests.tiny_models import write_bert

PICTURES = named_items(sorted(f"{number}.png" for number in range(12)))
CLASSES = [f"c{name.removesuffix('.png')}" for name in PICTURES.names]
TICKETS = "ticket,title,body,topic\nt1,Hi,lost card,card\nt2,Hi,no refund,money\nt3,Hi,new pin,card\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def rows(header, row):
    return header + "".join(f"\n{row.format(number, 11 - number)}" for number in range(12))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (rows("picture,category", "{0}.png,c{0}"), ""),
        (rows("picture,category", "{0},c{0}"), ""),
        (rows("id,category,stimulus", "{1},c{0},photos/{0}.png"), ""),
        (rows("pair,picture,kind", "{1}.png,{0}.png,c{0}"), "item=picture,label=Kind"),
    ],
)
def test_labels_go_by_the_column_that_names_the_items(write, text, columns):
    path = write(text)
    assert load_labelled(PICTURES, path, columns=columns).classes.tolist() == CLASSES
    assert read_labels(path, PICTURES, columns=columns) == {at: (name,) for at, name in enumerate(CLASSES)}


@pytest.mark.parametrize("title", ["", "index", "split"])
def test_labels_beside_no_names_keep_their_order(write, caplog, title):
    cells = [f"{'train' if title == 'split' else row},{label}" for row, label in enumerate(CLASSES)]
    assert load_labelled(PICTURES, write("\n".join([f"{title},label", *cells]))).classes.tolist() == CLASSES
    assert ("in their order" in caplog.text) == (title == "split")


@pytest.mark.parametrize("row", ["x{0},c{0}", "{0}5,c{0}"])
def test_labels_of_other_things_are_taken_in_order_only_if_that_is_asked(write, row):
    path = write(rows("specimen,label", row))
    with pytest.raises(InputError, match=r"differ in 'specimen'.*--columns=item="):
        load_labelled(PICTURES, path)
    assert load_labelled(PICTURES, path, columns="item=").classes.tolist() == [f"c{n}" for n in range(12)]


def test_equal_texts_in_the_items_order_keep_their_own_labels(write):
    items = Items("text", ["x", "y", "z"], texts=["bank", "bank", "fig"])
    path = write("text,label\nbank,river\nbank,money\nfig,fruit")
    assert load_labelled(items, path).classes.tolist() == ["river", "money", "fruit"]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (rows("", "{0}.png,"), "", "lacks labels"),
        (
            rows("picture,category", "{0}.png,c").replace("\n3.png", "\nx.png"),
            "",
            "no label for the item '3.png'",
        ),
        (rows("picture,kind,size", "{0}.png,c,1"), "", "--columns=label=TITLE with one of 'picture', 'kind'"),
        (rows("picture,kind", "{0}.png,c"), "label=sort", "no column 'sort' for the role label.*'kind'"),
        (rows("picture,label", "{0}.png,c"), "item=photo", "no column 'photo' for the role item"),
    ],
)
def test_labels_that_cannot_be_placed_are_refused(write, text, columns, message):
    with pytest.raises(InputError, match=message):
        load_labelled(PICTURES, write(text), columns=columns)


def test_columns_name_texts_names_and_labels(write):
    items, classes, _ = load_labelled(write(TICKETS), columns="text=body,name=ticket,label=topic")
    assert (items.names[0], items.texts[0], classes[0]) == ("t1", "lost card", "card")


def test_a_longer_column_beside_the_texts_is_named(write, caplog):
    assert load_items(write("title,body\nHi,I lost my card")).texts == ["Hi"]
    assert "'title', not the longer 'body'" in caplog.text


def test_a_study_keeps_its_columns_for_later_rows_and_new_tables(write, tmp_path):
    config = {"columns": "text=body,name=ticket", "text_backbone": write_bert(tmp_path)}
    Study.create(tmp_path / "study", write(TICKETS), config).close()
    write(TICKETS + "t4,Hi,late,money\n")
    with Study.open(tmp_path / "study") as study:
        assert study.catalogue.items.texts == ["lost card", "no refund", "new pin", "late"]
        assert study.catalogue.load_new(write(TICKETS, "new.csv")).texts[0] == "lost card"
        assert study.catalogue.load_new(write("text\nfee", "new.csv")).texts == ["fee"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "```csv\ntext\nant\ntitle\nfig\n```"),
        ("t.txt", "```\nant\ntitle\nfig\n```"),
        ("t.csv", "ant\ntitle\nfig"),
        ("t.csv", "My words\nword\nant\ntitle\nfig"),
        (
            "t.csv",
            'id,text\nNo.,Words\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n1,ant\n2,title\n3,fig',
        ),
        ("t.csv", "id,text\n1,ant\nid,text\n2,title\n3,fig"),
    ],
)
def test_only_a_table_s_entries_are_items(write, name, text):
    assert load_items(write(text, name)).texts == ["ant", "title", "fig"]


def test_what_may_be_an_entry_above_the_header_is_named(write, caplog):
    assert load_items(write("ice cream\ntitle\nfig")).texts == ["fig"]
    assert "'ice cream' above it is passed over" in caplog.text


@pytest.mark.parametrize("text", ['text\n"Hi\nmid\n12"\nfig', 'id\ttext\n1\t"Hi\n2\tmid\n\n3\t12"\n4\tfig'])
def test_stray_quotes_that_join_the_rows_of_a_tsv_are_refused(write, text):
    with pytest.raises(InputError, match=r"Line 2 .* opens a quote"):
        load_items(write(text, "t.tsv"))


@pytest.mark.parametrize("text", ['"text"\n"Hi\nyou"\n"fig"', 'text\n"Hi\nyou"\n"a ""fig"""'])
def test_a_tsv_that_shows_it_quotes_by_rule_keeps_its_text_of_several_lines(write, text, caplog):
    first, _ = load_items(write(text, "t.tsv")).texts
    assert first == "Hi\nyou" and "Line 2" in caplog.text


def test_a_text_of_several_lines_stays_one(write, caplog):
    assert load_items(write('id\ttext\n1\t"Hi\nyou"\n2\tfig', "t.tsv")).texts == ["Hi\nyou", "fig"]
    assert not caplog.text
    assert load_items(write('text\n"Hi\nyou"\nfig')).texts == ["Hi\nyou", "fig"]
    assert "Line 2" in caplog.text


@pytest.mark.parametrize("text", ['id,text\n1,"Hi\n2,a, b\n3,you"\n4,"c, d"', 'text\n"Sale\nscreen 27"\nfig'])
def test_stray_quotes_that_join_the_rows_of_a_csv_are_refused(write, text):
    with pytest.raises(InputError, match=r"Line 2 .* opens a quote"):
        load_items(write(text))


def test_prose_of_several_lines_is_no_stray_quote(write, caplog):
    texts = load_items(write('id,text\n1,"Hello,\nhelp"\n2,"Hi\nyou, there"')).texts
    assert texts == ["Hello,\nhelp", "Hi\nyou, there"] and not caplog.text


@pytest.mark.parametrize("text", ['text\n"Big" is 27\n"a"', 'id\ttext\n1\t"Big" is 27\n2\t"a"'])
def test_a_tsv_that_knows_no_quoting_keeps_its_quotes(write, text):
    assert load_items(write(text, "t.tsv")).texts == ['"Big" is 27', '"a"']


def test_a_space_before_a_quote_is_passed_over(write):
    assert load_items(write('id, text\n1, "a, b"\n2, c')).texts == ["a, b", "c"]


@pytest.mark.parametrize("name", ["t.txt", "t.csv", "t.jsonl"])
def test_too_many_lines_are_refused_before_any_is_parsed(write, monkeypatch, name):
    monkeypatch.setattr("hke_jax.data.text_files.MAX_LINES", 10)
    with pytest.raises(InputError, match="more than 10 lines"):
        load_items(write('"\n' * 11, name))
