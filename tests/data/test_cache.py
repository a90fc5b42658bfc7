from hke_jax.data.cache import Cache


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
