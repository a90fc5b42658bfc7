import csv
import gzip
import json

import numpy as np
import pytest

from hke_jax.data.answer_files.reading import ProgramName, read_answers
from hke_jax.errors import InputError

ROWS = [[0, 1, 2], [3, 2, 0], [1, 3, 2]]
ANIMALS = ["ant", "bee", "cat", "dog"]
SALMON = """head,left,right,winner,puid,loser,left_filename,right_filename,head_filename,winner_filename
0,2,1,1,u1,2,cat.png,bee.png,ant.png,bee.png
3,2,0,2,u2,0,cat.png,ant.png,dog.png,cat.png
1,3,2,3,u1,2,dog.png,cat.png,bee.png,dog.png
"""
TRIPLET_TOOLS = """head,winner,loser,worker_id,Center,Left,Right,Answer,sampleAlg
0,1,2,1,ant,cat,bee,bee,random
3,2,0,2,dog,cat,ant,cat,random
2,2,0,2,cat,ant,cat,cat,check
1,3,2,1,bee,dog,cat,dog,validation
"""
JSPSYCH = """trial_type,worker_id,stimulus,response,trial_category,choices
button,u1,"<p>Ready, set</p>",0,,"[""Yes"",""No""]"
keys,u1,img/ant.png,1,random,"[""img/cat.png"",""img/bee.png""]"
keys,u1,+,null,,
keys,u2,img/dog.png,0,validation,"[""img/cat.png"",""img/ant.png""]"
keys,u2,img/dog.png,null,random,"[""img/bee.png"",""img/ant.png""]"
keys,u1,img/bee.png,0,random,"[""img/dog.png"",""img/cat.png""]"
"""
QUALTRICS = """StartDate,a,b,odd
Start Date,"First,
please",Second item,Which differs?
"{""ImportId"":""startDate""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}","{""ImportId"":""QID3""}"
1 May,ant,bee,cat
1 May,dog,cat,ant
2 May,bee,dog,cat
"""
THINGS = """image1 image2 image3 choice RT noise_ceiling subject_id
3 1 2 1 900 0 u1
4 1 3 2 800 0 u2
2 4 3 3 700 0 u1
""".replace(" ", "\t")
PSYCHOPY = """im1,im2,im3,intro.keys,key_resp.keys,key_resp.rt,participant,
,,,space,,,u1,
cat,ant,bee,,left,1.2,u1,
dog,ant,cat,,['down'],[0.8],u1,
dog,ant,bee,,None,,u1,
bee,dog,cat,,right,2.1,u1,
"""


@pytest.fixture
def read(tmp_path):
    def read(text, names=None, name="answers.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_answers([tmp_path / name], names, **options)

    return read


def next_query(center, left, right, **answer):
    shown = {"left": left, "center": center, "right": right}
    return {"target_indices": [{"index": item, "label": label} for label, item in shown.items()], **answer}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,odd\n0,1,2\n3,2,0\n1,3,2", {}),
        ("odd,a,b\n2,0,1\n0,3,2\n2,1,3", {}),
        ("\ufeffA;B;Odd\r\n0;1;2\r\n\r\n;;\r\n3,0;2,0;0,0\r\n1;3;2\r\n", {}),
        ("a\tb\todd\n0.0\t1.0\t2.0\n3e+00\t 2 \t0\n1\t3\t2", {}),
        ("A b odd study, spring\n\nnote,Odd one out,b,a\nx,2,1,0\n,0,2,3\n,2,3,1", {}),
        ("a,b,odd\n0,1,2\n3,2,0\n1,3,2\nEnd of session", {}),
        ("a,b,odd\n0,1,2\na,b,odd\n3,2,0\n1,3,2", {}),
        ("a,b,c,odd\n2,0,1,2\n3,0,2,0\n1,3,2,2.0", {}),
        ("a,b,c,odd\n2,0,1,0\n3,0,2,1\n1,3,2,2", {"answer_format": "odd_position"}),
        ("a,b,c,position\n2,0,1,1\n3,0,2,2\n1,3,2,3", {}),
        ("a,b,odd\n1,2,3\n4,3,1\n2,4,3", {"numbering": "1"}),
        ("a,b,odd\nant,bee,cat\ndog,cat,ant\nbee,dog,cat", {}),
        ("0 1 2\n3  2 0 \n1 3 2", {"answer_format": "things"}),
        ("3\t1\t2\t1\t7\n4\t1\t3\t2\t7\n2\t4\t3\t3\t8", {"answer_format": "things"}),
        ("p1,p2,p3,odd\n2,0,1,2\n3,0,2,0\n1,3,2,2", {}),
        ("```csv\na,b,odd\nant,bee,cat\ndog,cat,ant\nbee,dog,cat\n```", {}),
        (QUALTRICS, {}),
        (THINGS, {}),
        (THINGS, {"answer_format": "things"}),
        pytest.param(f"a,b,odd,log\n0,1,2,{'x' * 200_000}\n3,2,0,\n1,3,2,", {}, id="long cell"),
        ("x,y,z,odd\n0,1,2,9\n3,2,0,9\n1,3,2,9", {"columns": "a=x, B=Y,odd=z"}),
        ("a,b,c,odd\n0,1,7,2\n3,2,7,0\n1,3,7,2", {"columns": "c="}),
        ('x,y,z,"Which, then?"\n2,0,1,x\n3,0,2,Y\n1,3,2,z', {"columns": "a=x,b=y,choice=Which, then?,c=z"}),
        (PSYCHOPY, {"columns": "a=im1,b=im2,c=im3,odd=key_resp.keys", "keys": ["left", "down", "right"]}),
        ("My study\nx,y,z\n2,0,1\n0,3,2\n2,1,3", {"answer_format": "odd_first"}),
    ],
)
def test_every_spelling_gives_the_clean_file_s_answers(read, text, options):
    answers, _, names = read(text, **options)
    assert (answers.triplets.tolist(), answers.anchored.any(), len(names)) == (ROWS, False, 4)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("far,anchor,near\n2,0,1\n0,3,2\n2,1,3", {}),
        ("anchor,left,right,choice\n0,2,1,1\n3,2,0,Left\n1,3,2,3", {}),
        ("0,1,2\n3,2,0\n1,3,2", {"answer_format": "anchored"}),
        ("anchor,left,right,position\n0,2,1,2\n3,2,0,1\n1,3,2,1", {}),
        (
            "top,l,r,key\n0,2,1,J\n3,2,0,f\n1,3,2,f",
            {"columns": "anchor=top,left=l,right=r,near=key", "keys": "fj"},
        ),
        ("head,winner,loser,left,right\n0,1,2,f,j\n3,2,0,f,j\n1,3,2,f,j", {}),
    ],
)
def test_anchored_rows_stay_anchored(read, text, options):
    answers = read(text, **options).answers
    assert (answers.triplets.tolist(), answers.anchored.all()) == (ROWS, True)


@pytest.mark.parametrize("text", [SALMON, TRIPLET_TOOLS, JSPSYCH])
def test_exports_give_their_answers_people_and_names(read, text):
    answers, people, names = read(text)
    assert (answers.triplets.tolist(), answers.anchored.all()) == (ROWS, True)
    assert (answers.participant.tolist(), len(people)) == ([0, 1, 0], 2)
    assert [name.removeprefix("img/").removesuffix(".png") for name in names] == ANIMALS


@pytest.mark.parametrize("text", [SALMON, TRIPLET_TOOLS, JSPSYCH])
def test_names_outrank_an_export_s_numbers(read, text):
    files = [f"zoo/{name}.JPG" for name in reversed(ANIMALS)]
    assert read(text, files).answers.triplets.tolist() == (3 - np.array(ROWS)).tolist()


def test_numbers_serve_items_that_have_no_names(read):
    assert read(SALMON, list("01234")).answers.triplets.tolist() == ROWS


def test_next_keeps_answered_queries(read, caplog):
    people = {
        "u1": [next_query(0, 2, 1, index_winner=1), next_query(0, 3, 1)],
        "u2": [next_query(3, 2, 0, index_winner=2), next_query(1, 3, 2, index_winner=3)],
    }
    answers, names, _ = read(json.dumps({"participant_responses": people}), name="next.json")
    assert (answers.triplets.tolist(), answers.participant.tolist(), names) == (ROWS, [0, 1, 1], ["u1", "u2"])
    assert "1 row with no answer" in caplog.text


def test_jspsych_s_json_needs_no_categories(read):
    trials = [
        {"stimulus": "Ready?", "choices": ["Yes", "No"], "response": 0},
        {"stimulus": "ant.png", "choices": ["cat.png", "bee.png"], "response": 1},
    ]
    assert read(json.dumps(trials), name="trials.json").answers.triplets.tolist() == ROWS[:1]


def test_a_folder_s_files_are_joined_in_order(tmp_path):
    (tmp_path / "1.csv.gz").write_bytes(gzip.compress(b"a,b,odd,participant\ndog,bee,cat,7.0", mtime=0))
    (tmp_path / "2.csv").write_text("anchor,near,far,participant\nant,dog,bee,7")
    (tmp_path / "._2.csv").write_bytes(b"\xff")
    answers, people, names = read_answers([tmp_path])
    assert (answers.triplets.tolist(), answers.anchored.tolist()) == ([[3, 1, 2], [0, 3, 1]], [False, True])
    assert (people, names) == (["7"], ANIMALS)


def test_checks_and_unanswered_rows_are_counted_and_repeats_kept(read, caplog):
    answers = read("a,b,odd\n0,1,2\n1,1,2\n0,1,\n0,1,NA\n0,2\n0,1,2").answers
    assert answers.triplets.tolist() == [[0, 1, 2]] * 2
    assert "1 row with an item twice" in caplog.text and "3 rows with no answer" in caplog.text


def test_names_that_look_alike_get_a_notice(read, caplog):
    assert len(read("a,b,odd\nant,bee,cat\nAnt.,cat,bee").item_names) == 4
    assert "'Ant.' and 'ant' are read as two items" in caplog.text


def test_each_vote_is_an_answer(read):
    answers = read("anchor,near,far,votes_near,votes_far\n0,1,2,2,1\n1,0,2,1,0").answers
    assert answers.triplets.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 1], [1, 0, 2]]


PICTURES = sorted(f"{number}.png" for number in range(12))


@pytest.mark.parametrize(
    ("names", "row", "numbering", "readings"),
    [
        (PICTURES, "0,2,10", "auto", "'2.png'.*'10.png'.*=names.*=places for"),
        (PICTURES, "0,2,10", "0", "'2.png'.*'10.png'.*=names.*=places for"),
        (sorted([*PICTURES[1:], "12.png"]), "1,2,12", "auto", "'2.png'.*'10.png'.*=places_from_1"),
    ],
)
def test_numbers_that_are_both_names_and_other_places_are_refused(read, names, row, numbering, readings):
    with pytest.raises(InputError, match=f"Line 2 .*{readings}"):
        read(f"a,b,odd\n{row}", names, numbering=numbering)


@pytest.mark.parametrize(
    ("numbering", "items"), [("names", [1, 4, 2]), ("places", [1, 2, 10]), ("places_from_1", [0, 1, 9])]
)
def test_each_reading_of_such_numbers_has_its_flag(read, numbering, items):
    assert read("a,b,odd\n1,2,10", PICTURES, numbering=numbering).answers.triplets.tolist() == [items]


def test_places_that_agree_with_the_names_need_no_flag(read):
    assert read("a,b,odd\n0,2,3", ["0.png", "1.png", "2.png", "3.png"]).answers.triplets.tolist() == [
        [0, 2, 3]
    ]


def test_places_in_text_order_or_from_one_get_a_notice(read, caplog):
    read("a,b,odd\n1,2,3", ["img1.png", "img10.png", "img2.png", "img3.png"])
    assert "'img10.png' before 'img2.png'" in caplog.text and "--numbering=1" in caplog.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1,2\n3,2,0", {}, "no header.*--answer_format"),
        ("a,b,c\n0,1,2", {}, "no header"),
        ("a,b,odd\n0,1,2", {"answer_format": "odd_first"}, "contradicts"),
        ("a,b,odd\n0,1,2", {"answer_format": "last"}, "must be one of"),
        ("7,0,1,2", {"answer_format": "odd_last"}, "4 columns"),
        ("a,b,odd\n1,2,3\n\n4,3,1", {"names": ANIMALS}, "Line 4 .*'4'.*start at 1"),
        ("a,b,odd\n0,2,3\n9,3,1", {"names": ANIMALS}, "Line 3 .*from 0 to 3; check --items"),
        ("a,b,odd\n0,1,-1", {}, "Line 2 .*negative"),
        ("a,b,odd\n0,1,2", {"numbering": "1"}, "Line 2 .*do not start at 1"),
        ("a,b,odd\n0,1,2.5", {}, "Line 2 .*'2.5'"),
        ("a;b;odd\n0;1;1.000", {}, "Line 2 .*'1.000'"),
        ("a,b,odd\n0,1,2\n0,l,3", {}, "Line 3 .*'l'"),
        ("a,b,odd\n0,1,99999999999", {}, "limit"),
        ("a,b,odd\nant,bee,eel", {"names": ANIMALS}, "Line 2 .*'eel'.*no item"),
        ("a,b,odd\nant,bee,cat", {"names": list("012")}, "only numbers"),
        ("a,b,odd\nx,y,z", {"names": ["a/x.png", "b/x.png", "y.png", "z.png"]}, "'a/x.png' or 'b/x.png'"),
        ("a,b,c,odd\n4,5,6,1", {}, "Line 2 .*odd_position"),
        ("anchor,left,right,winner\n0,1,2,3", {}, "Line 2 .*neither option"),
        ("head,left,right,winner,loser\n" + "0,1,2,3,2\n0,1,2,1,2\n" * 3, {}, "Line 2 .*3 of its 6"),
        ("a,b,z,odd\n0,1,2,0\n0,1,2,1\n0,1,3,1\n0,1,2,2", {}, "--columns=c=TITLE, with one of 'z'"),
        ("x,y,z\n0,1,2", {"columns": "a=x,b=y,odd=w"}, "no column 'w' for the role odd.*'x', 'y', 'z'"),
        ("x,y,z\n0,1,2", {"columns": "a=x,b=y,far=z"}, "make no question"),
        ("a,b,odd\n0,1,2", {"columns": "who=a"}, "role=title"),
        ("a,b,c,odd\n0,1,2,f", {"keys": "fj"}, "3 different --keys"),
        ("a,b,odd\n0,1,2", {"keys": "fgh"}, "--keys"),
        ("query,ref1,ref2,n_select\n0,1,2,3", {}, "Line 2 .*only 2 references"),
        ('a\tb\todd\n"ant\tbee\tcat\ndog"\tbee\tcat', {}, "Line 2 .*line 3 closes"),
        ("a,b,odd\n0,1,2,3", {}, "Line 2 .*more cells"),
        ("a,b,odd,odd\n0,1,2,3", {}, "two columns"),
        ("a,b,odd\n", {}, "no answer"),
        ("", {}, "empty"),
        ("a,b,odd".encode("utf-16"), {}, "UTF-8"),
        (gzip.compress(b"a,b,odd\n0,1,2", mtime=0)[:-6], {"name": "cut.csv.gz"}, "gzip"),
        ("PK", {"name": "answers.xlsx"}, "answers.xlsx .*save it again"),
        ('{"participant_responses": {"u": [{"index_winner": 1}]}}', {"name": "n.json"}, "Query 1"),
        ("{", {"name": "n.json"}, "not valid JSON"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_input_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(InputError, match="more than 5,000,000"):
        read("anchor,near,far,votes_near,votes_far\n0,1,2,5000000,1")
    monkeypatch.setattr("hke_jax.data.text_files.MAX_TEXT_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="larger than"):
        read(gzip.compress(b"0,1,2\n" * 1000), name="large.csv.gz")


@pytest.mark.parametrize(
    ("name", "answer_format", "count", "anchored"),
    [
        ("salmon_responses.csv", "salmon", 200, True),
        ("next_participants.json", "next", 200, True),
        ("jspsych_trials.csv", "jspsych", 91, True),
        ("triplettools_triplets.csv", "triplettools", 182, True),
        ("things_triplets.txt", "things", 200, False),
        ("things_noise_ceiling.tsv", "things", 200, False),
    ],
)
def test_real_exports(shared_data, name, answer_format, count, anchored):
    answers = read_answers([shared_data / "raw_formats" / name], answer_format=answer_format).answers
    assert answers.anchored.tolist() == [anchored] * count


def test_a_ranked_trial_gives_the_triplets_that_it_implies(read):
    text = "session,n_select,query,ref1,ref2,ref3,ref4\ns1,2,0,4,3,2,1\ns2,1,1,2,0,,"
    answers, people, _ = read(text)
    assert answers.triplets.tolist() == [[0, 4, 3], [0, 4, 2], [0, 4, 1], [0, 3, 2], [0, 3, 1], [1, 2, 0]]
    assert (answers.anchored.all(), answers.participant.tolist(), people) == (
        True,
        [0] * 5 + [1],
        ["s1", "s2"],
    )


def test_references_beyond_a_trial_s_number_are_padding(read, caplog):
    text = "query,ref1,ref2,ref3,n_reference,n_select\n1,2,3,0,2,1\n1,,,,2,1"
    assert read(text).answers.triplets.tolist() == [[1, 2, 3]]
    assert "1 row with no answer" in caplog.text


def test_the_first_answer_shows_a_shift_of_the_numbers(read):
    said = []
    read(THINGS, say=said.append)
    assert "item 2 (written 3) is the odd one" in said[-1]


def test_the_reading_is_described(read):
    said = []
    read("rt,odd,who,first,second\n1,1,u,1,2\n2,3,u,0,1", ANIMALS, say=said.append)
    lines = "\n".join(said).splitlines()
    assert lines[1:3] == ["  Roles: a='first', b='second', odd='odd'", "  Ignored: 'rt', 'who'"]
    assert "--columns=participant=" in lines[3]
    assert lines[4].startswith("  Line 3 of") and "'dog' is the odd one beside 'ant' and 'bee'" in lines[4]


@pytest.mark.parametrize(
    ("title", "columns"), [("PROLIFIC_PID", ""), ("who", "participant=x,participant=who")]
)
def test_a_column_of_people(read, title, columns):
    assert read(f"a,b,odd,{title}\n0,1,2,u1\n0,1,2,u2", columns=columns).participants == ["u1", "u2"]


@pytest.mark.parametrize(
    "text",
    [
        "head,left,right,winner,loser\n0,2,1,1,2\n0,1,2,3,2\n3,2,0,2,0\n1,3,2,3,2",
        "head,left,right,winner\n0,2,1,1\n0,1,2,3\n3,2,0,2\n1,3,2,3",
        "a,b,c,odd\n0,1,2,2\n0,1,2,3\n3,2,0,0\n1,3,2,2",
    ],
)
def test_a_few_choices_that_were_not_offered_are_left_out_and_counted(read, caplog, text):
    assert read(text).answers.triplets.tolist() == ROWS
    assert "Left out: 1 row whose choice was not offered (first: Line 3" in caplog.text


def test_next_s_present_export_has_names(read):
    def query(*items, **answer):
        shown = zip(("center", "left", "right"), items, strict=True)
        targets = [
            {
                "target_id": item,
                "label": label,
                "primary_description": f"https://example.org/{ANIMALS[item]}.png",
            }
            for label, item in shown
        ]
        return {"target_indices": targets, **answer}

    people = {
        "u1": [query(0, 2, 1, target_winner=1), query(0, 3, 1)],
        "u2": [query(3, 2, 0, target_winner=2), query(1, 3, 2, target_winner=3)],
    }
    text = json.dumps({"participant_responses": people})
    answers, names, _ = read(text, name="next.json")
    assert (answers.triplets.tolist(), answers.participant.tolist(), names) == (ROWS, [0, 1, 1], ["u1", "u2"])
    files = [f"{name}.png" for name in reversed(ANIMALS)]
    assert read(text, files, name="next.json").answers.triplets.tolist() == (3 - np.array(ROWS)).tolist()


def test_salmon_s_json_is_read_as_its_csv(read):
    rows = csv.DictReader(SALMON.splitlines())
    records = [{key: int(cell) if cell.isdigit() else cell for key, cell in row.items()} for row in rows]
    answers, people, names = read(json.dumps(records), name="responses.json")
    assert (answers.triplets.tolist(), answers.anchored.all()) == (ROWS, True)
    assert (people, names) == (["u1", "u2"], [f"{name}.png" for name in ANIMALS])


LONG = ["0,1,2", "3,2,0", "1,3,2", "0,1,2", "1,2,3", "0,3,1", "2,0,1"]


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ([LONG, LONG], 7),
        ([LONG, LONG[:4], LONG[:6]], 7),
        ([LONG[:4][::-1], LONG[::-1]], 7),
        ([LONG[:5], LONG[2:]], 7),
        ([LONG, [*LONG[:4], "3,1,2", *LONG[5:]]], 14),
    ],
    ids=["twice", "growing", "newest first", "continued", "another person"],
)
def test_answers_that_were_exported_twice_count_once(tmp_path, caplog, files, count):
    for name, lines in enumerate(files):
        (tmp_path / f"{name}.csv").write_text("\n".join(["a,b,odd", *lines]))
    assert read_answers([tmp_path]).answers.size == count
    assert ("count once" in caplog.text) == (count == 7)


def test_two_people_who_agree_count_twice(tmp_path):
    for name in "uv":
        (tmp_path / f"{name}.csv").write_text(
            "a,b,odd,participant" + "".join(f"\n{row},{name}" for row in LONG)
        )
    assert read_answers([tmp_path]).answers.size == 14


OWN = """person,kind,state,marked,examples,unsure,source,excluded,numbers,item_1,item_2,item_3,item_4,label_1
'=ann,odd_one_out,given,1,,,person,no,2 0 1,cat,'=ant,bee,,
'=ann,check,given,3,1,,person,no,0 1 2 3,'=ant,bee,cat,dog,
bo,anchored,given,3,1,,person,no,3 0 2,dog,'=ant,cat,,
bo,triplet,given,1 2 3,,,person,no,0 1 2,'=ant,bee,cat,,
bo,triplet,skipped,,,,person,no,0 1 3,'=ant,bee,dog,,
bo,sort,given,,,,person,no,1,bee,,,,insect
cy,triplet,given,1,,,person,yes,0 1 2,'=ant,bee,cat,,
gpt,triplet,given,2,,,model,no,1 2 3,bee,cat,dog,,
"""


def test_a_studys_own_table_gives_its_picks_among_three(read, caplog):
    answers, people, names = read(OWN)
    assert (answers.triplets.tolist(), answers.anchored.tolist()) == (ROWS, [False, True, False])
    assert (people, list(names)) == (["=ann", "bo", "gpt"], ["=ant", *ANIMALS[1:]])
    assert [isinstance(name, ProgramName) for name in people] == [False, False, True]
    assert "Left out 4 of the rows" in caplog.text and "Left out 1 of the rows" in caplog.text
    assert read(OWN, names[::-1]).answers.triplets.tolist() == (3 - np.array(ROWS)).tolist()


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("2 0 1", "2 0", "Line 2 .* three numbers"),
        ("anchored,given,3", "anchored,given,1", "Line 4 .* position 2 or 3"),
        (",no,", ",yes,", "no answer about three different items"),
    ],
)
def test_a_studys_own_table_with_a_mistake_is_refused(read, right, wrong, words):
    with pytest.raises(InputError, match=words):
        read(OWN.replace(right, wrong))
