"""Sound and video files: how long they play, and copies without their tags."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

# The format to write, by FFmpeg's first name for the one that was read.
_FORMATS = {"wav": "wav", "mp3": "mp3", "aac": "adts", "flac": "flac", "ogg": "ogg", "mov": "mp4"}
_FORMATS |= {"matroska": "webm"}
# The end of an ID3, APE or Lyrics3 tag, which FFmpeg may leave in an MP3 or FLAC file's last packet.
_TRAILER = re.compile(rb"(TAG.{125}|3DI.{7}|APETAGEX.{24}|LYRICS(200|END))\Z", re.DOTALL)


class ClipError(Exception):
    """Why a file is no clip that can be copied."""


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


def copy_untagged(file: IO[bytes], path: Path) -> None:
    """The first video and audio streams as they are, with no tags, chapters, cover or subtitles."""
    import av

    with _opened(file) as source:
        moving = [
            each for each in source.streams.video if not each.disposition & each.disposition.attached_pic
        ]
        if not (streams := [*moving[:1], *source.streams.audio[:1]]):
            raise ClipError("it has no sound or video")
        is_bare = source.format.name in ("mp3", "flac")
        with av.open(str(path), "w", _FORMATS[source.format.name.partition(",")[0]]) as copy:
            copies = {each.index: copy.add_stream_from_template(each, opaque=True) for each in streams}
            for packet in source.demux(streams):
                if packet.size and not (is_bare and _TRAILER.search(bytes(packet))):
                    packet.stream = copies[packet.stream.index]
                    copy.mux(packet)
