import errno
import shutil

import numpy as np
import pytest

from hke_jax import Study
from hke_jax.data import mapped
from hke_jax.data.cache import Cache
from hke_jax.data.items import load_items
from hke_jax.storage import items as stored

FEATURES = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch):
    monkeypatch.setattr(mapped, "LEAST_BYTES", 500)
    monkeypatch.setattr(stored, "_PART_BYTES", 100)


def is_mapped(array):
    return isinstance(array.base, np.memmap)


def features_in(folder, **options):
    with Study.open(folder, **options) as study:
        return study.catalogue.inputs()[1].features


def test_a_file_of_features_is_mapped_and_the_study_then_needs_only_its_database(tmp_path):
    np.save(path := tmp_path / "features.npy", np.asfortranarray(FEATURES))
    assert is_mapped(load_items(path).features)
    Study.create(tmp_path / "study", path).close()
    path.unlink()
    shutil.rmtree(tmp_path / "study/cache")
    found = features_in(tmp_path / "study")
    assert is_mapped(found)
    np.testing.assert_array_equal(found, FEATURES, strict=True)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-20], lambda data: data[:300] + bytes(8) + data[308:]]
)
def test_a_damaged_copy_is_made_again(tmp_path, damage):
    Study.create(tmp_path, FEATURES).close()
    [copy] = (tmp_path / "cache").glob("*.npy")
    copy.write_bytes(damage(whole := copy.read_bytes()))
    np.testing.assert_array_equal(features_in(tmp_path), FEATURES)
    assert copy.read_bytes() == whole


def test_the_copy_of_another_study_is_replaced(tmp_path):
    Study.create(tmp_path, FEATURES).close()
    (tmp_path / "study.sqlite").unlink()
    Study.create(tmp_path, -FEATURES).close()
    np.testing.assert_array_equal(features_in(tmp_path), -FEATURES)
    assert len(list((tmp_path / "cache").glob("*.npy"))) == 1


def test_a_full_disk_leaves_the_features_in_memory_and_no_draft(tmp_path, monkeypatch, caplog):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(mapped.zlib, "crc32", fail)
    Study.create(tmp_path, FEATURES).close()
    np.testing.assert_array_equal(features_in(tmp_path), FEATURES)
    assert "No space left" in caplog.text and not list((tmp_path / "cache").iterdir())


def lengths(texts):
    return [[len(text), text.count("a"), 1] for text in texts]


def test_encoded_features_are_mapped_and_follow_their_items(tmp_path, monkeypatch):
    texts, name = ["a" * (n % 7) + "b" * (n % 30 + 1) for n in range(300)], f"{__name__}:lengths"
    (path := tmp_path / "texts.txt").write_text("\n".join(texts))
    with Study.create(folder := tmp_path / "study", path, {"text_backbone": name}) as study:
        assert is_mapped(study.catalogue.inputs()[1].features)
        study.catalogue.encode(texts[::-1])
    with monkeypatch.context() as patch:
        patch.delattr(Cache, "get")
        assert features_in(folder, backbone=name).tolist() == lengths(texts)
    path.write_text("\n".join([*texts, "ccc"]))
    found = features_in(folder, backbone=name)
    assert is_mapped(found)
    assert found.tolist() == lengths([*texts, "ccc"])
    assert len(list((folder / "cache").glob("*.npy"))) == 1
