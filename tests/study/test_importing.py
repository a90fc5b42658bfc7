import itertools

import pytest

from hke_jax import InputError, Study
from hke_jax.data.answer_files.reading import read_answers
from hke_jax.storage.renaming import rename
from hke_jax.study.importing import import_answers

# Two people take turns, and the first repeats an answer in rows 4 and 8.
ROWS = [(*items, "uv"[row % 2]) for row, items in enumerate(itertools.combinations(range(6), 3))][:12]
ROWS[4] = ROWS[8] = ROWS[0]


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path / "study", 6) as study:
        yield study


@pytest.fixture
def add(study, tmp_path):
    def add(rows, header="a,b,odd,participant", append=True):
        (tmp_path / "a.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return import_answers(study, read_answers([tmp_path / "a.csv"], study.item_names), append)

    return add


def assert_holds(study, rows):
    assert sorted(study.answers().tolist()) == sorted(list(row[:3]) for row in rows)


@pytest.mark.parametrize(
    "export",
    [
        lambda count: ROWS[:count],
        lambda count: ROWS[:count][::-1],
        lambda count: sorted(ROWS[:count], key=lambda row: row[3]),
        lambda count: ROWS[max(count - 6, 0) : count],
    ],
    ids=["in order", "newest first", "by person", "the latest only"],
)
@pytest.mark.parametrize("header", ["a,b,odd,participant", "a,b,odd,note"])
def test_of_later_exports_only_the_new_answers_are_added(study, add, export, header):
    assert [add(export(count), header) for count in (6, 9, 12)] == [6, 3, 3]
    assert_holds(study, ROWS)


def test_an_earlier_export_adds_nothing_and_a_later_one_needs_append(study, add):
    add(ROWS[:9])
    assert add(ROWS[:5], append=False) == 0
    with pytest.raises(InputError, match="--append"):
        add(ROWS, append=False)
    assert_holds(study, ROWS[:9])


def test_a_later_export_may_lack_a_person(add):
    add(ROWS[:6])
    assert add(ROWS[::2]) == 3


def test_a_person_who_was_renamed_since_is_still_recognised(study, add):
    add(ROWS[:6])
    rename(study.database, "u", "w")
    assert add(ROWS) == 6


def test_another_sitting_or_person_keeps_its_repeats(study, add, caplog):
    again = [*ROWS[:5], (2, 1, 0, "v"), *ROWS[6:]]
    other = [(*row[:3], "w") for row in ROWS]
    assert [add(ROWS), add(other), add(again)] == [12, 12, 12]
    assert "11 of the answers equal those of an earlier import" in caplog.text


def test_a_file_that_is_read_again_with_its_people_is_not_counted_twice(study, add, caplog):
    add(ROWS[:9], "a,b,odd,note")
    assert add(ROWS) == 3
    assert "9 of the answers without their participants" in caplog.text


def test_a_program_s_answers_stay_model_labelled(study, add):
    rows = [(*row, "model-labelled" if row[3] == "u" else "") for row in ROWS]
    assert [add(rows[:count], "a,b,odd,participant,source") for count in (6, 12)] == [6, 6]
    stored = study.database.query("SELECT DISTINCT participant, source FROM answers")
    assert sorted(stored) == [("u", "model"), ("v", "imported")]
