"""Sound and video files: how long they play, what they hold, and copies without their tags."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Float
from PIL import Image

# The format to write, by FFmpeg's first name for the one that was read.
_FORMATS = {"wav": "wav", "mp3": "mp3", "aac": "adts", "flac": "flac", "ogg": "ogg", "mov": "mp4"}
_FORMATS |= {"matroska": "webm"}
# The end of an ID3, APE or Lyrics3 tag, which FFmpeg may leave in an MP3 or FLAC file's last packet.
_TRAILER = re.compile(rb"(TAG.{125}|3DI.{7}|APETAGEX.{24}|LYRICS(200|END))\Z", re.DOTALL)


class ClipError(Exception):
    """Why a file is no clip that can be read."""


@contextlib.contextmanager
def _opened(file: IO[bytes]) -> Iterator[Any]:
    import av  # Slow to load, and few studies need it.

    try:
        # Other formats include playlists, which would make FFmpeg open what they name.
        only = {"format_whitelist": ",".join(_FORMATS)}
        with av.open(file, "r", container_options=only, metadata_errors="ignore") as source:
            yield source
    except (av.FFmpegError, ValueError) as error:
        raise ClipError(getattr(error, "strerror", error)) from error


def seconds(file: IO[bytes]) -> float:
    """0 for a file that cannot be read."""
    with contextlib.suppress(ClipError), _opened(file) as source:
        if source.duration:
            return float(source.duration / 1e6)
        # What a browser recorded has no length in its header.
        packets = (each for each in source.demux() if each.pts is not None)
        return float(max(((each.pts + (each.duration or 0)) * each.time_base for each in packets), default=0))
    return 0


def excerpts(file: IO[bytes], rate: int, length: int, most: int) -> list[Float[np.ndarray, " samples"]]:
    """The sound in mono, in parts of `length` seconds; if there are over `most`, an evenly spaced sample."""
    import av

    parts: list[np.ndarray] = []
    stride = 1
    with _opened(file) as source:
        resampler = av.AudioResampler("flt", "mono", rate, frame_size=length * rate)
        decoded = source.decode(audio=0) if source.streams.audio else ()
        # None flushes the resampler.
        resampled = (part for frame in itertools.chain(decoded, [None]) for part in resampler.resample(frame))
        for number, part in enumerate(resampled):
            # A scrap at the end would count for as much as a whole part.
            if number % stride == 0 and (not parts or 4 * part.samples >= length * rate):
                parts.append(np.nan_to_num(part.to_ndarray()[0], posinf=0, neginf=0))
            if len(parts) > most:
                parts, stride = parts[::2], 2 * stride
    if not parts:
        raise ClipError("it has no sound")
    return parts


def frames(file: IO[bytes], count: int, side: int) -> list[Image.Image]:
    """Upright RGB pictures from the middles of `count` like parts of a video; none if it is sound alone."""
    times = (np.arange(count) + 0.5) * seconds(file) / count
    file.seek(0)
    with _opened(file) as source:
        if not (streams := _moving(source)):
            return []
        pictures, stream = [], streams[0]
        for stamp in (stream.start_time or 0) + times / float(stream.time_base):
            source.seek(int(stamp), stream=stream)  # To the key frame before it.
            frame = None
            for frame in source.decode(stream):
                if frame.pts is None or frame.pts + (frame.duration or 0) > stamp:
                    break
            if frame is not None:
                picture = frame.to_image()
                picture.thumbnail((side, side))
                pictures.append(picture.rotate(frame.rotation, expand=True))
    if not pictures:
        raise ClipError("it has no frame")
    return pictures


def _moving(source: Any) -> list[Any]:
    """The video streams, without a cover picture."""
    return [each for each in source.streams.video if not each.disposition & each.disposition.attached_pic]


def copy_untagged(file: IO[bytes], path: Path) -> None:
    """The first video and audio streams as they are, with no tags, chapters, cover or subtitles."""
    import av

    with _opened(file) as source:
        if not (streams := [*_moving(source)[:1], *source.streams.audio[:1]]):
            raise ClipError("it has no sound or video")
        is_bare = source.format.name in ("mp3", "flac")
        with av.open(str(path), "w", _FORMATS[source.format.name.partition(",")[0]]) as copy:
            copies = {each.index: copy.add_stream_from_template(each, opaque=True) for each in streams}
            for packet in source.demux(streams):
                if packet.size and not (is_bare and _TRAILER.search(bytes(packet))):
                    packet.stream = copies[packet.stream.index]
                    copy.mux(packet)
