import subprocess
import sys

import pytest

import hke_jax

pytestmark = pytest.mark.oldest


def test_the_core_loads_without_the_heavy_packages():
    script = "import sys; from hke_jax import dual_triplet_loss, select_decorrelated; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "jax" in loaded
    assert not loaded & {
        "sklearn",
        "tensorflow_datasets",
        "orbax",
        "flax",
        "werkzeug",
        "waitress",
        "anywidget",
    }


def test_a_stored_study_can_be_read_without_loading_what_learns():
    script = "import sys; from hke_jax import Study; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"sklearn", "optax", "orbax", "scipy.optimize", "hke_jax.models.concepts.learning"}


def test_every_public_name_loads_and_is_documented():
    for name in hke_jax.__all__:
        assert getattr(hke_jax, name).__doc__, name
    assert not hasattr(hke_jax, "no_such_name")
