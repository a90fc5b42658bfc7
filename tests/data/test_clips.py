import io

import av
import numpy as np
import pytest

from hke_jax.data import clips

TAGS = {"title": "Turdus merula", "comment": "Turdus, at 51N"}
FORMATS = {
    "wav": ("pcm_s16le", None, {}),
    "mp3": ("mp3", None, {"write_id3v1": "1"}),
    "adts": ("aac", None, {"write_id3v2": "1"}),
    "flac": ("flac", None, {}),
    "ogg": ("libopus", None, {}),
    "ipod": ("aac", None, {}),
    "mov": ("aac", "h264", {}),
    "webm": ("libopus", "libvpx", {"live": "1"}),
}


def tagged(format, seconds=1):
    sound, video, options = FORMATS[format]
    with av.open(buffer := io.BytesIO(), "w", format, container_options=options) as file:
        file.metadata.update(TAGS)
        tone = av.AudioFrame.from_ndarray(np.arange(48_000 * seconds, dtype=np.int16)[None], layout="mono")
        tone.sample_rate, tone.pts = 48_000, 0
        parts = [(file.add_stream(sound, 48_000, layout="mono"), [tone])]
        if video:
            frames = [
                av.VideoFrame.from_ndarray(np.full((16, 16, 3), 9 * n, np.uint8)) for n in range(5 * seconds)
            ]
            parts.append((file.add_stream(video, 5, width=16, height=16), frames))
        for stream, _ in parts:
            stream.metadata.update(TAGS)
        for stream, frames in parts:
            for frame in (*frames, None):
                file.mux(stream.encode(frame))
    return buffer.getvalue()


def decoded(content):
    with av.open(io.BytesIO(content)) as file:
        frames = sorted(file.decode(), key=lambda frame: type(frame).__name__)
        return b"".join(frame.to_ndarray().tobytes() for frame in frames)


@pytest.mark.oldest
@pytest.mark.parametrize("format", FORMATS)
def test_a_copy_plays_the_same_and_has_no_tags(format, tmp_path):
    original = tagged(format, 2)
    assert b"Turdus" in original
    assert clips.seconds(io.BytesIO(original)) == pytest.approx(2, abs=0.25)
    clips.copy_untagged(io.BytesIO(original), path := tmp_path / "copy")
    assert b"Turdus" not in path.read_bytes()
    assert decoded(original)[5000:20_000] in decoded(path.read_bytes())


@pytest.mark.parametrize("format", ["mp3", "flac"])
@pytest.mark.parametrize("tag", [b"TAG" + b"Turdus".ljust(125), b"LYRICSBEGINLYR00006Turdus000025LYRICS200"])
def test_a_tag_after_the_last_frame_goes_too(format, tag, tmp_path):
    clips.copy_untagged(io.BytesIO(tagged(format) + tag), path := tmp_path / "copy")
    assert b"Turdus" not in path.read_bytes() and len(decoded(path.read_bytes())) > 80_000


@pytest.mark.parametrize("content", [b"", b"no clip", b"ffconcat version 1.0\nfile other.wav\n"])
def test_what_is_no_clip_has_no_length_and_no_copy(content, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(tagged("wav"))
    assert clips.seconds(io.BytesIO(content)) == 0
    with pytest.raises(clips.ClipError):
        clips.copy_untagged(io.BytesIO(content), tmp_path / "copy")
