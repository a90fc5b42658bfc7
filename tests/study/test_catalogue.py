import contextlib
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from hke_jax import Study
from hke_jax.config import Config
from hke_jax.data.cache import Cache
from hke_jax.data.files import Files
from hke_jax.data.items import load_items
from hke_jax.encoders import dinov2, sentence
from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.study.catalogue import Catalogue
from tests import tiny_models
from tests.picture_files import deep, plain, tones, truncated_photo, write_folder, write_zip
from tests.ui.samples import clip

PIXELS = Config(backbone="pixels", image_size=4)
PHOTOS = {"a.png": plain(10), "b.png": plain(20), "c.png": plain(30), "d.png": plain(40)}
IMAGES = np.arange(4, dtype=np.uint8).reshape(4, 1, 1, 1) * np.full((5, 6, 1), 50, np.uint8)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    return PIXELS.replace(
        backbone=tiny_models.write_dinov2(tmp_path_factory.mktemp("dinov2")),
        text_backbone=tiny_models.write_bert(tmp_path_factory.mktemp("bert")),
    )


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "photos", PHOTOS)


@pytest.fixture
def workdir(tmp_path):
    return tmp_path / "study"


def reopen(workdir, config=PIXELS, items=None):
    database = Database.open(workdir)
    try:
        return Catalogue.open(database, config, workdir, items)
    finally:
        database.close()


def create(workdir, items, config=PIXELS, features=None):
    with Database.create(workdir) as database:
        Catalogue.create(database, items, features, config, workdir)
    return reopen(workdir, config)


def tone_of_row(catalogue):
    rows, inputs = catalogue.inputs()
    return dict(zip(rows.tolist(), inputs.images[:, 0, 0, 0].tolist(), strict=True))


def test_arrays_need_nothing_but_the_study(tmp_path, workdir):
    np.savez(tmp_path / "a.npz", images=IMAGES)
    np.save(tmp_path / "features.npy", np.eye(4))
    create(workdir, tmp_path / "a.npz", features=tmp_path / "features.npy")
    (tmp_path / "a.npz").unlink()
    (tmp_path / "features.npy").unlink()
    catalogue = reopen(workdir, Config())
    assert catalogue.inputs()[1].images is None
    np.testing.assert_array_equal(catalogue.inputs()[1].features, np.eye(4))
    np.testing.assert_array_equal(catalogue.inputs(pixels=True)[1].images, IMAGES)
    assert reopen(workdir, items=IMAGES).items.names == ["0", "1", "2", "3"]
    with pytest.raises(InputError, match="other items"):
        reopen(workdir, items=IMAGES + 1)


def test_counts_and_clips_that_are_not_encoded_have_no_inputs(tmp_path):
    clips = write_folder(tmp_path / "clips", {f"{name}.mp4": name.encode() for name in "abc"})
    for number, source in enumerate([3, clips]):
        rows, inputs = create(tmp_path / str(number), source, Config(video_frames=0)).inputs(pixels=True)
        assert (rows.tolist(), inputs) == ([0, 1, 2], (3, None, None))


@pytest.mark.parametrize(
    ("items", "features", "message"),
    [
        (0, None, "only 0"),
        ([], None, "only 0"),
        (np.eye(2), None, "needs 3 items, and there are only 2"),
        (4, np.eye(3), "3 rows of features for 4 items"),
        (3, [[0], [1], [np.inf]], "row 2"),
    ],
)
def test_mistakes_name_their_cause(workdir, items, features, message):
    with pytest.raises(InputError, match=message):
        create(workdir, items, features=features)


def test_items_keep_their_numbers_when_files_are_added_renamed_replaced_or_removed(workdir, folder):
    create(workdir, folder).inputs()
    (folder / "a.png").rename(folder / "z.png")
    (folder / "b.png").unlink()
    write_folder(folder, {"c.png": plain(33, size=(9, 9)), "0.png": plain(50)})
    catalogue = reopen(workdir)
    assert catalogue.items.names == ["z.png", "b.png", "c.png (replaced)", "d.png", "0.png", "c.png"]
    assert catalogue.present.tolist() == [True, False, False, True, True, True]
    assert tone_of_row(catalogue) == {0: 10, 1: 20, 2: 30, 3: 40, 4: 50, 5: 33}
    write_folder(folder, {"back.png": PHOTOS["b.png"], "c.png": PHOTOS["c.png"]})
    assert reopen(workdir).items.names == ["z.png", "back.png", "c.png", "d.png", "0.png", "c.png (replaced)"]


@pytest.mark.parametrize("source", ["folder", "paths", "own features"])
def test_other_content_under_an_items_name_never_passes_for_it(workdir, folder, source):
    items = sorted(map(str, folder.iterdir())) if source == "paths" else folder
    served = create(workdir, items, features=np.eye(4) if source == "own features" else None)
    write_folder(folder, {name: plain(100 + n, size=(9, 9)) for n, name in enumerate(PHOTOS)})
    with pytest.raises(InputError, match="gone, changed"):
        served.thumbnail(0, 64)
    catalogue = reopen(workdir)
    assert catalogue.items.names[:4] == [f"{name} (replaced)" for name in PHOTOS]
    assert catalogue.present.tolist() == [False] * 4 + [True] * 4 * (source != "own features")
    write_folder(folder, {"a.png": PHOTOS["a.png"]})
    catalogue = reopen(workdir)
    assert catalogue.items.names[0] == "a.png" and catalogue.present[:2].tolist() == [True, False]
    assert Image.open(io.BytesIO(catalogue.thumbnail(0, 64))).getpixel((0, 0)) == (10, 10, 10)


def test_the_lengths_of_clips_are_read_once(workdir, tmp_path, monkeypatch):
    folder = write_folder(
        tmp_path / "clips", {f"{seconds}.wav": clip(8000 * seconds) for seconds in (1, 2, 7)}
    )
    assert create(workdir, folder).clock.reading.tolist() == [1, 2, 7]
    monkeypatch.delattr("hke_jax.data.clips.seconds")
    assert reopen(workdir).clock.reading.tolist() == [1, 2, 7]


def test_files_that_swap_names_keep_their_numbers(workdir, folder):
    create(workdir, folder)
    for old, new in (("a.png", "spare"), ("b.png", "a.png"), ("spare", "b.png")):
        (folder / old).rename(folder / new)
    write_folder(folder, {"a.png": PHOTOS["b.png"]})  # Also when the files were written in the same instant.
    assert tones(reopen(workdir).items) == [10, 20, 30, 40]


def test_identical_files_are_distinct_items(workdir, tmp_path):
    folder = write_folder(tmp_path / "same", dict.fromkeys(PHOTOS, plain(7)))
    assert tone_of_row(create(workdir, folder)) == dict.fromkeys(range(4), 7)
    (folder / "b.png").unlink()
    assert reopen(workdir).present.tolist() == [True, False, True, True]


@pytest.mark.parametrize("pack", [write_folder, write_zip])
def test_a_source_that_is_gone_removes_nothing(workdir, tmp_path, caplog, pack):
    source = pack(tmp_path / "drive", PHOTOS)
    before = tone_of_row(create(workdir, source))
    moved = source.rename(source.with_stem("moved"))
    catalogue = reopen(workdir)
    with pytest.raises(InputError, match=r"Cannot read a\.png"):
        catalogue.thumbnail(0, 64)
    assert catalogue.present.all()
    assert tone_of_row(catalogue) == before
    assert "stay as they were" in caplog.text
    reopen(workdir, items=moved)
    assert tones(reopen(workdir).items) == [10, 20, 30, 40]


def test_another_folder_is_refused_as_the_new_place(workdir, tmp_path, folder):
    create(workdir, folder)
    with pytest.raises(InputError, match="none of this study's items"):
        reopen(workdir, items=write_folder(tmp_path / "other", {"a.png": plain(1)}))


def test_new_files_join_neither_a_subsample_nor_given_features(tmp_path, folder, caplog):
    create(tmp_path / "features", folder, features=np.eye(4))
    write_folder(folder, {"e.png": plain(50)})
    assert len(reopen(tmp_path / "features")) == 4
    assert "without features: e.png" in caplog.text
    assert tones(create(tmp_path / "subsample", load_items(folder).subset([0, 2, 3])).items) == [10, 30, 40]


def test_a_picture_found_corrupt_later_is_named_and_left_out(workdir, folder, caplog):
    catalogue = create(workdir, write_folder(folder, {"b2.jpg": truncated_photo()}))
    assert tone_of_row(catalogue) == {0: 10, 1: 20, 3: 30, 4: 40}
    assert catalogue.present.tolist() == [True, True, False, True, True]
    assert "b2.jpg" in caplog.text


def test_a_text_file_may_be_reordered_extended_and_edited(workdir, tmp_path, pretrained):
    path = tmp_path / "texts.csv"
    path.write_text("id,text\n1,a cat\n2,a dog\n3,red car")
    create(workdir, path, pretrained).inputs()
    path.write_text("id,text\n4,blue car\n3,red car\n2,a red dog\n1,a cat")
    catalogue = reopen(workdir, pretrained)
    texts = ["a cat", "a dog", "red car", "blue car", "a red dog"]
    assert (catalogue.items.texts, catalogue.present.tolist()) == (texts, [True, False, True, True, True])
    expected = sentence.encode(pretrained.text_backbone, texts)
    np.testing.assert_allclose(catalogue.inputs()[1].features, expected, atol=1e-5)


def test_features_are_computed_once_for_every_thread_study_and_place(
    workdir, tmp_path, folder, pretrained, user_cache, monkeypatch
):
    catalogue = create(workdir, folder, pretrained)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(catalogue.inputs, [True, False] * 4))
    assert all(result is results[0] for result in results)
    assert catalogue.encoding_progress() == (4, 4)
    features = results[0][1].features
    shown = np.array([10, 20, 30, 40], np.uint8).reshape(4, 1, 1, 1) * np.ones((224, 224, 3), np.uint8)
    np.testing.assert_allclose(features, dinov2.encode(pretrained.backbone, shown), atol=1e-5)

    monkeypatch.delattr(dinov2, "encode")
    create(tmp_path / "second", write_zip(tmp_path / "zip", PHOTOS), pretrained).inputs()
    shutil.rmtree(user_cache)
    moved = (tmp_path / "second").rename(tmp_path / "moved")
    np.testing.assert_array_equal(reopen(moved, pretrained).inputs()[1].features, features)


def test_new_items_are_encoded_as_the_studys_own(workdir, folder, pretrained):
    catalogue = create(workdir, folder, pretrained)
    own = catalogue.inputs(pixels=True)[1]
    write_folder(folder, {"cut.jpg": truncated_photo()})
    items, inputs = catalogue.encode([folder / "cut.jpg", folder / "c.png"], pixels=True)
    assert items.names == ["c.png"]
    np.testing.assert_array_equal(inputs.features, own.features[2:3])
    np.testing.assert_array_equal(inputs.images, own.images[2:3])
    np.testing.assert_array_equal(catalogue.encode(own.features[:1])[1].features, own.features[:1])


def test_new_picture_files_take_the_shape_of_the_studys_arrays(workdir, folder):
    _, inputs = create(workdir, IMAGES).encode(folder / "b.png")
    np.testing.assert_array_equal(inputs.images, np.full((1, 5, 6, 1), 20))


@pytest.mark.parametrize(
    ("own", "new", "message"),
    [
        (np.eye(3), np.eye(2), "have 2 features and the study's have 3"),
        (np.eye(3), IMAGES, "give the new items' features"),
        (IMAGES, np.zeros((1, 2, 2, 3)), r"shape \(2, 2, 3\) and the study's have \(5, 6, 1\)"),
        (IMAGES, ["a text"], "give picture items"),
        (3, np.eye(3), "cannot place new ones"),
    ],
)
def test_new_items_of_another_form_are_refused(workdir, own, new, message):
    with pytest.raises(InputError, match=message):
        create(workdir, own).encode(new)


def test_thumbnails_are_bounded_and_cached(workdir, folder):
    catalogue = create(workdir, write_folder(folder, {"e.jpg": plain(99, "JPEG", (800, 400))}))
    thumbnail = catalogue.thumbnail(4, 200)
    picture = Image.open(io.BytesIO(thumbnail))
    assert (picture.format, picture.size, picture.getpixel((0, 0))) == ("JPEG", (200, 100), (99, 99, 99))
    assert Image.open(io.BytesIO(catalogue.thumbnail(0, 200))).format == "PNG"
    (folder / "e.jpg").unlink()
    assert catalogue.thumbnail(4, 200) == thumbnail


def test_a_new_study_scans_its_items_once(workdir, folder, monkeypatch, caplog):
    write_folder(folder, {"broken.png": b"not a picture"})
    scans, scan = [], Files.scan
    monkeypatch.setattr(Files, "scan", lambda *arguments: scans.append(1) or scan(*arguments))
    with Study.create(workdir, folder, PIXELS.replace(strategy="random")) as study:
        assert len(scans) == 1
        study.ask(1)
    assert ["broken.png" in line for line in caplog.messages] == [True]


def deep_folder(folder, *values):
    return write_folder(folder, {f"{value}.tif": deep(value) for value in values})


def first_tones(inputs):
    return inputs.images[:, 0, 0, 0].tolist()


def test_new_pictures_are_shown_on_the_studys_scale(tmp_path, workdir, caplog):
    folder = deep_folder(tmp_path / "cells", 2000, 4000, 5100)
    catalogue = create(workdir, folder)
    assert first_tones(catalogue.inputs()[1]) == [100, 200, 255]
    assert Image.open(io.BytesIO(catalogue.thumbnail(1, 8))).getpixel((0, 0)) == (200,) * 3
    assert first_tones(catalogue.encode(deep_folder(tmp_path / "new", 200))[1]) == [10]
    assert first_tones(catalogue.encode(np.full((1, *catalogue.inputs()[1].images.shape[1:]), 200))[1]) == [
        10
    ]
    assert not caplog.messages
    (deep_folder(folder, 1000, 9000) / "5100.tif").unlink()
    assert first_tones(reopen(workdir).inputs()[1]) == [100, 200, 255, 50, 255]
    assert "from 0 to 5100, and the new ones from 0 to 9000" in caplog.text


def test_new_arrays_are_on_the_studys_scale(tmp_path):
    def images(*values, dtype):
        return np.array(values, dtype).reshape(-1, 1, 1, 1)

    catalogue = create(tmp_path / "deep", images(2000, 4000, 5100, dtype=np.uint16))
    assert first_tones(catalogue.encode(images(1000, dtype=np.uint16))[1]) == [50]
    catalogue = create(tmp_path / "ordinary", images(0, 0.5, 1, dtype=float))
    assert [first_tones(catalogue.encode(images(v, dtype=float))[1]) for v in (0.2, 51)] == [[51], [51]]


def test_cached_features_are_not_shared_between_scales(tmp_path, pretrained):
    dim = create(tmp_path / "a", deep_folder(tmp_path / "dim", 1000, 2000, 3000), pretrained)
    bright = create(tmp_path / "b", deep_folder(tmp_path / "bright", 1000, 20000, 30000), pretrained)
    assert np.abs(dim.inputs()[1].features[0] - bright.inputs()[1].features[0]).max() > 1e-3


def test_a_study_without_a_scale_gets_one_and_drops_its_old_thumbnails(tmp_path, workdir):
    digests = create(workdir, deep_folder(tmp_path / "cells", 2000, 4000, 5100)).items.digests()
    with contextlib.closing(Database.open(workdir)) as database:
        database.query("DELETE FROM settings WHERE key = 'tones'")
    Cache(workdir / "cache").put("thumbnail/2/8", {digests[1]: b"nearly white"})
    assert Image.open(io.BytesIO(reopen(workdir).thumbnail(1, 8))).getpixel((0, 0)) == (200,) * 3
    (tmp_path / "cells/5100.tif").unlink()
    assert reopen(workdir).items.picture(1).getpixel((0, 0)) == (200,) * 3
