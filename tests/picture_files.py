"""Folders and zips of pictures that a test can tell apart by their tone."""

import io
import zipfile

import numpy as np
from PIL import Image


def plain(tone, format="PNG", size=(8, 8)):
    buffer = io.BytesIO()
    Image.new("RGB", size, (tone,) * 3).save(buffer, format)
    return buffer.getvalue()


def truncated_photo():
    """Its header is sound, and it is too large to be decoded while its folder is scanned."""
    buffer = io.BytesIO()
    Image.linear_gradient("L").resize((1500, 1000)).save(buffer, "JPEG")
    return buffer.getvalue()[:5000]


def write_folder(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_zip(path, contents, top=""):
    path = path.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(top + name, content)
    return path


def tones(items):
    return [int(np.asarray(items.picture(item))[0, 0, 0]) for item in range(len(items))]


def deep(value, dtype=np.uint16):
    """A TIFF of one tone."""
    buffer = io.BytesIO()
    Image.fromarray(np.full((8, 8), value, dtype)).save(buffer, "TIFF")
    return buffer.getvalue()
