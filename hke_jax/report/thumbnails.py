"""Small pictures to put inside a page."""

import base64
import io

from hke_jax.data.items import UnreadableItemError
from hke_jax.study.catalogue import Catalogue

_SIDE = 128
# Lossy compression would blur a picture this small, and would save little.
_TINY = 48


class Thumbnails:
    """The pictures that a page has asked for. Each is stored once, however often it is shown."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.base64: dict[int, str] = {}

    def include(self, item: int) -> bool:
        """False for an item that has no picture to show."""
        if item in self.base64:
            return True
        if self._catalogue.items.kind != "picture" or not self._catalogue.present[item]:
            return False
        try:
            picture = self._catalogue.items.picture(item, _SIDE)
        except UnreadableItemError:
            return False
        buffer = io.BytesIO()
        picture.save(buffer, "WEBP", lossless=max(picture.size) <= _TINY, quality=70)
        self.base64[item] = base64.b64encode(buffer.getvalue()).decode()
        return True
