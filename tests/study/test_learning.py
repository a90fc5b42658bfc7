"""When a study learns, and what it restores."""

import contextlib
import itertools
import shutil
import threading

import numpy as np
import pytest

from hke_jax import Study, bars, report_progress
from hke_jax.ui.service import Service
from tests.scripted import scripted, tree_of
from tests.waiting import eventually

HALVES = scripted(lambda evidence: tree_of(12, range(6), range(6, 12)))
UPDATES = []


def counting(base=100):
    """Its state spells out the sizes of all its updates, and its questions depend on that."""

    def update(key, state, evidence):
        UPDATES.append(evidence.answers.size)
        return base * state + evidence.answers.size

    def propose(key, state, evidence, request):
        return np.random.default_rng(int(state.item())).permutation(12).reshape(4, 3)

    return HALVES._replace(update=update, propose=propose)


def answer_rounds(study, rounds):
    for _ in range(rounds):
        study.tell(study.ask(2), [0, 0])


@pytest.fixture(autouse=True)
def no_updates_yet():
    UPDATES.clear()


def test_reads_change_neither_the_file_nor_later_questions_nor_later_models(tmp_path):
    read, unread = (Study.create(tmp_path / name, 12, strategy=counting()) for name in "ab")
    for _ in range(3):
        questions = read.ask(2)
        assert questions.tolist() == unread.ask(2).tolist()
        for question in questions:
            read.tell(question, 0), unread.tell(question, 0)
            before = read.database.path.read_bytes()
            read.status(), read.tree(), read.labels(), read.embed(), read.accuracy(), read.conflicts()
            read.predict([0, 1, 2], "ann"), read.statements(), read.label_basis()
            assert read.database.path.read_bytes() == before
    assert read.model("").state.item() == unread.model("").state.item() == 20406


def test_what_was_learned_for_a_read_is_not_learned_again(tmp_path):
    with Study.create(tmp_path, 12, strategy=counting()) as study:
        answer_rounds(study, 1)
        study.tree()
        study.name_node(1, "low")
        answer_rounds(study, 1)
        study.tree()
    assert Study.open(tmp_path, strategy=counting()).model("").state.item() == 204
    assert UPDATES == [2, 4]


@pytest.mark.parametrize("folder", ["study", "study [1]"])
def test_a_study_that_was_never_closed_goes_on_from_its_checkpoint(tmp_path, folder, caplog):
    answer_rounds(Study.create(tmp_path / folder, 12, strategy=counting()), 3)
    assert Study.open(tmp_path / folder, strategy=counting()).model("").state.item() == 20406
    assert UPDATES == [2, 4, 6] and not caplog.text


def test_without_checkpoints_all_is_learned_in_one_update(tmp_path):
    with Study.create(tmp_path / "study", 12, strategy=counting()) as study:
        answer_rounds(study, 5)
        study.snapshot(tmp_path / "copy")
    assert Study.open(tmp_path / "copy", strategy=counting()).model("").state.item() == 10


def test_another_strategy_or_other_settings_never_restore_the_state(tmp_path):
    with Study.create(tmp_path, 12, strategy=counting()) as study:
        answer_rounds(study, 3)
    assert Study.open(tmp_path, strategy=counting(base=10)).model("").state.item() == 6


@pytest.mark.parametrize(("version", "state"), [(1, 20406), (2, 6)])
def test_a_checkpoint_is_known_by_the_models_version(tmp_path, version, state):
    with Study.create(tmp_path, 12, strategy=counting()) as study:
        answer_rounds(study, 3)
        study.ask(1)
        study.change_settings(question="Which?")
    assert Study.open(tmp_path, strategy=counting()._replace(version=version)).model("").state.item() == state


def test_a_checkpoint_of_answers_that_the_study_no_longer_has_is_passed_over(tmp_path):
    with Study.create(tmp_path / "study", 12, strategy=counting()) as study:
        study.snapshot(tmp_path / "earlier")
        answer_rounds(study, 3)
    shutil.copy(tmp_path / "earlier/study.sqlite", tmp_path / "study")
    study = Study.open(tmp_path / "study", strategy=counting())
    study.tell([[0, 1, 2]] * 5, [2] * 5)
    assert study.model("").state.item() == 5


def test_a_long_update_shows_its_progress_and_loses_nothing_to_ctrl_c(tmp_path, monkeypatch):
    steps, stops = [], [KeyboardInterrupt]

    def update(key, state, evidence):
        report_progress(150, 300)
        steps.extend(bars.under_way())
        if stops:
            raise stops.pop()
        return state + evidence.answers.size

    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 0)
    strategy = HALVES._replace(update=update)
    with pytest.raises(KeyboardInterrupt), Study.create(tmp_path, 12, strategy=strategy) as study:
        study.tell([[0, 1, 2]] * 300, [2] * 300)
        study.tree()
    assert ("Learning", 150, 300) in steps
    assert Study.open(tmp_path, strategy=strategy).model("").state.item() == 300


def test_closing_the_page_stops_a_long_update(tmp_path):
    started = threading.Event()

    def update(key, state, evidence):
        started.set()
        for stage in itertools.count():
            report_progress(stage, stage + 1)

    study = Study.create(tmp_path, 12, strategy=HALVES._replace(update=update))
    study.tell([0, 1, 2], 2)
    with contextlib.closing(Service(study)):
        eventually(started.is_set)
    assert "hke-learning_0" not in {thread.name for thread in threading.enumerate()}


def test_no_two_locks_are_taken_in_both_orders(tmp_path, monkeypatch):
    held, orders = threading.local(), set()

    class Watched:
        def __init__(self, lock):
            self.lock = lock

        def __enter__(self):
            self.lock.acquire()
            stack = vars(held).setdefault("stack", [])
            orders.update((outer, self) for outer in stack if self not in stack)
            stack.append(self)

        def __exit__(self, *exception):
            held.stack.pop()
            self.lock.release()

    class Threading:
        Lock = RLock = staticmethod(lambda: Watched(threading.RLock()))

    for module in [
        "storage.database",
        "study.study",
        "study.learning.learner",
        "study.curation.curation",
        "study.catalogue",
        "study.learning.background",
        "ui.tree.views",
    ]:
        monkeypatch.setattr(f"hke_jax.{module}.threading", Threading)
    with Study.create(tmp_path, 12, strategy=HALVES) as study, contextlib.closing(Service(study)) as service:
        question = service.call("screen", {"person": "ann"})["question"]
        state = service.call(
            "reply", {"person": "ann", "question": question["id"], "answer": [0], "seconds": 1}
        )
        service.call("take_back", {"person": "ann", "reply": state["last_reply"]})
        seen = {
            "owner": "",
            "version": eventually(lambda: service.call("tree", {"owner": ""})["tree"])["version"],
        }
        service.call("move_items", seen | {"items": [0], "node": 2})
        service.call("leave_out_items", seen | {"items": [1]})
        (
            study.set_labels({5: ["five"]}),
            study.bring_back(1),
            study.ask_screens(2, audit=True),
            study.ask_screens(2, kinds="check"),
        )
        answer_rounds(study, 2)
    assert len(orders) >= 4 and not {(inner, outer) for outer, inner in orders} & orders
