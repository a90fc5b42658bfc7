"""Small collections of three groups of eight items, and the screens to show of them."""

import io
import wave

import av
import numpy as np

from hke_jax.storage.records import Question
from tests.picture_files import plain, write_folder
from tests.scripted import tree_of

CLASSES = np.arange(24) // 8
FEATURES = np.eye(3)[CLASSES] + np.random.default_rng(0).normal(0, 0.05, (24, 3))
GROUPS = range(8), range(8, 16), range(16, 24)
THIRDS = tree_of(24, *GROUPS)

_TOPICS = ["lost card", "refund", "exchange rate"]
_FRAMES = ["{} help", "my {}", "{} again", "the {}?", "{} today", "about a {}", "{} now", "odd {}"]
TEXTS = [frame.format(topic) for topic in _TOPICS for frame in _FRAMES]
FOLDERS = ["birds", "cats", "dogs"]


def write_pictures(folder, size=(8, 8)):
    names = (f"{FOLDERS[group]}/{item:02}.png" for item, group in enumerate(CLASSES))
    return write_folder(folder, {name: plain(10 * item, size=size) for item, name in enumerate(names)})


def clip(frames):
    """Silence, at 8,000 frames a second."""
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(2 * frames))
    return buffer.getvalue()


def line_up(study, *screens, person="anonymous"):
    """These will be the person's first screens, whenever the model is ready."""
    study.ledger.show(person, map(Question, reversed(screens)))
    return study


def tone(hertz, seconds, rate=8000):
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(
            np.int16(9000 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)).tobytes()
        )
    return buffer.getvalue()


def video(frames, format="mov"):
    """A WebM file has no length and no index, as when a browser records it."""
    codec, options = {"mov": ("h264", {}), "webm": ("libvpx", {"live": "1"})}[format]
    with av.open(buffer := io.BytesIO(), "w", format, container_options=options) as file:
        stream = file.add_stream(codec, 5, width=frames.shape[2], height=frames.shape[1], gop_size=6)
        for frame in (*map(av.VideoFrame.from_ndarray, frames), None):
            file.mux(stream.encode(frame))
    return buffer.getvalue()
