import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hke_jax.storage.checkpoints import Checkpoints

pytestmark = pytest.mark.oldest

STATE = {"weights": np.ones(1)}


@pytest.mark.parametrize("folder", ["plain", "study [1]", "a*b? 猫"])
def test_arrays_come_back_with_their_values_shapes_and_types(tmp_path, folder):
    state = {
        "empty": np.zeros((0, 3), np.int32),
        "scalar": np.float64(1 / 3),
        "nested": (np.array([[True], [False]]), None, np.array([2**40, -1]), jnp.ones(3, jnp.bfloat16)),
    }
    checkpoints = Checkpoints(tmp_path / folder, "recipe")
    checkpoints.save("model", [1, "note"], state)
    note, back = checkpoints.restore("model", jax.tree.map(lambda leaf: 0, state))
    assert note == [1, "note"]
    jax.tree.map(lambda a, b: assert_array_equal(a, np.asarray(b), strict=True), back, state)


def test_a_random_key_comes_back_as_a_key(tmp_path):
    checkpoints = Checkpoints(tmp_path, "recipe")
    checkpoints.save("model", 1, [jax.random.key(7)])
    assert checkpoints.restore("model", [jax.random.key(0)])[1][0] == jax.random.key(7)


def test_only_the_newest_is_kept_and_only_for_its_own_recipe(tmp_path, caplog):
    checkpoints = Checkpoints(tmp_path, "recipe")
    assert checkpoints.restore("model", STATE) is None
    for step in (9, 10):
        checkpoints.save("model", step, STATE)
    assert len(list(tmp_path.iterdir())) == 1 and checkpoints.restore("model", STATE)[0] == 10
    assert Checkpoints(tmp_path, "other").restore("model", STATE) is None and not caplog.text


@pytest.mark.parametrize("damage", [lambda data: data[:20], lambda data: b"", lambda data: b"\x01"])
def test_a_damaged_one_makes_way_for_a_new_one(tmp_path, caplog, damage):
    checkpoints = Checkpoints(tmp_path, "recipe")
    checkpoints.save("model", 1, STATE)
    [path] = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert checkpoints.restore("model", STATE) is None and "learning again" in caplog.text
    checkpoints.save("model", 1, STATE)
    assert checkpoints.restore("model", STATE)[0] == 1


def test_one_of_another_structure_is_not_used(tmp_path):
    checkpoints = Checkpoints(tmp_path, "recipe")
    checkpoints.save("model", 1, [np.ones(1), np.ones(1)])
    assert checkpoints.restore("model", STATE) is None


@pytest.mark.parametrize(("place", "weights"), [("file/below", np.ones(1)), ("free", object())])
def test_a_failure_to_save_is_only_one_warning(tmp_path, caplog, place, weights):
    (tmp_path / "file").touch()
    checkpoints = Checkpoints(tmp_path / place, "recipe")
    for step in range(2):
        checkpoints.save("model", step, {"weights": weights})
    assert caplog.text.count("the answers are safe") == 1
