from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hke_jax.storage.checkpoints import restore_checkpoint, save_checkpoint

BLANK = {"weights": 0}


def restored(folder, last_step):
    step, state = restore_checkpoint(folder, last_step, BLANK)
    return step, np.asarray(state["weights"]).tolist()


def test_arrays_come_back_with_their_values_shapes_and_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = {
        "empty": np.zeros((0, 3), np.int32),
        "scalar": np.float64(1 / 3),
        "nested": (np.array([[True], [False]]), None, np.array([2**40, -1]), jnp.arange(11.0)),
    }
    save_checkpoint(Path("relative"), 1, state)
    step, back = restore_checkpoint(Path("relative"), 1, jax.tree.map(lambda leaf: 0, state))
    assert step == 1
    jax.tree.map(lambda a, b: assert_array_equal(a, b, strict=True), back, state)


def test_a_random_key_comes_back_as_a_key(tmp_path):
    save_checkpoint(tmp_path, 1, [jax.random.key(7)])
    assert restore_checkpoint(tmp_path, 1, [jax.random.key(0)])[1][0] == jax.random.key(7)


def test_only_the_newest_is_kept(tmp_path):
    assert restored(tmp_path, 9) == (0, 0)
    for step in (9, 10, 10):
        save_checkpoint(tmp_path, step, {"weights": np.array([step])})
    assert [path.name for path in tmp_path.iterdir()] == ["10"]
    assert restored(tmp_path, 12) == (10, [10])


def test_one_that_is_ahead_of_the_study_is_never_used(tmp_path):
    """A database restored from a copy goes on differently, and may come to the same step."""
    save_checkpoint(tmp_path, 5, {"weights": np.ones(1)})
    assert restored(tmp_path, 3) == (0, 0)
    assert restored(tmp_path, 5) == (0, 0)


def test_one_that_was_cut_off_while_saving_is_passed_over(tmp_path):
    (tmp_path / "2.orbax-checkpoint-tmp").mkdir()
    assert restored(tmp_path, 2) == (0, 0)
    save_checkpoint(tmp_path, 2, {"weights": np.ones(1)})
    assert restored(tmp_path, 2) == (2, [1])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:20])])
def test_a_damaged_one_makes_way_for_a_new_one(tmp_path, caplog, damage):
    save_checkpoint(tmp_path, 1, {"weights": np.ones(1)})
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        damage(path)
    assert restored(tmp_path, 1) == (0, 0)
    assert "learning again" in caplog.text
    save_checkpoint(tmp_path, 1, {"weights": np.ones(1)})
    assert restored(tmp_path, 1) == (1, [1])


def test_one_of_another_structure_is_not_used(tmp_path):
    save_checkpoint(tmp_path, 1, [np.ones(1), np.ones(1)])
    assert restored(tmp_path, 1) == (0, 0)


@pytest.mark.parametrize(("place", "weights"), [("file/below", np.ones(1)), ("free", object())])
def test_a_failure_to_save_is_only_a_warning(tmp_path, caplog, place, weights):
    (tmp_path / "file").touch()
    save_checkpoint(tmp_path / place, 1, {"weights": weights})
    assert "the answers are safe" in caplog.text
