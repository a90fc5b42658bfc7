import dataclasses

import numpy as np
import pytest

from hke_jax import Screen
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.kind import key_of
from hke_jax.screens.marking import WIDTH
from hke_jax.screens.transcript import Told, Transcript


def test_a_screen_is_an_immutable_value_however_it_is_built():
    screen = Screen("check", list(np.arange(3)), np.int64(1))
    assert {screen} == {Screen(kind="check", items=(0, 1, 2), examples=1)}
    assert all(type(number) is int for number in (*screen.items, screen.examples))
    assert key_of(screen) == key_of(Screen("check", (0, 2, 1), 1)) != key_of(Screen("check", (1, 0, 2), 1))
    with pytest.raises(dataclasses.FrozenInstanceError):
        screen.kind = "triplet"


def test_an_unknown_item_leaves_a_check_and_takes_a_screen_that_needed_it():
    screens = [Screen("triplet", (0, 1, 2)), Screen("check", (0, 1, 2, 3), 2), Screen("check", (0, 1, 2), 1)]
    told = Transcript.of(map(Told, [1, 2, 3], [0] * 3, ["person"] * 3, screens, [[2], [0, 3], [1]]))
    left = told.renumbered(np.array([-1, 0, 1, 2]))
    assert (left.ids.tolist(), left.screens.examples.tolist()) == ([2], [1])
    assert left.screens.items[0, :4].tolist() == [0, 1, 2, -1] and left.screens.marked[0].nonzero()[0] == [2]


def test_a_check_implies_only_rows_of_an_example_a_kept_item_and_a_marked_one():
    rng = np.random.default_rng(0)
    screens = [Screen("check", range(rng.integers(3, WIDTH - 1)), rng.integers(1, 4)) for _ in range(300)]
    odd = [np.flatnonzero(rng.random(len(screen.items)) < 0.4) for screen in screens]
    implied, rows = ScreenAnswers.of(screens, odd).implied_by_checks()
    for (example, kept, marked), row in zip(implied.triplets, rows, strict=True):
        assert example < screens[row].examples and example < kept < len(screens[row].items)
        assert np.isin([example, kept, marked], odd[row]).tolist() == [False, False, True]
    telling = [
        row
        for row, (screen, marks) in enumerate(zip(screens, odd, strict=True))
        if 0 < len(marks) < len(screen.items) - 1 and set(range(screen.examples)) - set(marks)
    ]
    assert np.unique(rows).tolist() == telling and np.bincount(rows).max() == 4


def test_forced_triplets_read_by_columns_are_those_read_one_by_one():
    items, marked, anchored = np.array([[4, 0, 2], [3, 9, 1]]), np.array([0, 2]), np.array([False, True])
    screens = Screen("odd_one_out", items[0]), Screen("anchored", items[1], 1)
    slow = Transcript.of(map(Told, [1, 5], [0, 1], ["person", "model"], screens, [[0], [2]]))
    quick = Transcript.of_forced(([1, 5], [0, 1], [0, 3]), anchored, items, marked)
    assert (quick.answers.tobytes(), quick.marks.tobytes()) == (slow.answers.tobytes(), slow.marks.tobytes())
