import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_configure(config):
    """Workers and commands share what they compile. JAX reads these when it is first imported."""
    # Tests compile much and compute little. test_installation.py runs with XLA's defaults.
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1"
        " --xla_llvm_disable_expensive_passes=true",
    )
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("compiled")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the sample data in ../shared/data, which is not part of the project")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """Keeps every test from reading or filling the user's own cache."""
    folder = tmp_path_factory.mktemp("user_cache")
    monkeypatch.setenv("HKE_CACHE_DIR", str(folder))
    return folder
