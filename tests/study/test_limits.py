"""The limits on labels and on people's names, by every way in."""

import pytest

from hke_jax import InputError, Screen, Study, export_study
from tests.scripted import scripted, tree_of

DEEPEST = tuple(f"level {level}" for level in range(50))
CHECK = Screen("check", (0, 1, 2), 1)


@pytest.fixture
def study(tmp_path):
    with Study.create(tmp_path, 8, strategy=scripted(lambda evidence: tree_of(8))) as study:
        yield study


def node(study, name):
    return {title: number for number, title in study.node_names().items()}[name]


@pytest.mark.parametrize(
    "deepen",
    [
        lambda study: study.set_labels({1: (*DEEPEST, "more")}),
        lambda study: study.set_labels({}, taxonomy=[("a",) * 600]),
        lambda study: study.tell_screens([Screen("sort", [1])], [[(*DEEPEST, "more")]]),
        lambda study: study.new_group([1], "more", node(study, DEEPEST[-1])),
        lambda study: study.move_node(node(study, DEEPEST[0]), node(study, "other")),
        lambda study: study.name_node(0, "root"),
    ],
)
def test_no_label_gets_over_fifty_names(study, deepen):
    study.set_labels({0: DEEPEST, 2: "other"})
    before = study.labels(), study.statements()
    with pytest.raises(InputError, match="at most 50 names"):
        deepen(study)
    assert (study.labels(), study.statements()) == before
    assert study.name_node(node(study, DEEPEST[-1]), "renamed")


@pytest.mark.parametrize("name", ["x" * 201, "caf\udce9", "a\0b"], ids=["long", "surrogate", "null"])
def test_a_persons_name_is_checked_wherever_it_is_given(study, name):
    for call in (
        lambda: study.tell_screens([CHECK], [[]], name),
        lambda: study.tell([0, 1, 2], 2, name),
        lambda: study.ask(1, name),
        lambda: study.tree(name),
        lambda: study.screen_answers(name),
        lambda: study.set_labels({0: "a"}, name, author="ann"),
        lambda: study.leave_out(0, author=name),
    ):
        with pytest.raises(InputError, match="at most 200 characters"):
            call()
    assert not study.log.everybody() and not study.statements()


def test_what_an_earlier_release_stored_past_the_limits_is_still_read(study, tmp_path, monkeypatch):
    name, label = "x" * 1000, tuple(map(str, range(60)))
    with monkeypatch.context() as earlier:
        earlier.setattr("hke_jax.hierarchy.labels.MAX_NAME_LENGTH", 1000)
        earlier.setattr("hke_jax.hierarchy.labels.MAX_DEPTH", 60)
        study.tell_screens([CHECK], [[]], name)
        study.set_labels({7: label})
    assert study.screen_answers(name) == ([CHECK], [[]]) and study.labels()[7] == label
    export_study(study, tmp_path / "out")
    assert "level_60" in (tmp_path / "out/labels.csv").read_text()


def test_three_items_have_one_question_and_then_a_message(tmp_path, caplog):
    with Study.create(tmp_path, 3, strategy=scripted(lambda evidence: tree_of(3))) as study:
        study.tell(study.ask(1), [2])
        assert not caplog.text and not len(study.ask(1))
    assert "no further question" in caplog.text
