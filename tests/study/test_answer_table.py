import datetime

import numpy as np
import pytest

from hke_jax import Screen, Study
from hke_jax.storage.records import Question, Reply
from hke_jax.study.answer_table import write_answers
from tests.scripted import in_stages, tree_of
from tests.studies import put, read_table


@pytest.fixture
def study(tmp_path):
    (tmp_path / "items.txt").write_text("=1+1\nbé\nc, or d\ne\nf\n", encoding="utf-8")
    with Study.create(
        tmp_path / "study", tmp_path / "items.txt", features=np.eye(5), strategy=in_stages(tree_of(5))
    ) as study:
        yield study


def table(study, *participant):
    write_answers(study, path := study.workdir / "answers.csv", *participant)
    return read_table(path)


def test_each_reply_has_its_person_its_order_shown_and_its_time(study):
    put(study, "ann", [4, 0, 2], [1])
    [check] = study.ledger.show("@bob", [Question(Screen("check", (3, 1, 0, 4, 2), 2))])
    study.ledger.record_once("@bob", Reply(check.screen, [4], 7.25, check.id).unsure_of([1, 2]))
    put(study, "ann", [1, 2, 3], None, kind="anchored")
    study.tell_screens([Screen("triplet", (2, 1, 0))], [[]], "program", source="model")
    study.exclude("ann")
    rows = table(study)
    columns = [*list(rows[0])[:7], "source", "excluded", "numbers"]
    assert [[row[column] for column in columns] for row in rows] == [
        ["ann", "odd_one_out", "given", "2", "", "", "1.0", "person", "yes", "4 0 2"],
        ["'@bob", "check", "given", "5", "1", "2 3", "7.25", "person", "no", "3 1 0 4 2"],
        ["ann", "anchored", "skipped", "", "1", "", "1.0", "person", "yes", "1 2 3"],
        ["program", "triplet", "given", "", "", "", "", "model", "no", "2 1 0"],
    ]
    assert [rows[0][f"item_{position}"] for position in range(1, 6)] == ["f", "'=1+1", "c, or d", "", ""]
    assert (study.workdir / "answers.csv").read_text(encoding="utf-8").startswith("\ufeffperson")
    assert datetime.datetime.fromisoformat(rows[0]["time"]).tzinfo == datetime.UTC
    assert table(study, "program") == [{k: v for k, v in rows[3].items() if k not in ("item_4", "item_5")}]


def test_an_undone_answer_is_left_out_and_a_repeat_says_what_it_is_for(study):
    assert table(study) == []
    put(study, "ann", [0, 1, 3], [0])
    study.ledger.undo("ann", 1)
    first = put(study, "ann", [0, 1, 2], [0])
    for person in ("ann", "bob"):
        put(study, person, [2, 0, 1], [0], repeats=first)
    [audit] = study.ledger.show("bob", [Question(Screen("check", (3, 1), 1), audit={})])
    study.ledger.record_once("bob", Reply(audit.screen, [], 1, audit.id))
    assert [row["purpose"] for row in table(study)] == ["learning", "consistency", "agreement", "audit"]


def test_an_anchored_answer_gives_the_nearer_item_and_a_sort_its_labels(study):
    study.tell([[0, 1, 2]], [1], kind="anchored")
    sort = Screen("sort", (3, 1, 0), offers=[["a"], ["a", ("b", "c")], ["a"]])
    study.tell_screens([sort], [["=a", ("b", "c"), None]])
    anchored, sorted_ = table(study)
    assert (anchored["marked"], anchored["label_1"]) == ("2", "")
    columns = "marked", "unsure", "label_1", "label_2", "label_3"
    assert [sorted_[column] for column in columns] == ["1 2", "3", "'=a", "b > c", ""]
