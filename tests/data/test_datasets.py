import functools
import gzip
import hashlib
import http.server
import io
import struct
import sys
import tarfile
import threading

import numpy as np
import pytest

from hke_jax.data import archives
from hke_jax.data.labels import load_labelled
from hke_jax.errors import InputError
from tests.picture_files import plain


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves content on loopback in place of one of the original archives."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:

        def publish(name, content):
            (tmp_path / name).write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            monkeypatch.setitem(
                archives.ARCHIVES, name, archives.Archive(url, hashlib.sha256(content).hexdigest())
            )
            return tmp_path / name

        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield publish
        server.shutdown()


def test_cifar10_is_read_from_its_archive_and_downloaded_once(publish):
    images = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, row, label in (("data_batch_2", 1, 9), ("test_batch", 2, 0), ("data_batch_1", 0, 3)):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label]) + images[row].transpose(2, 0, 1).tobytes()))
    served = publish("cifar10", buffer.getvalue())
    items, classes, _ = load_labelled("tfds:cifar10")
    np.testing.assert_array_equal(items.images, images[:2])
    served.unlink()
    assert load_labelled("tfds:cifar10").classes.tolist() == classes.tolist() == ["cat", "truck"]


def test_fashion_mnist_is_read_from_its_archives(publish):
    images = np.random.default_rng(0).integers(256, size=(3, 28, 28, 1), dtype=np.uint8)
    publish("fashion_images", gzip.compress(struct.pack(">4I", 2051, 3, 28, 28) + images.tobytes()))
    publish("fashion_labels", gzip.compress(struct.pack(">2I3B", 2049, 3, 9, 0, 7)))
    items, classes, _ = load_labelled("tfds:fashion_mnist")
    np.testing.assert_array_equal(items.images, images)
    assert classes.tolist() == ["boot", "tshirt", "sneaker"]


def test_a_damaged_or_missing_download_says_where_to_save_the_file(publish):
    served = publish("cifar10", b"original")
    served.write_bytes(b"a login page")
    with pytest.raises(InputError, match=r"arrived damaged.*downloads"):
        load_labelled("tfds:cifar10")
    served.unlink()
    with pytest.raises(InputError, match=r"Cannot download.*404.*downloads"):
        load_labelled("tfds:cifar10")


def test_a_tfds_that_cannot_start_says_what_to_install(tmp_path, monkeypatch):
    refusal = "raise Exception('Detected incompatible Protobuf versions. See the guarantees.')"
    (tmp_path / "tensorflow_metadata.py").write_text(refusal)
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.startswith("tensorflow_metadata")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(InputError, match=r"\(Detected incompatible Protobuf versions\); run `pip install"):
        load_labelled("tfds:mnist")


@pytest.mark.parametrize(
    ("side", "loaded_side", "file_format"), [(6, 6, "array_record"), (None, 128, "parquet")]
)
def test_any_other_set_comes_through_tfds(tmp_path, monkeypatch, side, loaded_side, file_format):
    if file_format == "array_record":
        pytest.importorskip("array_record")
    else:
        monkeypatch.setitem(sys.modules, "array_record", None)
    import tensorflow_datasets as tfds

    def info(self):
        image, label = (
            tfds.features.Image(shape=(side, side, 3)),
            tfds.features.ClassLabel(names=["dark", "light"]),
        )
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict({"image": image, "label": label})
        )

    def examples(self):
        for number in range(4):
            image = io.BytesIO(plain(200 * (number % 2), size=(side or 5 + number, 6)))
            yield number, {"image": image, "label": number % 2}

    members = {"VERSION": tfds.core.Version("1.0.0"), "_info": info, "_generate_examples": examples}
    members["_split_generators"] = lambda self, _: {"train": self._generate_examples()}
    builder = type(f"Tones{loaded_side}", (tfds.core.GeneratorBasedBuilder,), members | {"__module__": "os"})
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    items, classes, _ = load_labelled(f"tfds:{builder.name}")
    assert list(tmp_path.rglob(f"*.{file_format}-*"))
    assert items.images.shape == (4, loaded_side, loaded_side, 3)
    assert (
        sorted(zip(classes, items.images[:, 0, 0, 0], strict=True))
        == [("dark", 0)] * 2 + [("light", 200)] * 2
    )
