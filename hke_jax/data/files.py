"""The files of a folder or a zip: which are items, in what order, and what tells them apart."""

import abc
import collections
import functools
import hashlib
import io
import itertools
import logging
import os
import stat
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import is_text

ItemKind = Literal["picture", "text", "audio", "video", "abstract"]

MAX_ITEMS = 1_000_000
MAX_ZIP_RATIO = 100
_SUFFIXES: dict[ItemKind, str] = {
    "picture": ".jpg .jpeg .jfif .png .heic .heif .avif .webp .tif .tiff .bmp .gif .pgm .ppm",
    "audio": ".wav .mp3 .m4a .aac .flac .ogg .oga .opus",
    "video": ".mp4 .m4v .mov .webm .ogv",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_UNCOMPRESSED = (".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".wav")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
_DIGESTED_WHOLE = 512 << 10
_SAMPLE = 64 << 10


class FileEntry(NamedTuple):
    size: int
    stamp: str  # Changes when the file does, and costs no reading.


class Files(abc.ABC):
    """Files by relative path, with forward slashes on every system."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Changes when the files that the last `scan` chose do; None before any.
        self.stamp: int | None = None
        self._digests: dict[tuple[str, FileEntry], str] = {}

    @abc.abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abc.abstractmethod
    def entry(self, name: str) -> FileEntry:
        """Of size 0 for anything but a plain file."""

    @abc.abstractmethod
    def _names(self) -> Iterator[str]: ...

    @abc.abstractmethod
    def _summary(self, name: str, file: IO[bytes]) -> bytes:
        """Few bytes that stand for a large file's content."""

    def is_reachable(self) -> bool:
        """False for an unplugged drive, which may leave an empty folder where it was mounted."""
        return self.root.is_file() or next(self.root.glob("*"), None) is not None

    def digest(self, name: str) -> str:
        entry = self.entry(name)
        if (name, entry) not in self._digests:
            with self.open(name) as file:
                content = file.read() if entry.size <= _DIGESTED_WHOLE else self._summary(name, file)
            self._digests[name, entry] = digest(b"%d:%b" % (entry.size, content))
        return self._digests[name, entry]

    def scan(self, kind: ItemKind | None = None) -> tuple[ItemKind, list[str], list[str]]:
        """The kind of item (by default the commonest), its files in order, and the other files' names."""
        names = list(itertools.islice(self._names(), MAX_ITEMS + 1))
        if len(names) > MAX_ITEMS:
            raise InputError(f"{self.root} holds more than {MAX_ITEMS:,} files; give a part of it.")
        # macOS stores accents decomposed, which would sort differently.
        names.sort(key=lambda name: (unicodedata.normalize("NFC", name), name))
        kinds = {name: kind_of(name) if _is_visible(name) else None for name in names}
        counts = collections.Counter(kinds.values())
        kind = kind or max(_SUFFIXES, key=counts.__getitem__)
        entries = {name: self.entry(name) for name in names if kinds[name] == kind}
        chosen = {name: entry for name, entry in entries.items() if entry.size}
        self.stamp = hash(tuple(chosen.items()))
        return kind, list(chosen), [name for name in names if name not in chosen]


class _Folder(Files):
    def open(self, name: str) -> IO[bytes]:
        return (self.root / name).open("rb")

    def entry(self, name: str) -> FileEntry:
        try:
            status = (self.root / name).stat()
        except OSError:  # A link to nowhere.
            return FileEntry(0, "")
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        return FileEntry(size, f"{size}:{status.st_mtime_ns}")

    def _names(self) -> Iterator[str]:
        for folder, subfolders, names in os.walk(self.root, followlinks=True):
            here = Path(folder)
            prefix = here.relative_to(self.root)
            loops = here.is_symlink() and here.resolve() in {parent.resolve() for parent in here.parents}
            # A study kept among its items holds exported copies of them.
            if prefix.parts and (loops or "study.sqlite" in names or not _is_visible(here.name)):
                subfolders.clear()
                yield f"{prefix.as_posix()}/"
            else:
                yield from ((prefix / name).as_posix() for name in names)

    def _summary(self, name: str, file: IO[bytes]) -> bytes:
        # Without compression, two files may differ in one small patch and nowhere else.
        if name.lower().endswith(_UNCOMPRESSED):
            return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
        size, samples = file.seek(0, os.SEEK_END), []
        for start in (0, size // 2, size - _SAMPLE):
            file.seek(start)
            samples.append(file.read(_SAMPLE))
        return b"".join(samples)


class _Zip(Files):
    """Read in place; nothing is ever unpacked to disk."""

    @functools.cached_property
    def _archive(self) -> zipfile.ZipFile:
        try:
            archive = zipfile.ZipFile(self.root, metadata_encoding="utf-8")
        except UnicodeDecodeError as error:
            raise InputError(
                f"The names in {self.root} are not UTF-8, and a zip does not say what else they are;"
                " unpack it on the system that made it, and give the folder."
            ) from error
        except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"Cannot read {self.root} ({error}); unpack it and give the folder.") from error
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(1 << 30, MAX_ZIP_RATIO * self.root.stat().st_size):
            problem = f"unpacks to more than {MAX_ZIP_RATIO} times its size"
        elif any(member.flag_bits & 1 for member in archive.infolist()):
            problem = "needs a password"
        else:
            return archive
        archive.close()
        raise InputError(f"{self.root} {problem}; if you trust it, unpack it and give the folder.")

    @functools.cached_property
    def _members(self) -> dict[str, zipfile.ZipInfo]:
        members = {info.filename.replace("\\", "/").lstrip("/"): info for info in self._archive.infolist()}
        # Zipping a folder puts its name before every path; without it, the zip reads as the folder does.
        tops = {"".join(name.partition("/")[:2]) for name in members if kind_of(name) and _is_visible(name)}
        top = tops.pop() if len(tops) == 1 else ""
        prefix = top if top.endswith("/") else ""
        return {name.removeprefix(prefix): info for name, info in members.items() if not name.endswith("/")}

    def open(self, name: str) -> IO[bytes]:
        if name not in self._members:
            raise FileNotFoundError(f"{name} is not in {self.root}")
        return self._archive.open(self._members[name])

    def entry(self, name: str) -> FileEntry:
        member = self._members.get(name)
        return FileEntry(member.file_size, f"{member.file_size}:{member.CRC}") if member else FileEntry(0, "")

    def _names(self) -> Iterator[str]:
        return iter(self._members)

    def _summary(self, name: str, file: IO[bytes]) -> bytes:
        return b"%d:%b" % (self._members[name].CRC, file.read(_SAMPLE))


class HeldFiles(Files):
    """Files that came as bytes in a table, and have no place."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        super().__init__(Path())
        self._contents = contents

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self._contents[name])

    def entry(self, name: str) -> FileEntry:
        return FileEntry(len(self._contents.get(name, b"")), "")

    def is_reachable(self) -> bool:
        return True

    def _names(self) -> Iterator[str]:
        return iter(self._contents)

    def _summary(self, name: str, file: IO[bytes]) -> bytes:
        return file.read()


def files_at(root: Path) -> Files:
    is_zip = root.suffix.lower() == ".zip" and not root.is_dir()
    return (_Zip if is_zip else _Folder)(root.resolve())


def kind_of(name: str) -> ItemKind | None:
    return _KIND_OF_SUFFIX.get(PurePosixPath(name).suffix.lower())


def _is_visible(name: str) -> bool:
    return is_text(name) and not any(p.startswith(".") or p in _SYSTEM_FOLDERS for p in name.split("/"))


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def report_left_out(names: Sequence[str], reason: str, most: int = 5) -> None:
    if names:
        more = f" and {len(names) - most:,} more" if len(names) > most else ""
        logging.getLogger("hke_jax").warning("Left out, %s: %s%s.", reason, ", ".join(names[:most]), more)
