import sys

import pytest

from hke_jax.data.cache import Cache, user_cache_folder


def test_results_are_kept_by_recipe_and_digest(tmp_path):
    Cache(tmp_path / "new").put("one", {"a": b"1", "b": b"2"})
    assert Cache(tmp_path / "new").get("one", ["b", "c"]) == {"b": b"2"}
    assert Cache(tmp_path / "new").get("two", ["b"]) == {}


def test_a_damaged_cache_is_named_once_and_acts_as_empty(tmp_path, caplog):
    (tmp_path / "cache.sqlite").write_text("not a database" * 100)
    cache = Cache(tmp_path)
    cache.put("one", {"a": b"1"})
    assert cache.get("one", ["a"]) == {}
    assert ["cache.sqlite" in line for line in caplog.messages] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own places")
def test_the_users_cache_is_where_the_environment_says(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "/caches")
    places = {"HKE_CACHE_DIR": tmp_path / "mine", "XDG_CACHE_HOME": "/caches/hke_jax"}
    monkeypatch.setenv("HKE_CACHE_DIR", "~/mine")
    for variable, place in places.items():
        assert str(user_cache_folder()) == str(place)
        monkeypatch.delenv(variable)
    assert user_cache_folder() == tmp_path / ".cache/hke_jax"
