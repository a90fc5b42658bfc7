import numpy as np

from hke_jax.storage import items
from hke_jax.storage.database import Database


def test_an_array_comes_back_whole_from_many_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(items, "_PART_BYTES", 20)
    array = np.arange(14, dtype=np.float32).reshape(7, 2)
    with Database.create(tmp_path) as database:
        items.write_array(database, "features", array)
        assert database.query("SELECT count(*) FROM arrays") == [(4,)]
        np.testing.assert_array_equal(items.read_array(database, "features"), array, strict=True)
        assert items.read_array(database, "images") is None
