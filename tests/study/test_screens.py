import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hke_jax import Config, InputError, Screen, Study, VirtualParticipant, hierarchy_purity
from hke_jax.screens.answers import question_keys
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.kind import key_of
from hke_jax.study.learning.held_out import held_out_trial
from hke_jax.study.people import comparison as people
from tests.scripted import node_of, scripted, tree_of

CLASSES = np.arange(24) % 4
FEATURES = np.eye(4)[CLASSES] + np.random.default_rng(0).normal(0, 0.05, (24, 4))
EXPERT = VirtualParticipant([[0, 1], [2, 3]], CLASSES)
KNOWING = scripted(lambda evidence: EXPERT.tree)
PAPER = Config(strategy="paper", dimension=4, steps=30, learning_rate=0.01, tree_builder="average")
TRIPLET, CHECK = Screen("triplet", (0, 4, 1)), Screen("check", (0, 4, 8, 1, 12), 2)


@pytest.fixture
def create(tmp_path):
    return lambda strategy=KNOWING, items=FEATURES: Study.create(tmp_path / "study", items, strategy=strategy)


def answer_round(study, count=20, participant=None, **options):
    screens = study.ask_screens(count, participant, **options)
    study.tell_screens(screens, EXPERT.answer_screens(screens, np.random.default_rng(0)), participant)
    return screens


def test_answers_of_any_container_come_back_after_reopening(create):
    with create() as study:
        study.tell_screens([TRIPLET] * 3, [{2}, (), np.arange(3)], "ann")
        study.tell_screens(
            (Screen(kind="check", items=np.array(CHECK.items), examples=np.int8(2)),), [[3, 0]]
        )
        study.tell_screens([], [])
    study = Study.open(study.workdir)
    assert study.screen_answers() == ([TRIPLET] * 3 + [CHECK], [[2], [], [0, 1, 2], [0, 3]])
    assert len(study.screen_answers("ann")[0]) == 3
    assert study.answers().tolist() == [[0, 4, 1]]


def test_a_strategy_sees_every_answer_in_the_order_told(create):
    study = create()
    study.tell_screens([CHECK], [[3]], "ann")
    study.tell([5, 6, 7], 0, "bo")
    study.tell_screens([TRIPLET, TRIPLET], [[], [2]], "ann")
    study.tell([1, 2, 3], 2, "bo", "anchored")
    study.move_item(23, node_of(study.tree(), range(0, 24, 4)))
    _, answers, _, screens, *_ = study.learner.advance("").evidence
    told = answers.take(~(answers.implied & answers.forced))
    assert told.triplets.tolist() == [
        [0, 12, 1],
        [4, 8, 1],
        [0, 4, 1],
        [6, 7, 5],
        [0, 4, 1],
        [1, 3, 2],
    ]
    assert told.forced.tolist() == [False] * 3 + [True, False, True]
    assert told.implied.tolist() == [True] * 3 + [False] * 3
    assert told.participant.tolist() == [0] * 3 + [1, 0, 1]
    assert answers.size > told.size
    assert all(map(np.array_equal, screens[:3], ScreenAnswers.of([CHECK, TRIPLET, TRIPLET], [[3], [], [2]])))
    assert study.answers().tolist() == [[6, 7, 5], [0, 4, 1]]


def test_checks_alone_make_a_person_a_source_and_are_learned(create):
    study = create()
    study.tell_screens([CHECK], [[]], "ann", source="imported")
    assert (people.people(study), study.log.sources()) == (["ann"], {"imported"})
    assert [study.model(name).state.item() for name in ("", "ann", "bo")] == [1, 1, 0]


def test_the_papers_strategy_learns_from_checks_alone(tmp_path):
    study, rng = Study.create(tmp_path, FEATURES, PAPER), np.random.default_rng(0)
    checks = [Screen("check", rng.permutation(24)[:9], 1) for _ in range(60)]
    study.tell_screens(checks, EXPERT.answer_screens(checks, rng))
    trial = held_out_trial(study, study.model("").strategy)
    assert not len(study.answers()) and trial.accuracy > 95


def test_the_papers_strategy_learns_the_tree_from_screens(tmp_path):
    study = Study.create(tmp_path, FEATURES, PAPER.replace(proposals_per_node=50))
    for _ in range(3):
        assert {screen.kind for screen in answer_round(study, 60)} == {"triplet"}
    assert hierarchy_purity(study.tree(), EXPERT.tree) == 100


def test_checks_of_a_strategy_that_proposes_none_show_a_leaf(create):
    screens = create().ask_screens(30, kinds=["check"])
    assert len({key_of(screen) for screen in screens}) == 30
    for screen in screens:
        assert (screen.kind, screen.examples, len(set(screen.items))) == ("check", 3, 11)
        assert len(set(CLASSES[list(screen.items[:3])])) == 1


@pytest.mark.parametrize("kinds", ["triplet", "check"])
def test_screens_stay_within_a_node_and_clear_of_items_left_out(create, kinds):
    study, low = create(), np.flatnonzero(CLASSES < 2)
    study.leave_out(0)
    screens = study.ask_screens(20, kinds=kinds, within=node_of(study.tree(), low[1:]))
    assert len(screens) == 20
    assert {item for screen in screens for item in screen.items} == set(low[1:])


def test_proposals_are_checked_shuffled_and_filled_up(create):
    good = [Screen("check", range(first, first + 11), 3) for first in range(5)]
    bad = [Screen("check", (1, 1, 2), 1), Screen("triplet", (0, 1, 24)), "nonsense", good[0], TRIPLET]
    requests = []

    def propose_screens(key, state, evidence, request):
        requests.append(request)
        return [*good, *bad]

    study = create(KNOWING._replace(propose_screens=propose_screens))
    study.tell(TRIPLET.items, 2)
    screens = study.ask_screens(7)
    assert [key_of(screen) for screen in screens[:5]] == [key_of(screen) for screen in good]
    assert [screen.items[:3] for screen in screens[:5]] == [screen.items[:3] for screen in good]
    assert not set(screens) & set(good)
    assert [screen.kind for screen in screens[5:]] == ["triplet"] * 2 and key_of(TRIPLET) != key_of(
        screens[5]
    )
    assert [screen.kind for screen in study.ask_screens(2)] == ["triplet"] * 2
    assert_array_equal(requests[0].seen, question_keys([TRIPLET.items], False))
    assert (requests[0].kinds, requests[0].pending, requests[1].pending) == (
        ("triplet", "check"),
        [],
        screens,
    )


def test_few_items_get_every_screen_once_and_no_forced_repeat(create):
    study = create(scripted(lambda evidence: tree_of(4)), 4)
    study.ask(1)
    screens = list(itertools.chain.from_iterable(iter(lambda: study.ask_screens(7), [])))
    # Checks with one, two and three examples, each with any of the other items.
    assert len(screens) == len({key_of(screen) for screen in screens}) == 3 + 4 * 7 + 6 * 3 + 4
    assert not len(study.ask(1))


def test_unanswered_screens_come_first_after_reopening(create):
    with create() as study:
        triplets, checks = study.ask_screens(3, "ann"), study.ask_screens(2, "ann", "check")
        study.tell_screens([Screen("triplet", triplets[0].items[::-1])], [[]], "ann")
    study = Study.open(study.workdir, strategy=KNOWING)
    assert study.ask_screens(1, "ann", "check") == checks[:1]
    assert study.ask_screens(5, "ann")[:3] == triplets[1:] + checks[1:]


def test_a_reopened_study_goes_on_as_the_unbroken_one(tmp_path):
    counting = KNOWING._replace(update=lambda key, state, evidence: 100 * state + evidence.screens.size)
    unbroken, broken = (Study.create(tmp_path / name, FEATURES, strategy=counting) for name in "ab")
    for kinds in ("check", "triplet", "check"):
        assert answer_round(broken, 5, kinds=kinds) == answer_round(unbroken, 5, kinds=kinds)
        broken.close()
        broken = Study.open(broken.workdir, strategy=counting)
    assert broken.model("").state.item() == unbroken.model("").state.item() == 51015


def test_a_checkpoint_of_a_state_with_other_parts_is_passed_over_in_silence(create, caplog):
    with create() as study:
        answer_round(study)
        study.tree()
    named = KNOWING._replace(init=lambda key, items: {"n": 0}, update=lambda key, state, evidence: {"n": 7})
    assert Study.open(study.workdir, strategy=named).model("").state == {"n": 7}
    assert list(study.workdir.glob("checkpoints/*")) and not caplog.text


@pytest.mark.parametrize(
    ("screen", "odd", "cause"),
    [
        (Screen("pair", (0, 1)), [], "Screen 1 has the kind 'pair'"),
        (Screen("triplet", (0, 1, 2, 3)), [], "Screen 1 shows 4 items"),
        (Screen("triplet", (0, 1, 2), 1), [], "Screen 1 has 1 examples"),
        (Screen("check", (0, 1, 2)), [], "0 examples; a check has 1 to 3"),
        (Screen("check", range(6), 4), [], "4 examples"),
        (Screen("check", range(10), 1), [], "shows 10 items.* 2 to 9"),
        (Screen("check", (0, 1), 3), [], "shows 2 items"),
        (Screen("triplet", (0, 1, 24)), [], "item 24"),
        (Screen("triplet", (0, 1, -1)), [], "item -1"),
        (Screen("triplet", (0, 1, 2.5)), [], "item numbers"),
        (Screen("check", (5, 1, 5), 1), [], "item 5 twice"),
        ((0, 1, 2), [], "hke_jax.Screen"),
        (TRIPLET, [3], "screen 1 names position 3"),
        (CHECK, [-1], "position -1"),
        (CHECK, [2, 2], "position 2 twice"),
        (CHECK, np.array([False, True]), "list of the position numbers"),
        (TRIPLET, 2, "list of the position numbers"),
        (TRIPLET, None, "list of the position numbers"),
        (TRIPLET, {0, 1}, "screen 1 marks the positions .0, 1. of a triplet"),
    ],
)
def test_a_bad_screen_or_answer_is_named_and_nothing_is_stored(create, screen, odd, cause):
    study = create()
    with pytest.raises(InputError, match=cause):
        study.tell_screens([TRIPLET, screen], [[2], odd])
    assert study.screen_answers() == ([], [])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda study: study.tell_screens([TRIPLET], []), "1 screens need 1 answers, not 0"),
        (lambda study: study.tell_screens(TRIPLET, [2]), "`screens` must be a list"),
        (lambda study: study.tell_screens([TRIPLET], [[2]], source="oracle"), "`source`"),
        (lambda study: study.ask_screens(0), "`count`"),
        (lambda study: study.ask_screens(1, kinds=()), "`kinds`"),
        (lambda study: study.ask_screens(1, kinds=["checks"]), "`kinds`"),
        (lambda study: study.ask_screens(1, within=7), "no node 7"),
    ],
)
def test_a_bad_call_is_named_and_nothing_is_stored(create, mistake, cause):
    study = create()
    with pytest.raises(InputError, match=cause):
        mistake(study)
    assert (study.screen_answers(), study.log.screen_count()) == (([], []), 0)
