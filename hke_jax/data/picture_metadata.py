"""Taking the metadata out of a PNG, JPEG or AVIF. Pillow refuses a sound picture over a fault in those."""

import struct

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_JPEG = b"\xff\xd8"
_JPEG_SCAN, _JPEG_EXIF = 0xDA, 0xE1
# The application segments, but for JFIF's and Adobe's, which say how the colours are coded.
_JPEG_METADATA = {*range(0xE1, 0xEE), 0xEF}


def split_metadata(content: bytes) -> tuple[bytes, bytes]:
    """The file without any metadata, and its EXIF block. Other formats stay as they are."""
    if content.startswith(_PNG):
        return _split_png(content)
    if content.startswith(b"ftypavi", 4):
        # An item of an unknown type is passed over, and the rotation is kept outside the EXIF.
        return content.replace(b"\0\0Exif", b"\0\0none", 1), b""
    return _split_jpeg(content) if content.startswith(_JPEG) else (content, b"")


def _split_png(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, start = [_PNG], b"", len(_PNG)
    while start + 12 <= len(content):
        length, name = struct.unpack_from(">I4s", content, start)
        chunk = content[start : start + 12 + length]  # Length, name, data and checksum.
        if name in _PNG_PIXEL_CHUNKS:
            kept.append(chunk)
        elif name == b"eXIf":
            exif = chunk[8:-4]
        start += len(chunk)
    return b"".join(kept), exif


def _split_jpeg(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, start = [_JPEG], b"", len(_JPEG)
    while start + 4 <= len(content):
        lead, marker, length = struct.unpack_from(">BBH", content, start)
        if lead != 0xFF or marker == _JPEG_SCAN:
            break
        segment = content[start : start + 2 + length]
        if marker not in _JPEG_METADATA:
            kept.append(segment)
        elif marker == _JPEG_EXIF and segment.startswith(b"Exif", 4):
            exif = exif or segment[4:]
        start += len(segment)
    return b"".join([*kept, content[start:]]), exif
