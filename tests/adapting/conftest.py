import pytest

from hke_jax.adapting.held_out import Verdict
from hke_jax.adapting.networks import Head


@pytest.fixture
def always_kept(monkeypatch):
    """For tests of what follows from a trained encoder, whose networks are too small to gain anything."""
    monkeypatch.setattr("hke_jax.adapting.training.compared", lambda *arguments: Verdict(1, 0))
    monkeypatch.setattr(Head, "epochs", 2)
