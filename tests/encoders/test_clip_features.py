import io
import sys

import numpy as np
import pytest

from hke_jax import Study
from hke_jax.data import clips
from tests import tiny_models
from tests.data.test_clips import FORMATS, tagged
from tests.picture_files import write_folder
from tests.ui.samples import tone, video

SHADES = np.arange(0, 240, 12, dtype=np.uint8)[:, None, None, None] * np.ones((16, 32, 3), np.uint8)


@pytest.mark.oldest
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_decoded(format):
    [samples] = clips.excerpts(io.BytesIO(tagged(format)), 16_000, 5, 4)
    assert len(samples) == pytest.approx(16_000, rel=0.1) and samples.std() > 0.1
    assert len(clips.frames(io.BytesIO(tagged(format)), 2, 8)) == (2 if FORMATS[format][1] else 0)


def test_a_long_sound_gives_excerpts_from_all_of_it():
    rising = tone(np.repeat(100 * np.arange(1, 11), 8000), 10)
    parts = clips.excerpts(io.BytesIO(rising), 8000, 1, 4)
    assert [np.abs(np.fft.rfft(part)).argmax() for part in parts] == [100, 500, 900]


@pytest.mark.oldest
@pytest.mark.parametrize("format", ["mov", "webm"])
def test_frames_come_from_all_of_a_video(format):
    frames = clips.frames(io.BytesIO(video(SHADES, format)), 4, 8)
    assert [frame.size for frame in frames] == [(8, 4)] * 4
    np.testing.assert_allclose([np.mean(frame) for frame in frames], [24, 84, 144, 204], atol=5)


def test_a_video_is_the_mean_of_its_frames_and_a_damaged_one_is_named(tmp_path, caplog):
    files = {
        "a.mov": video(SHADES[[1, 1, 19, 19]]),
        "b.mov": video(SHADES[[1]]),
        "c.mov": video(SHADES[[19]]),
    }
    folder = write_folder(tmp_path / "clips", files | {"d.mp4": b"no clip", "sound.mp4": tagged("ipod")})
    with Study.create(tmp_path / "study", folder, {"backbone": tiny_models.write_dinov2(tmp_path)}) as study:
        rows, inputs = study.catalogue.inputs()
    both, dark, light, _ = inputs.features
    assert np.linalg.norm(both - (dark + light) / 2) < 0.05 * np.linalg.norm(dark - light)
    assert rows.tolist() == [0, 1, 2, 4] and "Cannot read d.mp4" in caplog.text


def test_without_pytorch_sounds_are_seen_as_spectrograms(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torch", None)
    folder = write_folder(
        tmp_path / "sounds", {"a.wav": tone(300, 1), "b.wav": tone(310, 2), "c.wav": tone(2000, 1)}
    )
    with Study.create(tmp_path / "study", folder, {"backbone": "pixels"}) as study:
        low, also_low, high = study.catalogue.inputs()[1].features
    assert np.linalg.norm(low - also_low) < np.linalg.norm(low - high) / 2
    assert study.config.audio_backbone == "spectrogram" and "hke_jax[torch]" in caplog.text
